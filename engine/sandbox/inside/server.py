"""The process that answers calls, and so the one in which untrusted code runs."""

import errno
import importlib
import os
import socket
from collections.abc import Iterator
from typing import NoReturn

import msgspec

from herakit.engine.errors import origin
from herakit.engine.sandbox.errors import MAX_MESSAGE, Reason, SandboxError
from herakit.engine.sandbox.layout import WRITABLE
from herakit.engine.sandbox.wire import CROSSING, Raised, Reply, Request, Returned, Stopped, line

_BY_ERRNO: dict[int | None, Reason] = {
    errno.ENOMEM: "memory",
    errno.EAGAIN: "processes",
    errno.ENOSPC: "disk",
    errno.EFBIG: "disk",
    errno.ECONNREFUSED: "network",
    errno.ENETUNREACH: "network",
    errno.EADDRNOTAVAIL: "network",
}
_MAX_CAUSES = 20


def serve(link: socket.socket) -> NoReturn:
    me = os.getpid()
    # Built now, since there may be no memory for it when it is needed.
    out_of_memory = line(Stopped("memory"))
    for data in link.makefile("rb"):
        try:
            reply = _answer(msgspec.json.decode(data, type=Request))
        except MemoryError:
            reply = out_of_memory
        if os.getpid() != me:
            break  # a fork of the untrusted code has returned here too, and must not answer
        link.sendall(reply)
    os._exit(0)


def _answer(request: Request) -> bytes:
    module, _, name = request.target.partition(":")
    try:
        return line(
            Returned(request.number, getattr(importlib.import_module(module), name)(request.argument))
        )
    except BaseException as error:
        return line(_failure(request.number, error))


def _failure(number: int, error: BaseException) -> Reply:
    if isinstance(error, SandboxError):
        return Stopped(error.reason)
    # A breach counts even when herakit's own code has wrapped it in another error.
    for cause in _causes(error):
        if reason := _breach(cause):
            return Stopped(reason, _described(cause))
    for kind in type(error).__mro__:
        if kind in CROSSING.values():
            return Raised(number, kind.__name__, _encodable(str(error)))
    return Stopped("crash", _described(error) + _hint(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _breach(error: BaseException) -> Reason | None:
    if isinstance(error, MemoryError):
        return "memory"
    if isinstance(error, socket.gaierror):
        return "network"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "processes"
    return _BY_ERRNO.get(error.errno) if isinstance(error, OSError) else None


def _hint(error: BaseException) -> str:
    """The rule behind an error that would not have happened outside."""
    if isinstance(error, OSError):
        path = str(error.filename)
        if path.startswith("/") and not path.startswith(WRITABLE[0] + "/"):
            return f". The sandbox shows none of the user's files, and only {' and '.join(WRITABLE)} can be written"
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    if isinstance(error, KeyError) and trace is not None and trace.tb_frame.f_globals is vars(os):
        return ". The sandbox has none of the user's environment variables"
    return ""


def _described(error: BaseException) -> str:
    return _encodable(f"{origin(error)}: {error}".removesuffix(": "))


def _encodable(text: str) -> str:
    return text[:MAX_MESSAGE].encode(errors="backslashreplace").decode()
