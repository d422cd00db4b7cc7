"""The coordinator's workers: starting them, hearing them, and replacing those that are lost."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import anyio
import msgspec

from herakit.engine.errors import InputError, RunStopped
from herakit.engine.log.writer import Log
from herakit.engine.version import VERSION
from herakit.engine.workers.protocol import (
    Drop,
    Job,
    Kept,
    Link,
    LinkLost,
    News,
    Outbox,
    Parcel,
    Ready,
    Step,
    Warned,
)


@dataclass(frozen=True)
class Assignment:
    """What every worker needs for one run."""

    recipe: bytes
    parcels: Mapping[str, Parcel]
    # Hears a topic and a warning about the model's server.
    warn: Callable[[str, str], None]


class WorkerHandle:
    """What the coordinator knows of one worker."""

    def __init__(self, *, spare: bool) -> None:
        # A replacement may be long in coming, so no run waits for one.
        self.spare = spare
        self.name, self.outbox = "", Outbox()
        self.lines: dict[int, Line] = {}
        self.parcels: set[str] = set()
        self.ready_for = 0
        self.lost = False


class Line:
    """The coordinator's end of one episode on one worker."""

    def __init__(self, ticket: int, worker: WorkerHandle) -> None:
        self.ticket, self.worker, self.send = ticket, worker, worker.outbox.put
        self._steps: deque[Step] = deque()
        self._arrival: asyncio.Future[None] | None = None
        worker.lines[ticket] = self

    async def next(self) -> Step:
        """LinkLost is raised only after all that the worker did send."""
        while not self._steps:
            if self.worker.lost:
                raise LinkLost
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        return self._steps.popleft()

    def deliver(self, step: Step | None) -> None:
        if step is not None:
            self._steps.append(step)
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

    def close(self, *, ended: bool) -> None:
        del self.worker.lines[self.ticket]
        if not ended:
            self.send(Drop(self.ticket))


class Pool:
    """It starts no worker until an episode needs one, and keeps them from one run to the next."""

    def __init__(
        self, start: Callable[[], Awaitable[Link]], size: int, log: Log, warn: Callable[[str], None]
    ) -> None:
        self._start, self._size, self._log, self._warn = start, size, log, warn
        self._workers: list[WorkerHandle] = []
        # Not a task group, which would wrap every error of the command in an ExceptionGroup.
        self._tasks: list[asyncio.Task[None]] = []
        self._assignment: Assignment | None = None
        self._job = 0
        self._tickets = itertools.count()
        self._failure: Exception | None = None
        self._changed = asyncio.Event()

    async def line(self, assignment: Assignment) -> Line:
        """A line to the least busy worker, once every worker has accepted the assignment."""
        if assignment is not self._assignment:
            self._assign(assignment)
        while self._failure is None:
            ready = [worker for worker in self._workers if worker.ready_for == self._job]
            if ready and all(worker.spare or worker.ready_for == self._job for worker in self._workers):
                return Line(next(self._tickets), min(ready, key=lambda worker: len(worker.lines)))
            await self._changed.wait()
        raise self._failure

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _assign(self, assignment: Assignment) -> None:
        self._assignment, self._job = assignment, self._job + 1
        for worker in self._workers:
            self._brief(worker)
        for _ in range(0 if self._tasks else self._size):
            self._add(WorkerHandle(spare=False))

    def _brief(self, worker: WorkerHandle) -> None:
        assert self._assignment is not None
        new = {key: files for key, files in self._assignment.parcels.items() if key not in worker.parcels}
        worker.parcels.update(new)
        worker.outbox.put(Job(self._job, self._assignment.recipe, new))

    def _add(self, worker: WorkerHandle) -> None:
        self._workers.append(worker)
        self._brief(worker)
        self._tasks.append(asyncio.create_task(self._keep(worker)))

    async def _keep(self, worker: WorkerHandle) -> None:
        link = None
        try:
            link = await self._start()
            worker.name = link.name
            await self._listen(worker, link)
        except LinkLost:
            self._replace(worker)
        except Exception as error:
            if worker.spare and isinstance(error, InputError):
                self._warn(f"Warning: a lost worker is not replaced. {error}")
            else:
                self._failure = self._failure or error
        finally:
            self._remove(worker)
            if link is not None:
                await link.close()

    async def _listen(self, worker: WorkerHandle, link: Link) -> None:
        if (version := (await link.receive()).decode(errors="replace")) != VERSION:
            raise InputError(f"The {link.name} has herakit {version:.40}. Install {VERSION} there, as here.")
        decode = msgspec.msgpack.Decoder(list[News]).decode
        pump = asyncio.create_task(worker.outbox.pump(link))
        try:
            while True:
                for news in decode(await link.receive()):
                    self._hear(worker, news)
        finally:
            pump.cancel()

    def _hear(self, worker: WorkerHandle, news: News) -> None:
        if isinstance(news, Step):
            # Rows are queued as they arrive, so that Ctrl+C loses no reply that has come this far.
            if line := worker.lines.get(news.ticket):
                for row in news.rows:
                    self._log.append(row)
                line.deliver(news)
        elif isinstance(news, Kept):
            self._log.keep_packed(news.hash, news.compressed)
        elif isinstance(news, Warned):
            assert self._assignment is not None
            self._assignment.warn(news.topic, news.warning)
        elif isinstance(news, Ready):
            worker.ready_for = news.job
            self._announce()
        else:
            raise InputError(f"The {worker.name} cannot take part. {news.reason}")

    def _replace(self, worker: WorkerHandle) -> None:
        # One that died as it started would only do so again.
        if worker.ready_for:
            self._warn(f"Warning: the {worker.name} was lost. Its episodes go on from the log.")
            self._add(WorkerHandle(spare=True))
        else:
            self._warn(f"Warning: the {worker.name} ended as it started.")

    def _remove(self, worker: WorkerHandle) -> None:
        worker.lost = True
        self._workers.remove(worker)
        for line in worker.lines.values():
            line.deliver(None)
        if not self._workers:
            self._failure = self._failure or RunStopped("No worker is left.")
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
