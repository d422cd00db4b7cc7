"""The runs of a report, named so that a reader can tell them apart, and what can be compared among them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from herakit.engine.log.reader import LogReader
from herakit.engine.plans import KINDS, Kind, RunPlan
from herakit.replay.comparison import Difference, compare
from herakit.replay.reports.choosing import Choice
from herakit.replay.results import LabelledResult, RunResult, summarize
from herakit.replay.scores import Score, Tally, tally


@dataclass(frozen=True)
class Entry:
    label: str
    model: str
    harness: str
    counted: Tally
    result: RunResult

    @property
    def plan(self) -> RunPlan:
        return self.counted.plan

    @property
    def blocks(self) -> dict[Kind, RunResult | LabelledResult]:
        """Each kind of pair that it has scores of."""
        blocks = {kind: self.result.block(kind) for kind in KINDS}
        return {kind: block for kind, block in blocks.items() if block.intervals or block.bounds}

    @property
    def cost(self) -> float | None:
        """Episodes without a verdict may have been paid for, so a run that has only those did not cost 0."""
        return self.result.cost if self.result.scored else None

    @property
    def tokens(self) -> int | None:
        return self.result.tokens if self.result.scored else None

    def per_episode(self, total: float | None) -> float | None:
        return None if total is None else total / self.result.scored


@dataclass(frozen=True)
class Comparison:
    baseline: Entry
    entry: Entry
    kind: Kind
    differences: dict[Score, Difference]


def entries_of(log: LogReader, choice: Choice) -> list[Entry]:
    plans = choice.plans
    evolved = {run for found in choice.evolutions for run in found.tests[1:]}
    final = {plan.harness for plan in plans if plan.id in evolved}
    models = _apart((plan.model.name, plan.model.fingerprint) for plan in plans)
    harnesses = _apart((p.harness_name + " (evolved)" * (p.harness in final), p.harness) for p in plans)
    suites = _apart((plan.suite, plan.suite_hash) for plan in plans)
    # A label names the model only if the models differ, and so for the suite and the seed.
    labels = [[harness] for harness in harnesses]
    for label, model in zip(labels, models, strict=True):
        label[:0] = [model] * (len(set(models)) > 1)
    for detail in (suites, [f"seed {plan.options.seed}" for plan in plans]):
        for label, text in zip(labels, detail, strict=True):
            label += [text] * (len(set(detail)) > 1)
    names = _apart((" · ".join(label), plan.id) for label, plan in zip(labels, plans, strict=True))
    counted = [tally(log, plan) for plan in plans]
    return [
        Entry(name, model, harness, run, summarize(log, run))
        for name, model, harness, run in zip(names, models, harnesses, counted, strict=True)
    ]


def _apart(named: Iterable[tuple[str, str]]) -> list[str]:
    """Each name, with the start of its identity if it stands for more than one thing."""
    named, meanings = list(named), defaultdict[str, set[str]](set)
    for name, identity in named:
        meanings[name].add(identity)
    return [f"{name} ({identity[:7]})" if len(meanings[name]) > 1 else name for name, identity in named]


def comparisons_of(entries: Sequence[Entry]) -> Iterator[Comparison]:
    """Each run against the first comparable run of its own model or, if it is that run, of any model."""
    for place, entry in enumerate(entries):
        earlier = [other for other in entries[:place] if _comparable(other, entry)]
        same = [other for other in earlier if other.plan.model.fingerprint == entry.plan.model.fingerprint]
        for baseline in (same or earlier)[:1]:
            for kind in entry.blocks:
                first, second = (run.counted.apart.get(kind, run.counted) for run in (baseline, entry))
                if kind in baseline.blocks and (differences := compare(first, second)):
                    yield Comparison(baseline, entry, kind, differences)


def _comparable(first: Entry, second: Entry) -> bool:
    a, b = first.result, second.result
    alike = (a.suite_hash, a.share_prefix, a.simulated) == (b.suite_hash, b.share_prefix, b.simulated)
    return alike and a.complete and b.complete
