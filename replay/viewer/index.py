"""What the viewer derives from a log. It is kept in memory, and catches up from the last event that it saw.

A page asks for the runs that it shows. The others are read between requests, a slice at a time.
"""

import time
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from herakit.engine.errors import LogDamaged
from herakit.engine.log.reader import LogReader, Mark
from herakit.engine.plans import EpisodeSpec
from herakit.replay.viewer.evolutions import Evolution, ReadEvolution
from herakit.replay.viewer.flags import Flags
from herakit.replay.viewer.runs import RunRecord, Slot

# The most verdicts that a request reads, and that are read at a time between requests.
PER_REQUEST, PER_SLICE = 3000, 500
# Scoring takes time by the pair. A run with more than this is scored again between requests, not in one.
QUICK_PAIRS = 500
MARKS_AT_ONCE = 20_000
_AFTER_ALL = "\U0010ffff"


class Index:
    def __init__(self, log: LogReader, read_evolution: ReadEvolution) -> None:
        self.log, self._read_evolution = log, read_evolution
        self.flags = Flags()
        # Ids, oldest first. Episodes are found through their runs, and are not listed.
        self.runs: list[str] = []
        self.others: dict[str, list[str]] = defaultdict(list)
        self.evolutions: dict[str, Evolution] = {}
        # The runs that an evolution made on its way, and `runs` without them.
        self.made_by: dict[str, str] = {}
        self.own_runs: list[str] = []
        self.damaged: dict[str, str] = {}
        self._begun: dict[str, int] = {}
        self._records: dict[str, RunRecord] = {}
        self._by_pair: dict[str, list[RunRecord]] = defaultdict(list)
        self._by_sample: dict[tuple[str, str, int], list[RunRecord]] = defaultdict(list)
        self._awaited: dict[str, list[RunRecord]] = defaultdict(list)
        self._unread: dict[str, None] = {}
        self._stale: dict[str, RunRecord] = {}
        self._revision, self._scored_again_after = 0, 0.0
        with log.pinned():
            self._position = self._opened_at = log.position()
            first = sorted(log.beginnings("", "e") + log.beginnings("f", _AFTER_ALL))
        self._take(first)

    @property
    def version(self) -> str:
        """It changes whenever a page may have."""
        return f"{self._position}.{self._revision}"

    @property
    def all_read(self) -> bool:
        """Of the runs that it found at the start. One that begins later does not take the flags away."""
        oldest = next(iter(self._unread), None)
        return oldest is None or self._begun[oldest] > self._opened_at

    def catch_up(self) -> None:
        while marks := self.log.added_since(self._position, MARKS_AT_ONCE):
            self._position = marks[-1].position
            self._take(marks)

    def records(self, ids: Iterable[str]) -> dict[str, RunRecord]:
        """Those that are intact. One with more verdicts than a request may read has no result yet."""
        wanted, allowance = [id_ for id_ in ids if id_ in self._begun and id_[0] == "r"], PER_REQUEST
        for id_ in wanted:
            with self._noting_damage(id_):
                allowance -= self._read(id_, allowance)
                if id_ in self._stale and len(self._stale[id_].plan.pairs) <= QUICK_PAIRS:
                    self._score(self._stale[id_])
        return {id_: self._records[id_] for id_ in wanted if id_ not in self.damaged}

    def work(self) -> bool:
        """One slice of what no request has asked for yet. False if there was nothing to do."""
        self.catch_up()
        if self._stale and time.monotonic() >= self._scored_again_after:
            run, started = next(iter(self._stale.values())), time.monotonic()
            with self._noting_damage(run.id):
                self._score(run)
            # So that following a large run takes at most a tenth of a core from it.
            self._scored_again_after = time.monotonic() + 9 * (time.monotonic() - started)
        elif self._unread:
            with self._noting_damage(newest := next(reversed(self._unread))):
                self._read(newest, PER_SLICE)
        else:
            self.flags.update()
            return False
        return True

    def runs_with(self, pair_hash: str) -> list[RunRecord]:
        """Oldest first, among the runs that have been read."""
        return self._by_pair.get(pair_hash, [])

    def place_of(self, spec: EpisodeSpec) -> tuple[RunRecord, Slot] | None:
        """A run that has this episode, among those that have been read."""
        alike = self._by_sample.get((spec.model, spec.harness, spec.seed), [])
        for run in min(alike, self.runs_with(spec.pair_hash), key=len):
            if run.id not in self.damaged and (slot := run.slot_of(spec)):
                return run, slot
        return None

    def _take(self, marks: list[Mark]) -> None:
        for position, stream, seq in marks:
            if seq == 0 and stream[0] != "e":
                self._begun[stream] = position
                if stream[0] == "r":
                    self.runs.append(stream)
                    self.own_runs.append(stream)
                    self._unread[stream] = None
                else:
                    self.others[stream[0]].append(stream)
        streams = dict.fromkeys(mark.stream for mark in marks)
        for stream in streams:
            if stream in self._awaited:
                self._follow_episode(stream)
            elif stream[0] == "v":
                with self._noting_damage(stream):
                    self._follow_evolution(stream)
            elif (run := self._records.get(stream)) and run.all_read:
                self._stale[stream] = run
        if not self.evolutions.keys().isdisjoint(streams):
            self.own_runs = [run for run in self.runs if run not in self.made_by]

    def _follow_episode(self, episode: str) -> None:
        for run in self._awaited[episode]:
            run.wrote_at = time.monotonic()
            with self._noting_damage(run.id):
                if graded := self.log.graded(episode):
                    self._awaited.pop(episode, None)
                    run.settle(episode, graded)
                    if run.all_read:
                        self._stale[run.id] = run

    def _follow_evolution(self, stream: str) -> None:
        evolution = self._read_evolution(self.log, stream)
        if evolution is None:
            return
        self.evolutions[stream] = evolution
        for run in evolution.runs:
            if run in (evolution.test or ()):
                self.made_by.pop(run, None)
            elif self._begun.get(run, 0) > self._begun[stream]:
                self.made_by.setdefault(run, stream)

    def _read(self, id_: str, allowance: int) -> int:
        """Read about this many verdicts of a run, and give their number."""
        if id_ not in self._unread:
            return 0
        run = self._records.get(id_) or self._open(id_)
        before = run.read
        with self.log.pinned():  # or each look-up would take and free the file's lock
            while not run.all_read and run.read - before < allowance:
                for episode in run.read_trial():
                    self._awaited[episode].append(run)
        if run.all_read:
            del self._unread[id_]
            self._score(run)
        self._revision += 1
        return run.read - before

    def _open(self, id_: str) -> RunRecord:
        run = self._records[id_] = RunRecord(self.log, id_, self.flags.note)
        plan = run.plan
        self._by_sample[plan.model.fingerprint, plan.harness, plan.options.seed].append(run)
        for pair in plan.pairs:
            insort(self._by_pair[pair.hash], run, key=lambda other: self._begun[other.id])
        return run

    def _score(self, run: RunRecord) -> None:
        self._stale.pop(run.id, None)
        run.summarize()
        self._revision += 1

    @contextmanager
    def _noting_damage(self, stream: str) -> Iterator[None]:
        """One broken stream must not hide the rest of the log."""
        try:
            yield
        except LogDamaged as error:
            self.damaged[stream] = str(error)
            self._unread.pop(stream, None)
            self._stale.pop(stream, None)
