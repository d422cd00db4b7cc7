"""An agent's process, which takes all that it started with it when it ends."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

import anyio
from anyio.abc import Process

from herakit.engine.errors import InputError

# Between the request to end and the kill.
ENDING_SECONDS = 2.0
KEPT_BYTES = 1 << 14


async def run_to_end(arguments: Sequence[str], environment: Mapping[str, str], output: bytearray) -> int:
    """The exit code. `output` gets the end of all that it printed, even if this is cancelled."""
    # A pipe of our own: asyncio would wait for its pipes to close, which a child of the agent can put off.
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0), open(writing, "wb", buffering=0):  # noqa: PTH123
        os.set_blocking(reading, False)
        with anyio.CancelScope(shield=True):
            process = await _start(arguments, environment, writing)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_follow, reading, output)
                code = await process.wait()
                tasks.cancel_scope.cancel()
        finally:
            await _end(process)
            _take(reading, output)
    return code


async def _start(arguments: Sequence[str], environment: Mapping[str, str], output: int) -> Process:
    try:
        return await anyio.open_process(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(
            f"The agent's program {arguments[0]} cannot be started: {error.strerror}. "
            "If it is a script, check its #! line."
        ) from error


async def _follow(pipe: int, output: bytearray) -> None:
    while True:
        await anyio.wait_readable(pipe)
        _take(pipe, output)


def _take(pipe: int, output: bytearray) -> None:
    with suppress(BlockingIOError):
        output += os.read(pipe, 1 << 20)
        del output[:-KEPT_BYTES]


async def _end(process: Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with anyio.move_on_after(ENDING_SECONDS, shield=True):
            await process.wait()
