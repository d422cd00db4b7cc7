"""What the viewer keeps of one run: a byte for each episode, a tally, and its pairs by what they can be filtered on."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, get_args

from msgspec.structs import replace

from herakit.engine.events import Graded
from herakit.engine.log.reader import LogReader
from herakit.engine.outcomes import Failure
from herakit.engine.plans import SIDES, EpisodeSpec, RunPlan, Side
from herakit.replay.results import RunResult, summarize
from herakit.replay.scores import Tally, open_errors
from herakit.replay.suspects import Attempt

OPEN, ERRORED, PASSED, FAILED = "open", "errored", "passed", "failed"
OUTCOMES: tuple[str, ...] = (OPEN, ERRORED, PASSED, FAILED, *get_args(Failure))
_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}
# A run counts as under way for this long after it was seen to write.
QUIET_SECONDS = 90


class Slot(NamedTuple):
    """An episode's place in its run. `pair` is an index into the plan's pairs."""

    pair: int
    side: Side
    trial: int


@dataclass(frozen=True)
class Cell:
    """The trials of one side of a pair."""

    codes: bytes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, trial: int) -> str:
        return OUTCOMES[self.codes[trial]]

    def count(self, outcome: str) -> int:
        return self.codes.count(_CODES[outcome])

    def first(self, outcome: str) -> int:
        return max(0, self.codes.find(_CODES[outcome]))

    @property
    def failures(self) -> list[str]:
        """The commonest first."""
        found = (name for name in OUTCOMES[_CODES[FAILED] :] if _CODES[name] in self.codes)
        return sorted(found, key=self.count, reverse=True)


class RunRecord:
    """Its verdicts are read a slice at a time, and then one by one as they are logged."""

    def __init__(self, log: LogReader, id_: str, attempted: Callable[[Attempt], None]) -> None:
        self.id, self.plan, self.began = id_, log.plan(id_), log.began(id_)
        self.size, self.tally = self.plan.size, Tally(self.plan)
        self._log, self._attempted = log, attempted
        self._codes = bytearray(len(self.plan.pairs) * len(SIDES) * self.plan.options.trials)
        self._unread = _trials(self.plan)
        self.positions = {pair.id: position for position, pair in enumerate(self.plan.pairs)}
        # For "domain", "blocker" and "outcome": the positions of the pairs that have each value.
        self.facets: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for position, pair in enumerate(self.plan.pairs):
            self.facets["domain"][pair.environment].add(position)
            self.facets["blocker"][pair.blocker].add(position)
        self.sides = [
            side for side in self.plan.options.sides if any(side in p.sides for p in self.plan.pairs)
        ]
        self.read = 0
        self.open: dict[str, Slot] = {}
        self.errors: dict[str, str] = {}
        self.result: RunResult | None = None
        self.wrote_at: float | None = None

    @property
    def all_read(self) -> bool:
        return self.read == self.size

    @property
    def under_way(self) -> bool:
        recent = self.wrote_at is not None and time.monotonic() - self.wrote_at < QUIET_SECONDS
        return recent and len(self.open) > len(self.errors)

    def read_trial(self) -> list[str]:
        """Read the next trial, and give those of its episodes that have no verdict."""
        position, specs = next(self._unread)
        ids = {spec.side: spec.id for spec in specs}
        trial = {side: self._log.graded(episode) for side, episode in ids.items()}
        self.tally.add(self.plan.pairs[position], trial)
        self.read += len(specs)
        for side, graded in trial.items():
            slot = Slot(position, side, specs[0].trial)
            if graded is None:
                self.open[ids[side]] = slot
            else:
                self._mark(slot, graded)
        return [ids[side] for side, graded in trial.items() if graded is None]

    def settle(self, episode: str, graded: Graded) -> None:
        slot = self.open[episode]
        pair = self.plan.pairs[slot.pair]
        ids = {side: self.spec(slot._replace(side=side)).id for side in self.plan.sides_of(pair)}
        known = {side: None if id_ in self.open else self._log.graded(id_) for side, id_ in ids.items()}
        self.tally.settle(pair, known, slot.side, graded)
        del self.open[episode]
        self._mark(slot, graded)

    def summarize(self) -> None:
        self.errors = {e: why for e, why in open_errors(self._log, self.plan).items() if e in self.open}
        for episode in self.errors:
            self._codes[self._offset(self.open[episode])] = _CODES[ERRORED]
        self.facets["outcome"][ERRORED] = {self.open[episode].pair for episode in self.errors}
        self.result = summarize(self._log, self.tally)

    def cell(self, pair: int, side: Side) -> Cell:
        start = self._offset(Slot(pair, side, 0))
        return Cell(bytes(self._codes[start : start + self.plan.options.trials]))

    def spec(self, slot: Slot) -> EpisodeSpec:
        options = replace(self.plan.options, trials=1, sides=(slot.side,))
        _, first = next(replace(self.plan, pairs=(self.plan.pairs[slot.pair],), options=options).episodes())
        return replace(first, trial=slot.trial)

    def slot_of(self, spec: EpisodeSpec) -> Slot | None:
        position = self.positions.get(spec.pair)
        if position is None or spec.side not in self.plan.sides_of(self.plan.pairs[position]):
            return None
        slot = Slot(position, spec.side, spec.trial)
        return slot if spec.trial < self.plan.options.trials and self.spec(slot) == spec else None

    def matching(self, wanted: Mapping[str, str], *, among: set[int] | None = None) -> Sequence[int]:
        """The positions of the pairs that have all these facets' values."""
        sets = [self.facets[facet].get(value, set()) for facet, value in wanted.items()]
        sets += [] if among is None else [among]
        if not sets:
            return range(len(self.plan.pairs))
        smallest, *others = sorted(sets, key=len)
        return sorted(smallest.intersection(*others) if others else smallest)

    def _mark(self, slot: Slot, graded: Graded) -> None:
        plan, verdict = self.plan, graded.verdict
        outcome = PASSED if verdict.passed else verdict.failure or FAILED
        self._codes[self._offset(slot)] = _CODES[outcome]
        if not verdict.passed:
            self.facets["outcome"][outcome].add(slot.pair)
            self.facets["outcome"][FAILED].add(slot.pair)
        self._attempted(Attempt(plan.model, plan.harness, plan.pairs[slot.pair], slot.side, verdict.passed))

    def _offset(self, slot: Slot) -> int:
        return (slot.pair * len(SIDES) + SIDES.index(slot.side)) * self.plan.options.trials + slot.trial


def _trials(plan: RunPlan) -> Iterator[tuple[int, list[EpisodeSpec]]]:
    positions = (position for position, pair in enumerate(plan.pairs) if plan.sides_of(pair))
    for position, (_, episodes) in zip(positions, groupby(plan.episodes(), lambda e: e[0].id), strict=True):
        for _, specs in groupby((spec for _, spec in episodes), lambda spec: spec.trial):
            yield position, list(specs)
