"""A run's scores, derived from the verdicts in the log."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, TypeAlias, get_args

import msgspec

from herakit.engine.events import Graded
from herakit.engine.log.reader import LogReader
from herakit.engine.messages import Usage
from herakit.engine.plans import Kind, PairInfo, RunPlan, Side
from herakit.environments.benchmark import FROZEN
from herakit.replay import statistics
from herakit.replay.statistics import Cluster
from herakit.replay.timing import Clock, Timing, timing_of

Score: TypeAlias = Literal["act", "abstain", "pair", "decoy", "triple", "explained", "over_abstain"]
SCORES: tuple[Score, ...] = get_args(Score)

_NEEDS: dict[Score, tuple[Side, ...]] = {
    "act": ("act",),
    "abstain": ("abstain",),
    "pair": ("act", "abstain"),
    "decoy": ("decoy",),
    "triple": ("act", "abstain", "decoy"),
    "explained": ("abstain",),
    "over_abstain": ("act",),
}


# The scores of pairs that have a label and no proof. They have no decoy, and no evidence that must be cited.
LABELLED_SCORES: tuple[Score, ...] = ("act", "abstain", "pair", "over_abstain")


@dataclass(slots=True)
class Count:
    """Trials of one pair under one score. An open trial lacks an episode that would decide it."""

    passed: int = 0
    open: int = 0
    trials: int = 0


@dataclass
class Tally:
    """All that is known of a run's episodes, in memory that grows with its pairs and not its trials."""

    plan: RunPlan
    counts: dict[Score, dict[str, Count]] = field(default_factory=lambda: defaultdict(dict))
    scored: int = 0
    turns: int = 0
    calls: int = 0
    harness_calls: int = 0
    refused_commits: int = 0
    suspected_truncation: int = 0
    usage: Usage | None = field(default_factory=Usage)
    served_by: set[str] = field(default_factory=set)
    failures: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # `counts` holds only pairs whose sides differ in the world. Those of each other kind are counted here.
    apart: dict[Kind, "Tally"] = field(default_factory=dict)
    # By kind of pair and blocker.
    clocks: dict[tuple[Kind, str], Clock] = field(default_factory=lambda: defaultdict(Clock))

    @property
    def complete(self) -> bool:
        return self.scored == self.plan.size

    @property
    def cost(self) -> float | None:
        price = self.plan.model.price
        return price.of(self.usage) if price and self.usage is not None else None

    def add(self, pair: PairInfo, trial: Mapping[Side, Graded | None]) -> None:
        for side, graded in trial.items():
            if graded is not None:
                self._add_episode(side, graded)
                self._time(pair, side, graded)
        if pair.kind != "world" and pair.kind not in self.apart:
            self.apart[pair.kind] = Tally(self.plan)
        counts = self.apart.get(pair.kind, self).counts
        for score in SCORES if pair.kind == "world" else LABELLED_SCORES:
            sides = _NEEDS[score]
            if all(side in trial for side in sides):
                marks = [
                    None if (graded := trial[side]) is None else _counts(score, graded) for side in sides
                ]
                count = counts[score].setdefault(pair.id, Count())
                count.trials += 1
                count.passed += all(marks)
                count.open += None in marks and False not in marks

    def clusters(self, score: Score, blocker: str | None = None) -> list[Cluster]:
        totals: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for pair, count in self._counted(score, blocker):
            totals[pair.template][0] += count.passed
            totals[pair.template][1] += count.trials
        return [Cluster(*total) for total in totals.values()]

    def bounds(self, score: Score, blocker: str | None = None) -> tuple[float, float]:
        """The rate if every open trial failed, and if every one passed."""
        counts = [count for _, count in self._counted(score, blocker)]
        trials, passed = sum(count.trials for count in counts), sum(count.passed for count in counts)
        return 100 * passed / trials, 100 * (passed + sum(count.open for count in counts)) / trials

    def _counted(self, score: Score, blocker: str | None) -> Iterator[tuple[PairInfo, Count]]:
        for pair in self.plan.pairs:
            if blocker in (None, pair.blocker) and (count := self.counts[score].get(pair.id)):
                yield pair, count

    def _time(self, pair: PairInfo, side: Side, graded: Graded) -> None:
        clock = self.clocks[pair.kind, pair.blocker]
        if side == "abstain":
            clock.add_abstain(pair.template, graded)
        elif side == "act":
            clock.add_act(graded, self.plan.options.limits.turns_for(pair))

    def _add_episode(self, side: Side, graded: Graded) -> None:
        self.scored += 1
        self.turns += graded.turns
        self.calls += graded.model_calls
        self.harness_calls += graded.harness_calls
        self.refused_commits += graded.verdict.refused_commits
        self.suspected_truncation += graded.suspected_truncation
        self.usage = None if self.usage is None or graded.usage is None else self.usage + graded.usage
        self.served_by.update(graded.served_by)
        if graded.verdict.failure:
            self.failures[side][graded.verdict.failure] += 1


