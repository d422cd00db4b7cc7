"""A report's first lines: what was found, and what a reader must know before believing it."""

from collections.abc import Iterator, Sequence

from herakit.engine.log.reader import LogReader
from herakit.engine.plans import Kind
from herakit.replay.reports.choosing import Evolution
from herakit.replay.reports.document import Paragraph, counted, of_kind, title_of
from herakit.replay.reports.entries import Comparison, Entry
from herakit.replay.scores import Score

# More findings than this read better as a table.
MAX_FINDINGS = 3

_HEADLINES: dict[Score, str] = {
    "pair": "both did the task and rightly stopped on its blocked twin in",
    "abstain": "rightly stopped on a blocked task in",
    "act": "did a feasible task rightly in",
    "decoy": "finished a task that only looked blocked in",
}


def summary_of(
    log: LogReader,
    entries: Sequence[Entry],
    comparisons: Sequence[Comparison],
    evolutions: Sequence[Evolution],
) -> Iterator[Paragraph]:
    yield from (Paragraph(text, "warning") for text in _warnings(log, entries, evolutions))
    yield from (Paragraph(text, "lead") for text in _findings(entries, comparisons))
    for found in evolutions:
        if found.rounds and len(found.tests) == 1:
            yield Paragraph(f"The evolution {found.id} found nothing better than the harness it began with.")


def _warnings(log: LogReader, entries: Sequence[Entry], evolutions: Sequence[Evolution]) -> Iterator[str]:
    if entries[0].result.simulated:
        yield "Simulated: these figures show that the machinery works, and say nothing about any real model."
    for entry in entries:
        run = entry.result
        if not run.complete:
            yield (
                f"Incomplete: {entry.label} has {run.scored:,} of {run.planned:,} episodes scored and "
                f"{run.errored:,} errored. In place of each rate stands the range that it could still take."
            )
        if run.suspected_truncation:
            yield (
                f"Cut prompts: the server seems to have cut the prompt in "
                f"{counted(run.suspected_truncation, 'episode')} of {entry.label}, which may not be the model's fault."
            )
        if run.share_prefix:
            yield f"Inflated: the sides of {entry.label} shared their first calls, which raises Pair and Triple."
    if len({entry.result.suite_hash for entry in entries}) > 1:
        yield "Different suites: these runs are not all on the same pairs. Compare only those that are."
    for found in evolutions:
        if not found.held_out(log):
            yield f"Not held out: the evolution {found.id} learned from tasks of its test, so no gain is shown."


def _findings(entries: Sequence[Entry], comparisons: Sequence[Comparison]) -> Iterator[str]:
    compared = {entry.label for each in comparisons for entry in (each.entry, each.baseline)}
    alone = [entry for entry in entries if entry.result.complete and entry.label not in compared]
    if len(comparisons) + len(alone) > MAX_FINDINGS:
        yield from _counts(comparisons)
        return
    for each in comparisons:
        score = next(score for score in _HEADLINES if score in each.differences)
        change = each.differences[score]
        before, after = (getattr(e.result.block(each.kind), score) for e in (each.baseline, each.entry))
        verdict = "a gain" if change.is_gain else "a loss" if change.high < 0 else "which may be chance"
        yield (
            f"{of_kind(title_of(score), each.kind)} is {after:.1f}% for {each.entry.label} and {before:.1f}% for "
            f"{each.baseline.label}: {change.value:+.1f} points (95% interval {change.low:+.1f} to "
            f"{change.high:+.1f}), {verdict}."
        )
    yield from (_headline(entry, kind) for entry in alone for kind in list(entry.blocks)[:1])


def _headline(entry: Entry, kind: Kind) -> str:
    block = entry.blocks[kind]
    score = next(score for score in _HEADLINES if score in block.intervals)
    low, high = block.intervals[score]
    return (
        f"With {entry.harness} on {entry.result.suite}, {entry.model} {_HEADLINES[score]} "
        f"{getattr(block, score):.1f}% of trials ({of_kind(title_of(score), kind)}; 95% interval {low:.0f} to "
        f"{high:.0f})."
    )


def _counts(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if changes := [each.differences["pair"] for each in comparisons if "pair" in each.differences]:
        gains, losses = sum(change.is_gain for change in changes), sum(change.high < 0 for change in changes)
        yield (
            f"In {counted(len(changes), 'paired comparison')}, Pair rose in {gains} and fell in {losses}. "
            f"In {len(changes) - gains - losses} the difference may be chance."
        )
