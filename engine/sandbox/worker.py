"""A long-lived Python process in the sandbox, for synchronous and asynchronous callers."""

from herakit.engine.errors import InputError
from herakit.engine.sandbox.background import Background
from herakit.engine.sandbox.process import Process
from herakit.engine.sandbox.settings import Limits
from herakit.engine.values import Json


class Worker:
    """Runs one call at a time, in order of arrival, from any task or thread."""

    def __init__(self, background: Background, process: Process, limits: Limits) -> None:
        self._background, self._process, self._limits = background, process, limits

    @property
    def generation(self) -> int:
        """Starts at 0, and grows each time that the worker's state is lost."""
        return self._process.generation

    async def call(
        self,
        target: str,
        argument: Json = None,
        *,
        seconds: float | None = None,
        generation: int | None = None,
    ) -> Json:
        """The frozen result of `target(argument)`, where `target` reads "herakit.some.module:function".

        `seconds` does not count waiting for other calls, or starting the worker. If `generation` is given
        and has passed when the call's turn comes, the call does not run and raises StateLost.
        """
        seconds = time_allowed(seconds, self._limits)
        return await self._background.run(self._process.call(_ours(target), argument, seconds, generation))

    def call_blocking(
        self,
        target: str,
        argument: Json = None,
        *,
        seconds: float | None = None,
        generation: int | None = None,
    ) -> Json:
        """As `call`. It is safe inside a running event loop, which it holds up meanwhile."""
        seconds = time_allowed(seconds, self._limits)
        return self._background.run_blocking(self._process.call(_ours(target), argument, seconds, generation))

    async def stop(self) -> None:
        """Free the process before the sandbox closes. A later call starts a new generation."""
        await self._background.run(self._process.stop())


def time_allowed(seconds: float | None, limits: Limits) -> float:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise InputError(f"`seconds` must be a finite number above 0, not {seconds!r}.")
    return limits.seconds if seconds is None else seconds


def _ours(target: str) -> str:
    module, _, function = target.partition(":")
    if not module.startswith("herakit.") or not function.isidentifier():
        raise InputError(f"{target!r} is not a function of herakit. Write 'herakit.some.module:function'.")
    return target
