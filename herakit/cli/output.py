"""Printing. Results go to standard output and all else to standard error; text is never read as markup."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
import msgspec

from herakit.engine.plans import RunPlan

if TYPE_CHECKING:
    import rich.progress

SIMULATED = "simulated: these figures show that the machinery works, and say nothing about any real model"

# Control and direction characters from a tool or a model could rewrite the terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", str(text))


def say(text: object = "") -> None:
    click.echo(plain(text))


def warn(text: str) -> None:
    click.echo(plain(text), err=True)


def say_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, wrap: str = "") -> None:
    """Only the column headed `wrap` is folded to fit a terminal, so that ids can be copied whole."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    cells = [[plain("-" if cell is None else cell) for cell in row] for row in rows]
    columns = (Column(Text(heading), no_wrap=heading != wrap, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in cells:
        table.add_row(*map(Text, row))
    widths = [max(map(len, column)) + 3 for column in zip(headings, *cells, strict=True)]
    needed = sum(
        min(width, 48) if heading == wrap else width for heading, width in zip(headings, widths, strict=True)
    )
    console = Console(width=max(needed, Console().width) if sys.stdout.isatty() else sum(widths))
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def with_interval(value: float | None, ends: Sequence[float] | None, sign: str = "") -> str:
    if value is None:
        return f"? ({ends[0]:.0f} to {ends[1]:.0f} possible)" if ends else "-"
    return (
        f"{value:{sign}5.1f}  [{ends[0]:{sign}.0f}, {ends[1]:{sign}.0f}]" if ends else f"{value:{sign}5.1f}"
    )


def money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:,.4f}" if dollars < 1 else f"${dollars:,.2f}"


class ProgressBar:
    def __init__(self, bar: "rich.progress.Progress") -> None:
        self._bar, self._task = bar, bar.add_task("", total=None)

    def start(self, what: str, total: int) -> None:
        self._bar.reset(self._task, total=total, description=plain(what))

    def begin(self, plan: RunPlan) -> None:
        self.start(f"{plan.harness_name} on {plan.suite}"[:50], plan.size)

    def advance(self) -> None:
        self._bar.advance(self._task)


@contextmanager
def progress_bar() -> Iterator[ProgressBar]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        yield ProgressBar(bar)
