"""The kinds of plot. Each gives inline SVG, the same for the same input, in which every name stays text.

Import this only if `extras.installed("plots")`. A page should give `svg.plot` `max-width: 100%; height: auto`.
The title and the description are for screen readers: the page shows a heading of its own.
"""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from herakit.replay.plots.marks import Axis, Interval, Point, Series, Value
from herakit.replay.plots.svg import COLOURS, WIDTH, drawing, inline, printable

_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.")
_HUES = 6
_HEIGHT = 250
_LINE_HEIGHT = 18
_NAME_LENGTH = 46
_KEY_LINES = 3
_MARKED_POINTS = 15


def lines(title: str, series: Sequence[Series], *, x: Axis, y: Axis) -> Markup:
    """Curves, such as a score by round."""
    if all(value is None for line in series for value in line.y):
        return nothing(title, "There are no figures to plot yet.")
    with drawing(title):
        looks = _looks((line.name, line.look) for line in series)
        figure, axes = _frame(_HEIGHT, looks)
        for line in series:
            look = looks[line.name]
            values = [math.nan if value is None else value for value in line.y]
            # A value between two gaps shows only by its marker.
            every = 1 if None in line.y else math.ceil(len(values) / _MARKED_POINTS) or 1
            axes.plot(line.x, values, **look, markevery=every, clip_on=False)
        _scale(axes, "x", x, from_zero=False)
        _scale(axes, "y", y)
        return inline(figure, title, f"{y.label} by {x.label}, for {_listed(looks)}.")


def scatter(title: str, points: Sequence[Point], *, x: Axis, y: Axis) -> Markup:
    """Points, each with its intervals as a cross."""
    if not points:
        return nothing(title, "There are no figures to plot yet.")
    with drawing(title):
        looks = _looks(((point.name, point.look) for point in points), linestyle="none", markersize=8)
        figure, axes = _frame(_HEIGHT, looks)
        for point in points:
            look = looks[point.name]
            if point.x_interval:
                _whisker(axes, point.x_interval, (point.y, point.y), look)
            if point.y_interval:
                _whisker(axes, (point.x, point.x), point.y_interval, look)
            axes.plot(point.x, point.y, **look, clip_on=False, zorder=3)
        _scale(axes, "x", x)
        _scale(axes, "y", y)
        return inline(figure, title, f"{y.label} against {x.label}, for {_listed(looks)}.")


def bars(title: str, values: Sequence[Value], *, x: Axis) -> Markup:
    """Rows of bars, one bar for each series."""
    return _rows(title, values, x, as_bars=True)


def dots(title: str, values: Sequence[Value], *, x: Axis) -> Markup:
    """Rows of dots with their intervals, one dot for each series."""
    return _rows(title, values, x, as_bars=False)


def nothing(title: str, why: str) -> Markup:
    """In place of a plot that has nothing to show."""
    with drawing(title):
        text = textwrap.wrap(printable(why), _NAME_LENGTH)
        figure = Figure(figsize=(WIDTH / 72, _LINE_HEIGHT * (len(text) + 1) / 72))
        figure.text(0.5, 0.5, "\n".join(text), ha="center", va="center", color=COLOURS["muted"])
        return inline(figure, title, why)


def _rows(title: str, values: Sequence[Value], x: Axis, *, as_bars: bool) -> Markup:
    if not values:
        return nothing(title, "There are no figures to plot yet.")
    rows: dict[str, list[Value]] = {}
    for value in values:
        rows.setdefault(value.row, []).append(value)
    with drawing(title):
        key: dict[str, Any] = {"marker": "s"} if as_bars else {}
        looks = _looks(((v.series, None) for v in values), linestyle="none", markersize=7, **key)
        # A row's name stands above its marks, since beside them it would take half of a phone's width.
        height = sum(1.7 + len(row) for row in rows.values())
        figure, axes = _frame(50 + 14 * height, looks)
        at = 0.0
        for name, row in rows.items():
            if at and not as_bars:
                axes.axhline(at, color=COLOURS["line"], linewidth=0.8)
            axes.text(0.01, at + 1.1, _short(name), transform=axes.get_yaxis_transform(), in_layout=False)
            for place, value in enumerate(row):
                _mark(axes, value, at + 2 + place, looks[value.series], as_bars)
            at += 1.7 + len(row)
        axes.margins(x=0.12)
        _scale(axes, "x", x)
        axes.set(ylim=(height + 0.3, 0), yticks=[])
        return inline(figure, title, f"{x.label} of {_listed(rows)}, for {_listed(looks)}.")


