"""The command behind `make bench`."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import click
import msgspec
from rich.console import Console
from rich.table import Table

from speed.bench import Bench
from speed.rows import ROWS, Finding, Rows


@click.command(context_settings={"show_default": True})
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option(
    "--peers", type=click.Path(exists=True, path_type=Path), required=True, help="The peers' Python."
)
@click.option(
    "--scale", type=click.FloatRange(0, 10, min_open=True), default=1.0, help="Multiplies every size."
)
@click.option("--repeats", type=click.IntRange(1, 100), default=3, help="Runs behind each median.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value, with every run.")
def main(rows: tuple[str, ...], peers: Path, scale: float, repeats: int, as_json: bool) -> None:
    """Measure ROWS, or all of them. Exits with 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), peers.absolute())
        measures = Rows(bench, scale, repeats)
        findings = [finding for row in rows or ROWS for finding in ROWS[row](measures)]
    if as_json:
        machine = {
            "platform": platform.platform(),
            "python": platform.python_version(),
            "cores": os.cpu_count(),
        }
        print(msgspec.json.encode({"machine": machine, "findings": findings, "runs": bench.samples}).decode())
    else:
        Console(width=120).print(_table(findings))
    sys.exit(any(finding.met is False for finding in findings))


def _table(findings: list[Finding]) -> Table:
    table = Table("measure", "herakit", "against", "", "ratio", "at most", "", box=None)
    for row in findings:
        ours, other = (
            f"{value:,.{2 if value < 100 else 0}f} {row.unit}" for value in (row.herakit, row.other)
        )
        verdict = ("", "") if row.target is None else (f"{row.target:g}", "met" if row.met else "MISSED")
        table.add_row(row.measure, ours, row.against, other, f"{row.ratio:.3f}", *verdict)
    return table


if __name__ == "__main__":
    main()
