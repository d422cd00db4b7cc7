"""What every client does around its work: stay on loopback, warm up, and time itself."""

import json
import resource
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Job(NamedTuple):
    url: str
    episodes: int
    concurrency: int
    # Where the client keeps its log, if it has one.
    folder: Path
    variant: str


def measure(play: Callable[[Job], int]) -> None:
    """`play` returns the number of episodes that ended with the right answer."""
    _refuse_other_hosts()
    url, episodes, concurrency, folder, variant = sys.argv[1:]
    job = Job(url, int(episodes), int(concurrency), Path(folder), variant)
    # One episode first, so that nobody's lazy imports count as a cost of each episode.
    play(job._replace(episodes=1, concurrency=1, folder=job.folder.with_name(f"{job.folder.name}-warm")))
    cpu, wall = time.process_time(), time.perf_counter()
    finished = play(job)
    report(finished, time.process_time() - cpu, time.perf_counter() - wall)


def report(finished: int, cpu: float, wall: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"finished": finished, "cpu": cpu, "wall": wall, "memory": peak}))


def _refuse_other_hosts() -> None:
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def check(host: object) -> None:
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise PermissionError(f"the benchmark stays on loopback, and {host!r} is not")

    def resolve_loopback(host: Any, *arguments: Any, **options: Any) -> Any:
        check(host)
        return resolve(host, *arguments, **options)

    def connect_loopback(self: socket.socket, address: Any) -> None:
        if isinstance(address, tuple):
            check(address[0])
        connect(self, address)

    socket.getaddrinfo = resolve_loopback
    socket.socket.connect = connect_loopback  # type: ignore[method-assign, assignment]