def _mark(axes: Axes, value: Value, at: float, look: dict[str, Any], as_bar: bool) -> None:
    if as_bar:
        axes.barh(at, value.value, height=0.75, color=look["color"])
        text = f"{round(value.value, 1):g}"
        beside: dict[str, Any] = {"xytext": (4, 0), "textcoords": "offset points", "va": "center_baseline"}
        axes.annotate(text, (value.value, at), color=COLOURS["muted"], **beside)
        return
    if value.interval:
        _whisker(axes, value.interval, (at, at), look)
    axes.plot(value.value, at, **look, clip_on=False, zorder=3)


def _whisker(axes: Axes, x: Interval, y: Interval, look: dict[str, Any]) -> None:
    axes.plot(x, y, color=look["color"], alpha=0.5, linewidth=1.5, clip_on=False, solid_capstyle="butt")


def _looks(named: Iterable[tuple[str, int | None]], **fixed: object) -> dict[str, dict[str, Any]]:
    """Markers differ as well as colours, for readers who cannot tell the colours apart."""
    looks: dict[str, dict[str, Any]] = {}
    for name, given in named:
        look = len(looks) if given is None else given
        own = {
            "color": COLOURS[f"series-{look % _HUES + 1}"],
            "marker": _MARKERS[look % len(_MARKERS)],
            "linestyle": _DASHES[look // _HUES % len(_DASHES)],
        }
        looks.setdefault(name, {**own, "markersize": 5, "markeredgewidth": 0, "linewidth": 1.8, **fixed})
    return looks


def _frame(height: float, looks: dict[str, dict[str, Any]]) -> tuple[Figure, Axes]:
    """Axes of this height, over a key in which a long name takes several lines."""
    names = [textwrap.wrap(_short(name, _KEY_LINES * _NAME_LENGTH), _NAME_LENGTH) or [""] for name in looks]
    key = _LINE_HEIGHT * sum(map(len, names)) + 6
    total = height + key
    figure = Figure(figsize=(WIDTH / 72, round(total) / 72))
    figure.set_layout_engine("constrained", rect=(0, key / total, 0.985, (height - 4) / total))
    heights = ((key - _LINE_HEIGHT * (place + 0.75)) / total for place in count())
    for (first, *rest), look in zip(names, looks.values(), strict=True):
        y = next(heights)
        figure.add_artist(Line2D([0.02, 0.05, 0.08], [y] * 3, **look, markevery=[1]))
        figure.text(0.1, y, first, va="center_baseline")
        for line in rest:
            figure.text(0.1, next(heights), line, va="center_baseline")
    return figure, figure.add_subplot()


def _scale(axes: Axes, which: str, axis: Axis, *, from_zero: bool = True) -> None:
    drawn = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.limits or (axes.get_xlim() if which == "x" else axes.get_ylim())
    if axis.limits is None and from_zero:
        least, most = drawn.get_data_interval()
        low, high = (low if least < 0 else 0), (max(high, 1.08 * most) if most > 0 else 1)
    axes.set(**{f"{which}lim": (low, high), f"{which}label": _short(axis.label)})
    drawn.set_major_locator(MaxNLocator(5, integer=axis.whole, steps=[1, 2, 5, 10], min_n_ticks=1))
    drawn.grid(True)


def _short(name: str, length: int = _NAME_LENGTH) -> str:
    """Cut in the middle, since names that are alike tend to differ at an end."""
    name, half = printable(name), length // 2
    return name if len(name) <= length else f"{name[:half]}…{name[1 - half :]}"


def _listed(names: Iterable[str]) -> str:
    return "; ".join(names)
