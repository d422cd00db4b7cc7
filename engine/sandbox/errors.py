"""How a sandboxed call fails."""

from typing import Literal, TypeAlias

from herakit.engine.errors import EpisodeError
from herakit.engine.sandbox.settings import Limits

Reason: TypeAlias = Literal["time", "memory", "processes", "disk", "output", "result", "network", "crash"]

MAX_MESSAGE = 4000


class SandboxError(EpisodeError):
    """Sandboxed code broke a limit or crashed. Its worker is gone, and the next call gets a fresh one."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class StateLost(EpisodeError):
    """A call did not run, because the worker that held its state has been replaced."""


class Unavailable(Exception):
    """A back end cannot start a worker. The message says why."""


def stopped(reason: Reason, limits: Limits, detail: str = "") -> SandboxError:
    deed = {
        "time": f"ran for more than its limit of {limits.seconds:g} seconds",
        "memory": f"needed more than its limit of {limits.memory_mb:,} MB of memory",
        "processes": f"needed more than its limit of {limits.processes} processes and threads",
        "disk": f"filled its disk of {limits.scratch_mb:,} MB or {limits.scratch_files:,} files",
        "output": f"printed more than its limit of {limits.output_bytes:,} bytes",
        "result": f"returned more than its limit of {limits.result_mb:,} MB",
        "network": "tried to use the network, and the sandbox has none",
        "crash": "crashed",
    }[reason]
    ending = f": {printable(detail).strip().rstrip('.')}." if detail else "."
    return SandboxError(reason, f"The sandboxed code {deed}{ending}")


def printable(text: str) -> str:
    """Untrusted text, short and without the control characters that would drive the user's terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text[:MAX_MESSAGE])
