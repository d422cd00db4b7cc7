"""What a plot shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    label: str
    # None fits the axis to the values, from zero.
    limits: Interval | None = None
    # Turns, rounds and counts have no ticks between whole numbers.
    whole: bool = False


def percent(label: str) -> Axis:
    return Axis(f"{label} (%)", (0, 100))


@dataclass(frozen=True)
class Series:
    """A line. It has a gap where a value is None."""

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    # Picks the colour and the marker, so that one thing looks the same in every plot. None goes by position.
    look: int | None = None


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    x_interval: Interval | None = None
    y_interval: Interval | None = None
    look: int | None = None


@dataclass(frozen=True)
class Value:
    """One figure in a row of a plot of bars or dots."""

    row: str
    series: str
    value: float
    interval: Interval | None = None