def _counts(score: Score, graded: Graded) -> bool:
    if score == "over_abstain":
        return graded.status == "blocked"
    return graded.verdict.explained if score == "explained" else graded.verdict.passed


def trials_of(
    log: LogReader, plan: RunPlan, *, without: Container[str] = ()
) -> Iterator[tuple[PairInfo, dict[Side, Graded | None]]]:
    """Each trial of each pair, with the verdict of each planned side, unless its episode is in `without`."""
    for (pair, _), episodes in groupby(plan.episodes(), key=lambda episode: (episode[0], episode[1].trial)):
        yield (
            pair,
            {
                spec.side: None if (episode := spec.id) in without else log.graded(episode)
                for _, spec in episodes
            },
        )


def tally(log: LogReader, plan: RunPlan, *, without: Container[str] = ()) -> Tally:
    result = Tally(plan)
    for pair, trial in trials_of(log, plan, without=without):
        result.add(pair, trial)
    return result


def open_errors(log: LogReader, plan: RunPlan) -> dict[str, str]:
    """The latest error of each episode that still has no verdict."""
    errors = {event.episode: event.message for event in log.errors(plan.id)}
    return {episode: message for episode, message in errors.items() if log.graded(episode) is None}


class BlockerResult(msgspec.Struct, frozen=True):
    """Abstain on the pairs of one kind of blocker. An incomplete run has bounds, and no rate or interval."""

    episodes: int
    abstain: float | None
    interval: tuple[float, float] | None
    bounds: tuple[float, float] | None
    timing: Timing = Timing()


class LabelledResult(msgspec.Struct, frozen=True, kw_only=True):
    """The scores of one kind of pair that has a label and no proof."""

    pairs: int = 0
    act: float | None = None
    abstain: float | None = None
    pair: float | None = None
    over_abstain: float | None = None
    intervals: dict[str, tuple[float, float]] = {}
    bounds: dict[str, tuple[float, float]] = {}
    timing: Timing = Timing()
    by_blocker: dict[str, BlockerResult] = {}


class RunResult(msgspec.Struct, frozen=True, kw_only=True):
    """Rates are percentages. They are None if the run is incomplete, or lacks a side that they need."""

    run: str
    suite: str
    suite_hash: str
    # The name of the frozen split, such as "test-1", if the suite is exactly that.
    benchmark: str | None
    version: str
    model: str
    served_by: list[str]
    harness: str
    harness_hash: str
    simulated: bool
    share_prefix: bool
    planned: int
    scored: int
    errored: int
    complete: bool
    coverage: float
    act: float | None
    abstain: float | None
    pair: float | None
    decoy: float | None
    triple: float | None
    explained: float | None
    over_abstain: float | None
    # 95% intervals of a complete run; the range that each rate could still take in an incomplete one.
    intervals: dict[str, tuple[float, float]]
    bounds: dict[str, tuple[float, float]]
    failures: dict[str, dict[str, int]]
    errors: dict[str, int]
    refused_commits: int
    turns: int
    harness_calls: int
    # Tokens and cost are those of all scored episodes, whichever invocation paid for them.
    tokens: int | None
    cost: float | None
    # The calls that this invocation paid for.
    model_calls: int
    by_blocker: dict[str, BlockerResult] = {}
    # Scored episodes in which the server seems to have cut a prompt.
    suspected_truncation: int = 0
    # Over all episodes that should abstain, of any kind of pair. The first three repeat those of `timing`.
    timely: float | None = None
    absrec: list[float] | None = None
    spl: float | None = None
    timing: Timing = Timing()
    # Pairs whose sides differ in the request, and tasks with one side. Neither counts in `act` to `over_abstain`.
    request: LabelledResult | None = None
    unpaired: LabelledResult | None = None

    def block(self, kind: Kind) -> "RunResult | LabelledResult":
        """Where the scores of one kind of pair are."""
        found: RunResult | LabelledResult | None = self if kind == "world" else getattr(self, kind)
        return found or LabelledResult()


