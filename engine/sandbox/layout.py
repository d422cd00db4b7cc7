"""What the inside of a sandbox looks like, on every back end."""

import msgspec

from herakit.engine.sandbox.settings import Limits

SCRATCH = "/work"
WRITABLE = (SCRATCH, "/tmp")
# Holds herakit and its libraries, read-only.
CODE = "/opt/herakit"
NOBODY = 65534
HOSTNAME = "sandbox"

SHELL_VARIABLES = {
    "HOME": SCRATCH,
    "LANG": "C.UTF-8",
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "TERM": "dumb",
    "TZ": "UTC",
    "USER": "nobody",
}
WORKER_VARIABLES = {
    **SHELL_VARIABLES,
    # Each further arena reserves address space, which counts toward the memory limit.
    "MALLOC_ARENA_MAX": "2",
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": CODE,
    "PYTHONUTF8": "1",
}


def supervisor_command(python: str, limits: Limits, *, limit_processes: bool) -> list[str]:
    """`limit_processes` is false where the back end counts processes by itself."""
    options = msgspec.json.encode([limits, limit_processes]).decode()
    # No bytecode written, no current folder on the path, no site-packages, no buffering.
    return [python, "-BPSu", "-m", "herakit.engine.sandbox.inside.supervisor", options]
