"""A script that runs bubblewrap as `nobody` when herakit runs as root: unroot.py UID BWRAP ARGUMENT...

A sandbox started by root is still root to the kernel, and so exempt from the limit on processes.
`nobody` cannot reach an interpreter under /root, so every path to be shown is first bound to a place that
it can reach, in a mount namespace that only this process has.
"""

import ctypes
import os
import sys
from pathlib import Path

_CLONE_NEWNS = 0x20000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_STAGE = Path("/tmp")


def main(user: int, command: list[str]) -> None:
    _system("unshare", _CLONE_NEWNS)
    _mount("none", "/", None, _MS_REC | _MS_PRIVATE)
    places = [index + 1 for index, word in enumerate(command) if word == "--ro-bind"]
    # Opened first, because the stage may cover them.
    handles = {place: Path(f"/proc/self/fd/{os.open(command[place], os.O_PATH)}") for place in places}
    program = os.open(command[0], os.O_PATH)
    _mount("tmpfs", str(_STAGE), b"tmpfs", 0)
    for place, handle in handles.items():
        staged = _STAGE / str(place)
        if handle.is_dir():
            staged.mkdir()
        else:
            staged.touch()
        _mount(str(handle), str(staged), None, _MS_BIND | _MS_REC)
        command[place] = str(staged)
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    os.execve(program, command, {})


def _mount(source: str, target: str, kind: bytes | None, flags: int) -> None:
    _system("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None)


def _system(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        sys.exit(f"{name} failed: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
