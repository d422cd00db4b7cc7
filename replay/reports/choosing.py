"""Which runs a report is about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.events import Recorded
from herakit.engine.log.reader import LogReader
from herakit.engine.plans import RunPlan

MAX_CHOSEN = 20


class Round(msgspec.Struct, frozen=True):
    """What a report needs of an evolution's round."""

    round: int
    pool: int
    selected: str
    changed: bool
    validation: dict[str, float]


@dataclass(frozen=True)
class Evolution:
    id: str
    played: tuple[str, ...]
    rounds: tuple[Round, ...]
    finished: bool

    @property
    def tests(self) -> tuple[str, ...]:
        """The last two runs are those of the first harness and the final one. They are one run if it kept it."""
        return tuple(dict.fromkeys(self.played[-2:])) if self.finished else ()

    def held_out(self, log: LogReader) -> bool:
        """Whether its test shares no task with the runs that steered it."""
        tested = {pair.template for pair in log.plan(self.tests[0]).pairs}
        steering = (log.plan(run) for run in set(self.played[:-2]))
        return not any(pair.template in tested for plan in steering for pair in plan.pairs)


@dataclass(frozen=True)
class Choice:
    plans: tuple[RunPlan, ...]
    # The finished evolutions whose test runs are among them.
    evolutions: tuple[Evolution, ...]
    # For the user who named no run: what was left out.
    notes: tuple[str, ...] = ()


def choose(log: LogReader, named: Sequence[str]) -> Choice:
    """The runs named, an evolution standing for its test runs. With none, the newest result and its peers."""
    evolutions = {found.id: found for found in _evolutions(log)}
    notes: list[str] = []
    if named:
        runs = dict.fromkeys(run for given in named for run in _meant(log, given, evolutions))
        plans = [log.plan(run) for run in runs]
    else:
        plans, notes = _newest(log, list(evolutions.values()))
    ids = {plan.id for plan in plans}
    shown = (found for found in evolutions.values() if found.tests and ids.issuperset(found.tests))
    return Choice(tuple(plans), tuple(shown), tuple(notes))


def _evolutions(log: LogReader) -> Iterator[Evolution]:
    for stream in log.streams("v"):
        steps = [event for event in log.events(stream) if isinstance(event, Recorded)]
        # An ablation's controls have such a stream too, and their runs are results like any other.
        if steps and steps[0].step == "begun":
            yield _evolution(stream, steps)


def _evolution(stream: str, steps: Sequence[Recorded]) -> Evolution:
    return Evolution(
        stream,
        tuple(step.data["run"] for step in steps if step.step == "played"),
        tuple(msgspec.convert(step.data, Round) for step in steps if step.step == "round"),
        any(step.step == "finished" for step in steps),
    )


def _meant(log: LogReader, given: str, evolutions: dict[str, Evolution]) -> Sequence[str]:
    if not given.strip().lower().startswith("v"):
        return [log.find(given, "r", "run")]
    found = evolutions.get(stream := log.find(given, "v", "evolution"))
    if found is None:
        raise InputError(f"{stream} holds an ablation's controls. Name its runs, which `herakit runs` lists.")
    if not found.finished:
        raise InputError(_unfinished(found))
    return found.tests


def _newest(log: LogReader, evolutions: Sequence[Evolution]) -> tuple[list[RunPlan], list[str]]:
    runs = list(log.streams("r"))
    if not runs:
        raise InputError(f"There is no run in {log.path}. Make one with `herakit run`.")
    # Each run that an evolution made for itself stands for that evolution's result, if it has one.
    inner = {run: found.tests for found in evolutions for run in found.played}
    tests = {run for found in evolutions for run in found.tests}
    results = [result for run in runs for result in ([run] if run in tests else inner.get(run, [run]))]
    if not results:
        raise InputError(_unfinished(evolutions[-1]))
    newest = log.plan(results[-1])
    others = (log.plan(run) for run in runs if run in tests or run not in inner)
    peers = [
        plan
        for plan in others
        if plan.suite_hash == newest.suite_hash and (newest.model.simulated or not plan.model.simulated)
    ]
    notes = [_unfinished(found) for found in evolutions[-1:] if not found.finished]
    if len(peers) > MAX_CHOSEN:
        notes.append(f"These are the newest {MAX_CHOSEN} of {len(peers)} runs on {newest.suite}.")
    return peers[-MAX_CHOSEN:], notes


def _unfinished(found: Evolution) -> str:
    return (
        f"The evolution {found.id} has not finished its test. Repeat its `herakit evolve` to finish it, "
        "or name runs that `herakit runs` lists."
    )
