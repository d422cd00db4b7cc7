"""Process 1 of a sandbox. It relays calls to the server, which runs the untrusted code, and watches it.

Only this process holds the host's streams, and no process inside can signal or inspect it. When it exits,
the kernel kills all the others. So the sandbox ends with the host, whatever the untrusted code is doing.
"""

import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import NoReturn

import msgspec

from herakit.engine.sandbox.backend import ERROR_BYTES
from herakit.engine.sandbox.errors import Reason
from herakit.engine.sandbox.inside import kernel
from herakit.engine.sandbox.inside.server import serve
from herakit.engine.sandbox.layout import SCRATCH, WORKER_VARIABLES
from herakit.engine.sandbox.settings import MB, Limits
from herakit.engine.sandbox.wire import Stopped, line

_HOST = 0
_CHUNK = 1 << 16
_WATCH_SECONDS = 0.05
_OPEN_FILES = 256


class Supervisor:
    def __init__(self, limits: Limits, server: int, link: socket.socket, prints: int) -> None:
        self._limits, self._server, self._link, self._prints = limits, server, link, prints
        self._request, self._reply = bytearray(), bytearray()
        self._busy = False
        self._printed, self._last_printed = 0, b""
        self._watched = 0.0

    def run(self) -> NoReturn:
        link = self._link.fileno()
        readers = {_HOST: self._read_host, self._prints: self._read_prints, link: self._read_reply}
        while True:
            readable, writable, _ = select.select(
                list(readers) if self._busy else [_HOST],
                [link] if self._request else [],
                [],
                _WATCH_SECONDS if self._busy else None,
            )
            if writable:
                with suppress(BlockingIOError, ConnectionError):
                    del self._request[: self._link.send(self._request)]
            for source, read in readers.items():
                if source in readable and not read():
                    del readers[source]
                    break
            if time.monotonic() - self._watched >= _WATCH_SECONDS:
                self._watch()

    def _read_host(self) -> bool:
        data = os.read(_HOST, _CHUNK)
        if not data:
            os._exit(0)
        if not self._busy:
            self._busy, self._printed, self._last_printed = True, 0, b""
            kernel.signal_others(signal.SIGCONT)
        self._request += data
        return True

    def _read_prints(self) -> bool:
        data = os.read(self._prints, _CHUNK)
        self._printed += len(data)
        self._last_printed = (self._last_printed + data)[-ERROR_BYTES:]
        if self._printed > self._limits.output_bytes:
            _stop("output")
        return bool(data)

    def _read_reply(self) -> bool:
        try:
            data = self._link.recv(_CHUNK)
        except ConnectionError:
            return False
        self._reply += data
        if len(self._reply) > self._limits.result_mb * MB:
            _stop("result")
        if data.endswith(b"\n"):
            # Nothing runs between calls, so a thread or child that was left behind gets no free time.
            kernel.signal_others(signal.SIGSTOP)
            self._check_files()
            _tell_host(self._reply)
            self._reply.clear()
            self._busy = False
        return bool(data)

    def _watch(self) -> None:
        self._watched = time.monotonic()
        if not self._busy:
            return
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._server:
                    self._report_death(os.waitstatus_to_exitcode(ended[1]))
        if kernel.memory_exceeds(self._limits.memory_mb * MB):
            _stop("memory")
        self._check_files()

    def _check_files(self) -> None:
        if kernel.files_in_fullest_folder() > self._limits.scratch_files:
            _stop("disk")

    def _report_death(self, code: int) -> NoReturn:
        if select.select([self._prints], [], [], 0)[0]:
            self._read_prints()
        how = f"it exited with code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
        said = self._last_printed.decode(errors="replace").strip()
        _stop("crash", f"{how}, after printing: {said}" if said else how)


def _tell_host(data: bytes | bytearray) -> None:
    with open(1, "wb", closefd=False) as host:
        host.write(data)


def _stop(reason: Reason, detail: str = "") -> NoReturn:
    kernel.signal_others(signal.SIGKILL)
    _tell_host(line(Stopped(reason, detail)))
    os._exit(0)


def _become_server(limits: Limits, limit_processes: bool, link: socket.socket, prints: int) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(prints, 1)
    os.dup2(prints, 2)
    kernel.set_inspectable(True)
    caps = {
        resource.RLIMIT_AS: limits.memory_mb * MB,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits.scratch_mb * MB,
        resource.RLIMIT_NOFILE: _OPEN_FILES,
    }
    if limit_processes:
        caps[resource.RLIMIT_NPROC] = limits.processes
    for kind, cap in caps.items():
        ceiling = resource.getrlimit(kind)[1]
        value = cap if ceiling == resource.RLIM_INFINITY else min(cap, ceiling)
        resource.setrlimit(kind, (value, value))
    serve(link)


def main(options: str) -> NoReturn:
    kernel.require_sandbox()
    limits, limit_processes = msgspec.json.decode(options, type=tuple[Limits, bool])
    # Process 1 receives only the signals for which it has a handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    kernel.set_inspectable(False)
    os.environ.clear()
    os.environ.update(WORKER_VARIABLES)
    os.umask(0o022)
    os.chdir(SCRATCH)
    ours, theirs = socket.socketpair()
    reading, writing = os.pipe()
    server = os.fork()
    if server == 0:
        ours.close()
        os.close(reading)
        _become_server(limits, limit_processes, theirs, writing)
    theirs.close()
    os.close(writing)
    ours.setblocking(False)
    Supervisor(limits, server, ours, reading).run()


if __name__ == "__main__":
    main(sys.argv[1])
