"""Playing many episodes at once, so that one's error costs no other its calls in flight."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import anyio

from herakit.engine.errors import EpisodeError, HerakitError, InputError, RunStopped, Waiting, account_of
from herakit.engine.log.writer import Log
from herakit.engine.plans import EpisodeSpec

# Brings one episode to its verdict in the log, or raises.
Player: TypeAlias = Callable[[EpisodeSpec], Awaitable[object]]


@dataclass(frozen=True)
class Patience:
    """So many errors in a row, of those that count, stop the work."""

    errors: int
    counts: Callable[[Exception], bool]


def may_be_outage(error: Exception) -> bool:
    """The kinds of EpisodeError are about one episode, and say nothing about the next."""
    return type(error) is EpisodeError or not isinstance(error, HerakitError)


class Crew:
    """No task of it raises. That would cancel the others, whose calls in flight are paid for and must be logged.

    `errored` hears the id of each episode that is left without a score, and why.
    """

    def __init__(
        self, log: Log, player: Player, patience: Patience, errored: Callable[[str, str], None]
    ) -> None:
        self._log, self._player, self._patience, self._errored = log, player, patience, errored
        self._errors_in_a_row = 0
        self._stop: Exception | None = None
        self._deferred: Waiting | None = None

    async def run(
        self, waiting: Iterator[EpisodeSpec], concurrency: int, advance: Callable[[], None] | None
    ) -> None:
        """Play those that have no verdict. RunStopped is raised once the calls in flight are logged.

        Waiting is raised once every episode has gone as far as it can.
        """
        async with anyio.create_task_group() as tasks:
            for _ in range(concurrency):
                tasks.start_soon(self._work, waiting, advance)
        await self._log.flush()
        if stop := self._stop or self._deferred:
            raise stop

    async def _work(self, waiting: Iterator[EpisodeSpec], advance: Callable[[], None] | None) -> None:
        try:
            while self._stop is None and (spec := next(waiting, None)):
                # Or Ctrl+C would wait for all that is skipped, or played by a model that never waits.
                await anyio.lowlevel.checkpoint()
                if self._log.reader.graded(spec.id) is None:
                    await self._play(spec)
                if advance:
                    advance()
        except Exception as stop:
            self._stop = self._stop or stop

    async def _play(self, spec: EpisodeSpec) -> None:
        try:
            await self._player(spec)
        except Waiting as deferred:
            self._deferred = deferred
        except (RunStopped, InputError):
            raise
        except Exception as error:
            message = account_of(error)
            self._errored(spec.id, message)
            self._errors_in_a_row += self._patience.counts(error)
            if self._errors_in_a_row >= self._patience.errors:
                raise RunStopped(f"{self._errors_in_a_row} episodes in a row failed: {message}") from error
        else:
            self._errors_in_a_row = 0
