"""Runs a plan's episodes concurrently, leaving out those that the log already holds."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol, TypeAlias

import anyio

from herakit.engine.calls import Meter, PaidReplies
from herakit.engine.episode import Episode
from herakit.engine.errors import EpisodeError, HerakitError, InputError, RunStopped, Waiting, account_of
from herakit.engine.events import Errored, Planned
from herakit.engine.log.journal import Journal
from herakit.engine.log.writer import Log
from herakit.engine.plans import EpisodeSpec, ModelInfo, RunOptions, RunPlan
from herakit.engine.protocols import Case, Harness, Model, Stored

# This many errors in a row mean that the endpoint is down, not that single episodes are unlucky.
MAX_ERRORS_IN_A_ROW = 50

# Brings one episode to its verdict in the log, or raises.
Player: TypeAlias = Callable[[EpisodeSpec], Awaitable[object]]


class Progress(Protocol):
    def begin(self, plan: RunPlan) -> None: ...

    def advance(self) -> None: ...


def plan_run(
    suite: str, cases: Sequence[Case], model: ModelInfo, harness: Stored, options: RunOptions
) -> RunPlan:
    # A pair that is listed twice would have two workers write one stream.
    pairs = tuple({case.info.id: case.info for case in cases}.values())
    plan = RunPlan(suite, pairs, model, harness.content.hash, harness.name, options)
    if plan.size == 0:
        raise InputError(f"No pair of {suite} has the side {' or '.join(options.sides)}. Change --sides.")
    return plan


def register(log: Log, plan: RunPlan, harness: Stored) -> Journal:
    """The run's own stream, with its plan and its harness in the log."""
    journal = log.journal(plan.id, resume=False)
    journal.keep(harness.content)  # each time, which restores it to a log that was saved from damage
    if journal.position == 0:
        journal.record(Planned(plan))
    return journal


class Rollouts:
    """Runs one plan at a time against one log and one budget."""

    def __init__(
        self, log: Log, *, concurrency: int = 16, meter: Meter | None = None, progress: Progress | None = None
    ) -> None:
        self.log, self.meter = log, meter or Meter()
        self._concurrency, self._progress = concurrency, progress
        # Plans can share episodes and calls, so two at once would pay for some of them twice.
        self._one_at_a_time = anyio.Lock()

    async def run(self, plan: RunPlan, cases: Sequence[Case], model: Model, harness: Harness) -> None:
        """Bring the log up to the plan. RunStopped is raised once the calls in flight are logged.

        Waiting is raised once every episode has gone as far as it can.
        """
        async with self._one_at_a_time:
            play = self._player({case.info.id: case for case in cases}, model, harness)
            journal = register(self.log, plan, harness)
            await journal.flush()
            if self._progress:
                self._progress.begin(plan)
            crew = _Crew(self.log, journal, play)
            errors = Counter(error.episode for error in self.log.reader.errors(plan.id))
            waiting = _least_errored_first(plan, errors)
            async with anyio.create_task_group() as workers:
                for _ in range(min(self._concurrency, plan.size)):
                    workers.start_soon(crew.work, waiting, self._progress)
            await journal.flush()
        if stop := crew.stop or crew.deferred:
            raise stop

    def _player(self, cases: dict[str, Case], model: Model, harness: Harness) -> Player:
        replies = PaidReplies(model, self.log.reader, self.meter)

        async def play(spec: EpisodeSpec) -> object:
            world = cases[spec.pair].world(spec.side)
            async with world if isinstance(world, AbstractAsyncContextManager) else nullcontext():
                return await Episode(spec, world, harness, replies, self.log.journal(spec.id)).run()

        return play


def _least_errored_first(plan: RunPlan, errors: Counter[str]) -> Iterator[EpisodeSpec]:
    """Else a resumed run would meet all its hopeless episodes in a row, and stop before it got to the rest."""
    again = []
    for _, spec in plan.episodes():
        if errors and spec.id in errors:
            again.append(spec)
        else:
            yield spec
    yield from sorted(again, key=lambda spec: errors[spec.id])


def may_be_outage(error: Exception) -> bool:
    """The kinds of EpisodeError are about one episode, and say nothing about the next."""
    return type(error) is EpisodeError or not isinstance(error, HerakitError)


class _Crew:
    """The state that the workers of one run share.

    No worker raises. That would cancel the others, whose calls in flight are paid for and must be logged.
    """

    def __init__(self, log: Log, run: Journal, player: Player) -> None:
        self._log, self._run, self._player = log, run, player
        self._errors_in_a_row = 0
        self.stop: Exception | None = None
        self.deferred: Waiting | None = None

    async def work(self, waiting: Iterator[EpisodeSpec], progress: Progress | None) -> None:
        try:
            while self.stop is None and (spec := next(waiting, None)):
                if self._log.reader.graded(spec.id) is None:
                    await self._play(spec)
                else:
                    await anyio.lowlevel.checkpoint()  # or Ctrl+C would wait for all that is skipped
                if progress:
                    progress.advance()
        except Exception as stop:
            self.stop = self.stop or stop

    async def _play(self, spec: EpisodeSpec) -> None:
        try:
            await self._player(spec)
        except Waiting as deferred:
            self.deferred = deferred
        except (RunStopped, InputError):
            raise
        except Exception as error:
            message = account_of(error)
            self._run.record(Errored(spec.id, message))
            self._errors_in_a_row += may_be_outage(error)
            if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                raise RunStopped(f"{self._errors_in_a_row} episodes in a row failed: {message}") from error
        else:
            self._errors_in_a_row = 0