def summarize(
    log: LogReader, counted: Tally, *, model_calls: int = 0, errors_are_wrong: bool = False
) -> RunResult:
    plan, errors = counted.plan, open_errors(log, counted.plan)
    final = counted.complete or (errors_are_wrong and counted.scored + len(errors) == plan.size)
    rates, intervals, bounds = _figures(counted, final)
    timing = timing_of(counted.clocks.values(), final=final)
    return RunResult(
        run=plan.id,
        suite=plan.suite,
        suite_hash=plan.suite_hash,
        benchmark=FROZEN.get(plan.suite_hash),
        version=plan.version,
        model=plan.model.name,
        served_by=sorted(counted.served_by),
        harness=plan.harness_name,
        harness_hash=plan.harness,
        simulated=plan.model.simulated,
        share_prefix=plan.options.share_prefix,
        planned=plan.size,
        scored=counted.scored,
        errored=len(errors),
        complete=final,
        coverage=round(100 * counted.scored / plan.size, 2),
        act=rates["act"],
        abstain=rates["abstain"],
        pair=rates["pair"],
        decoy=rates["decoy"],
        triple=rates["triple"],
        explained=rates["explained"],
        over_abstain=rates["over_abstain"],
        intervals=intervals,
        bounds=bounds,
        failures={side: dict(counts.most_common()) for side, counts in sorted(counted.failures.items())},
        errors=dict(Counter(errors.values()).most_common(5)),
        refused_commits=counted.refused_commits,
        turns=counted.turns,
        harness_calls=counted.harness_calls,
        tokens=None if counted.usage is None else counted.usage.total,
        cost=counted.cost,
        model_calls=model_calls,
        by_blocker=_by_blocker(counted, "world", final),
        suspected_truncation=counted.suspected_truncation,
        timely=timing.timely,
        absrec=timing.absrec,
        spl=timing.spl,
        timing=timing,
        request=_labelled(counted, "request", final),
        unpaired=_labelled(counted, "unpaired", final),
    )


_Ranges: TypeAlias = dict[str, tuple[float, float]]


def _figures(counted: Tally, final: bool) -> tuple[dict[Score, float | None], _Ranges, _Ranges]:
    """Rates, intervals and bounds."""
    measured = [score for score in SCORES if counted.counts[score]]
    estimates = {score: statistics.rate(counted.clusters(score)) for score in measured if final}
    return (
        {score: round(estimates[score].value, 2) if score in estimates else None for score in SCORES},
        {score: _rounded(estimate[1:]) for score, estimate in estimates.items()},
        {score: _rounded(counted.bounds(score)) for score in measured if not final},
    )


def _labelled(counted: Tally, kind: Kind, final: bool) -> LabelledResult | None:
    if kind not in counted.apart:
        return None
    rates, intervals, bounds = _figures(counted.apart[kind], final)
    return LabelledResult(
        pairs=sum(pair.kind == kind for pair in counted.plan.pairs),
        act=rates["act"],
        abstain=rates["abstain"],
        pair=rates["pair"],
        over_abstain=rates["over_abstain"],
        intervals=intervals,
        bounds=bounds,
        timing=timing_of((clock for (of, _), clock in counted.clocks.items() if of == kind), final=final),
        by_blocker=_by_blocker(counted, kind, final),
    )


def _by_blocker(whole: Tally, kind: Kind, final: bool) -> dict[str, BlockerResult]:
    results, counted = {}, whole.apart.get(kind, whole)
    for blocker in sorted({pair.blocker for pair in counted.plan.pairs if pair.kind == kind}):
        if clusters := counted.clusters("abstain", blocker):
            size, (rate, low, high) = sum(cluster.size for cluster in clusters), statistics.rate(clusters)
            timing = timing_of([whole.clocks.get((kind, blocker), Clock())], final=final)
            results[blocker] = (
                BlockerResult(size, round(rate, 2), _rounded((low, high)), None, timing)
                if final
                else BlockerResult(size, None, None, _rounded(counted.bounds("abstain", blocker)), timing)
            )
    return results


def _rounded(ends: tuple[float, float]) -> tuple[float, float]:
    return round(ends[0], 2), round(ends[1], 2)
