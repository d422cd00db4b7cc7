"""Shell commands over a snapshot of files, on a small pool of reused processes."""

import asyncio
from collections.abc import Sequence

import msgspec

from herakit.engine.sandbox.errors import stopped
from herakit.engine.sandbox.process import Process
from herakit.engine.sandbox.settings import MB, Limits
from herakit.engine.sandbox.trees import Tree, flaw_in
from herakit.engine.sandbox.wire import ShellCommand, ShellResult

_RUN = "herakit.engine.sandbox.inside.shell:run"
# The command's own time is kept inside. This is for writing the files and reading them back.
_HANDLING_SECONDS = 20


class Shells:
    def __init__(self, processes: Sequence[Process], limits: Limits) -> None:
        self._limits = limits
        # Last in, first out: commands that come one at a time only ever start one process.
        self._idle = asyncio.LifoQueue[Process]()
        for process in processes:
            self._idle.put_nowait(process)

    async def run(self, command: str, files: Tree, seconds: float) -> ShellResult:
        limits = self._limits
        request = ShellCommand(command, dict(files), seconds, limits.output_bytes, limits.result_mb * MB)
        process = await self._idle.get()
        try:
            value = await process.call(_RUN, request, seconds + _HANDLING_SECONDS)
            try:
                result = msgspec.convert(value, ShellResult)
                if flaw := flaw_in(result.files):
                    raise msgspec.ValidationError(flaw)
            except msgspec.ValidationError as error:
                process.discard()
                raise stopped("crash", limits, f"the command's result cannot be read ({error})") from error
            return result
        finally:
            self._idle.put_nowait(process)
