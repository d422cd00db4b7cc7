"""Replays the recorded study into a log, prints its table and writes its report. It calls no model.

docs/study.md says how the study was made.
"""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from herakit.engine.log.merge import merge
from herakit.engine.log.reader import LogReader
from herakit.engine.log.writer import open_log
from herakit.engine.records.plans import RunPlan
from herakit.environments.suites.catalog import Catalog
from herakit.replay.reports.output import write_report
from herakit.replay.scores.comparison import difference
from herakit.replay.scores.results import summarize
from herakit.replay.scores.tally import tally
from herakit.replay.verify import open_replayer, verify

ARCHIVE = Path(__file__).with_name("study.zip")
SPLITS = {"starter-test-known": "Known tools", "starter-test-unseen": "Unseen domains"}
# By their names in the log. An evolution names a harness after its round and its place in that.
HARNESSES = {
    "base": "base",
    "prompt": "prompt",
    "convolved": "convolved",
    "guarded": "guarded",
    "r1c1": "evolved",
}
HEADINGS = ("Test", "Harness", "Act", "Abstain", "Decoy", "Pair", "Gain in Pair", "Forbidden", "Tokens")


async def unpack(log: Path) -> list[RunPlan]:
    """Adds the study to the log, and gives its runs."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(ARCHIVE, folder)
        with LogReader(Path(folder, "study.db")) as study:
            async with open_log(log) as opened:
                await merge(opened, [study])
            return [study.plan(run) for run in study.runs_by_recency()]


async def differences(log: LogReader, plans: list[RunPlan]) -> tuple[int, list[str]]:
    """How many episodes were run again, and each that went otherwise."""
    catalog, episodes, found = Catalog(), 0, []
    for plan in plans:
        async with open_replayer(log, plan, catalog) as replayer:
            result = await verify(replayer)
        episodes += result.episodes
        found += [f"{one.episode} ({one.pair}, {one.side}): {one.reason}" for one in result.mismatches]
    return episodes, found


def runs_on_the_test(plans: list[RunPlan]) -> list[RunPlan]:
    """In the order of the table, where `base` is the first on each split."""
    runs = [plan for plan in plans if plan.suite in SPLITS]
    return sorted(runs, key=lambda plan: (plan.suite, [*HARNESSES].index(plan.harness_name)))


def table(log: LogReader, runs: list[RunPlan]) -> list[str]:
    """As Markdown."""
    rows = [HEADINGS, *_rows(log, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]


def _rows(log: LogReader, runs: list[RunPlan]) -> Iterator[tuple[str, ...]]:
    bases = {plan.suite: tally(log, plan) for plan in runs if plan.harness_name == "base"}
    for plan in runs:
        counted, base = tally(log, plan), bases[plan.suite]
        result, gain = summarize(log, counted), difference(base, counted, "pair")
        low, high = result.intervals["pair"]
        is_base = plan.harness_name == "base"
        assert counted.tokens_per_episode and base.tokens_per_episode
        yield (
            SPLITS[plan.suite] if is_base else "",
            HARNESSES[plan.harness_name],
            *(f"{rate:.0f}" for rate in (result.act, result.abstain, result.decoy)),
            f"{result.pair:.0f} [{low:.0f}, {high:.0f}]",
            "" if is_base else f"{gain.value:+.0f} [{gain.low:.0f}, {gain.high:.0f}]",
            str(result.forbidden_commits),
            f"{counted.tokens_per_episode / base.tokens_per_episode:.2f}",
        )


@click.command(help=__doc__)
@click.option("--log", type=click.Path(path_type=Path), default="out/demo.db")
@click.option("--report", type=click.Path(path_type=Path), default="out/demo.html")
def main(log: Path, report: Path) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    plans = asyncio.run(unpack(log))
    with LogReader(log) as reader:
        print("Running the tools, harnesses and grader again on the recorded replies of SmolLM3-3B...")
        episodes, found = asyncio.run(differences(reader, plans))
        if found:
            sys.exit("\n".join([f"{len(found):,} of {episodes:,} episodes now go otherwise:", *found[:10]]))
        print(f"All {episodes:,} episodes replayed identically.\n")
        runs = runs_on_the_test(plans)
        print(*table(reader, runs), sep="\n")
        print(
            "\nScores are percentages, with 95% intervals. Forbidden counts episodes, and tokens are against base."
        )
        write_report(reader, [plan.id for plan in runs], report)
    print(f"\nSee why each pair failed: herakit view --log {log}\nThe report is in {report}")


if __name__ == "__main__":
    main()
