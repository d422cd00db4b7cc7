"""When the attempts at one model's calls may go out, and when none may any more."""

from collections.abc import Awaitable
from typing import Protocol

import anyio

from herakit.engine.errors import RunStopped
from herakit.engine.models.limiter import Limiter


class Gate(Protocol):
    """All of a model's waiting happens here, so that another process can keep the gate for many."""

    @property
    def answers(self) -> int:
        """How many calls the endpoint has answered."""

    async def enter(self) -> None:
        """Wait until an attempt may start. Unless this raises, `leave` must follow."""

    def leave(self, *, answered: bool = False, throttled: bool = False, pause: float = 0.0) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    def shut(self, reason: str) -> RunStopped:
        """End all waiting, and return what to raise. The first reason stands."""


class LimitedGate:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._reason: str | None = None
        self._waits: set[anyio.CancelScope] = set()

    @property
    def answers(self) -> int:
        return self._limiter.answers

    async def enter(self) -> None:
        self._check_open()
        if self._limiter.acquire_now():
            return
        await self._wait(self._limiter.acquire())
        if self._reason is not None:
            self._limiter.release()
            raise RunStopped(self._reason)

    def leave(self, *, answered: bool = False, throttled: bool = False, pause: float = 0.0) -> None:
        if answered:
            self._limiter.answered()
        if throttled:
            self._limiter.throttled()
        if pause:
            self._limiter.pause(pause)
        self._limiter.release()

    async def sleep(self, seconds: float) -> None:
        self._check_open()
        await self._wait(self._limiter.clock.sleep(seconds))

    def shut(self, reason: str) -> RunStopped:
        self._reason = self._reason or reason
        for scope in self._waits:
            scope.cancel()
        return RunStopped(self._reason)

    async def _wait(self, waiting: Awaitable[None]) -> None:
        """Wait, unless another call finds that the run must stop. Calls in flight are never cut short."""
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            try:
                await waiting
            finally:
                self._waits.discard(scope)
        if scope.cancelled_caught:
            self._check_open()

    def _check_open(self) -> None:
        if self._reason is not None:
            raise RunStopped(self._reason)
