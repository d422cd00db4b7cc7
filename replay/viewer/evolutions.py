"""An evolution as the viewer shows it. The layer that logs evolutions fills these records."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from herakit.engine.log.reader import LogReader


@dataclass(frozen=True)
class Candidate:
    name: str
    # Hashes of its harness and of the one that it is an edit of.
    harness: str
    parent: str
    rationale: str
    verdict: str
    reason: str
    validation: Mapping[str, float]
    # Its run on validation, unless it was refused before it ran.
    run: str | None


@dataclass(frozen=True)
class NewPair:
    id: str
    parent: str
    aim: str


@dataclass(frozen=True)
class Round:
    number: int
    pool: int
    # The name of the harness with which it ends, its rates on validation, and the run that gave them.
    selected: str
    validation: Mapping[str, float]
    run: str
    # By side, how often the harness with which it began failed in each way.
    causes: Mapping[str, Mapping[str, int]]
    # A model analyst's patterns, each a name and an explanation.
    patterns: tuple[tuple[str, str], ...]
    batch_note: str
    new_pairs: tuple[NewPair, ...]
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True)
class Evolution:
    id: str
    setting: str
    errors_are_wrong: bool
    seed: int
    planned_rounds: int
    start_name: str
    start_harness: str
    start_pool: int
    # The starting harness's run on validation.
    start_run: str | None
    rounds: tuple[Round, ...]
    # Every run that it played, oldest first.
    runs: tuple[str, ...]
    # Once it has finished: the test runs of the starting and the final harness, and the hash of the latter.
    test: tuple[str, str] | None
    final_harness: str | None
    notes: tuple[str, ...]
    held_out: Callable[[], bool]
    # The text of each file of the harness with this hash.
    files_of: Callable[[str], Mapping[str, str]]

    @property
    def names(self) -> dict[str, str]:
        """Of harnesses, by hash. The earliest name wins."""
        named = [(c.harness, c.name) for played in self.rounds for c in played.candidates]
        return dict(reversed([(self.start_harness, self.start_name), *named]))

    def changes(self, before: str, after: str) -> dict[str, list["DiffLine"]]:
        """For each file that differs between two harnesses, a unified diff."""
        old, new = self.files_of(before), self.files_of(after)
        return {name: _diff(old[name], text) for name, text in new.items() if old[name] != text}


# None for a stream that is no evolution.
ReadEvolution: TypeAlias = Callable[[LogReader, str], Evolution | None]


class DiffLine(NamedTuple):
    # "+", "-", " ", or "@" where lines are left out.
    sign: str
    text: str


def _diff(old: str, new: str) -> list[DiffLine]:
    # The first three lines name the files and the first place.
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[3:]
    return [DiffLine(line[0], "" if line[0] == "@" else line[1:]) for line in lines]
