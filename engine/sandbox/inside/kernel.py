"""What the sandbox's own processes ask of Linux."""

import ctypes
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

from herakit.engine.sandbox.layout import HOSTNAME, NOBODY, WRITABLE

_PR_SET_DUMPABLE = 4


def require_sandbox() -> None:
    """Signalling every process and emptying /tmp would be a disaster anywhere else."""
    if 1 not in (os.getpid(), os.getppid()) or os.getuid() != NOBODY or socket.gethostname() != HOSTNAME:
        raise RuntimeError("this runs only inside herakit's sandbox")


def set_inspectable(allowed: bool) -> None:
    """Whether other processes of this user may reach our memory and open files."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(allowed)) != 0:
        raise OSError(ctypes.get_errno(), "prctl failed")


def signal_others(number: signal.Signals) -> None:
    """Every process in the sandbox but the caller and the supervisor."""
    require_sandbox()
    with suppress(ProcessLookupError):
        os.kill(-1, number)


def others_exist() -> bool:
    return any(folder.name != str(os.getpid()) for folder in _supervised())


def memory_exceeds(limit: int) -> bool:
    """Whether the supervised processes hold more than `limit` bytes together."""
    folders = _supervised()
    resident = {folder: _bytes_in(folder / "status", b"VmRSS:") for folder in folders}
    # The proportional size counts shared pages once. It is slow to read, and a process can hide it.
    return sum(resident.values()) > limit and limit < sum(
        _bytes_in(folder / "smaps_rollup", b"Pss:") or _bytes_in(folder / "status", b"VmRSS:")
        for folder in folders
    )


def files_in_fullest_folder() -> int:
    return max(usage.f_files - usage.f_ffree - 1 for usage in map(os.statvfs, WRITABLE))


def _supervised() -> list[Path]:
    return [path for path in Path("/proc").iterdir() if path.name.isdigit() and path.name != "1"]


def _bytes_in(report: Path, field: bytes) -> int:
    with suppress(OSError):
        for row in report.read_bytes().split(b"\n"):
            if row.startswith(field):
                return int(row.split()[1]) * 1024
    return 0
