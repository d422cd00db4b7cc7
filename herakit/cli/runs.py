"""`herakit runs`."""

from pathlib import Path

import click

from herakit.cli import DONE, options
from herakit.cli.output import say_json, say_table
from herakit.cli.results import rate_cell, say_run
from herakit.engine.log.reader import LogReader
from herakit.replay.results import summarize
from herakit.replay.scores import tally


@click.command()
@click.argument("run", required=False)
@options.common
def command(run: str | None, log: Path, as_json: bool) -> int:
    """List the runs in the log, oldest first, or show the scores of RUN."""
    with LogReader(log) as reader:
        results = [
            summarize(reader, tally(reader, reader.plan(r))) for r in ([run] if run else reader.streams("r"))
        ]
    if as_json:
        say_json(results[0] if run else results)
    elif run:
        say_run(results[0])
    else:
        rows = (
            [
                r.run,
                r.suite[:40],
                r.model + " (simulated)" * r.simulated,
                r.harness,
                f"{r.scored}/{r.planned}",
                rate_cell(r, "pair"),
            ]
            for r in results
        )
        say_table(["run", "suite", "model", "harness", "scored", "Pair"], rows)
    return DONE
