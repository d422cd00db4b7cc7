"""The one writer of a log. Whatever is appended while a commit is under way goes into the next one."""

import sqlite3
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import aiosqlite
import anyio
import filelock

from herakit.engine.errors import LogError
from herakit.engine.log.journal import Journal
from herakit.engine.log.reader import LogReader
from herakit.engine.log.schema import CREATE, Row, check_format, is_blank, translated
from herakit.engine.values import Blob

LOCK_WAIT_SECONDS = 3.0


class Log:
    def __init__(self, connection: aiosqlite.Connection, reader: LogReader) -> None:
        self.reader = reader
        self._connection = connection
        self._rows: list[Row] = []
        self._blobs: list[tuple[str, bytes]] = []
        self._kept: set[str] = set()
        self._appended = self._committed = 0
        self._commit_done: anyio.Event | None = None
        self._failure: LogError | None = None

    def journal(self, stream: str, *, resume: bool = True) -> Journal:
        """A journal that re-executes the stream from its start or, without `resume`, adds to its end."""
        if resume:
            return Journal(stream, self, self.reader.entries(stream))
        return Journal(stream, self, after=self.reader.last(stream))

    def append(self, row: Row) -> None:
        self._rows.append(row)
        self._appended += 1

    def keep(self, blob: Blob) -> None:
        if blob.hash not in self._kept:
            self._kept.add(blob.hash)
            self._blobs.append((blob.hash, zlib.compress(blob.data)))

    async def flush(self) -> None:
        """Wait until all that was appended is committed. The first to wait commits for everyone."""
        wanted = self._appended
        # Shielded, because a reply that was paid for must reach the disk even as the run is cancelled.
        with anyio.CancelScope(shield=True):
            while self._committed < wanted and self._failure is None:
                if self._commit_done is None:
                    await self._commit()
                else:
                    await self._commit_done.wait()
        if self._failure is not None:
            raise self._failure

    async def _commit(self) -> None:
        done = self._commit_done = anyio.Event()
        try:
            await anyio.lowlevel.checkpoint()  # lets every episode that is ready join this commit
            rows, blobs, self._rows, self._blobs = self._rows, self._blobs, [], []
            with translated(self.reader.path):
                if blobs:
                    await self._connection.executemany("INSERT INTO blobs VALUES (?, ?)", blobs)
                await self._connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
                await self._connection.commit()
            self._committed += len(rows)
        except LogError as error:
            self._failure = error
        finally:
            self._commit_done = None
            done.set()


@asynccontextmanager
async def open_log(path: Path, *, wait: float = LOCK_WAIT_SECONDS) -> AsyncIterator[Log]:
    """Open a log for writing, and create it if need be."""
    with _sole_writer(path, wait):
        _prepare(path)
        connection = await aiosqlite.connect(path)
        try:
            # NORMAL survives any kill of the process. A power cut may lose the last commits, no more.
            await connection.execute("PRAGMA synchronous = NORMAL")
            with LogReader(path) as reader:
                log = Log(connection, reader)
                try:
                    yield log
                finally:
                    await log.flush()
        finally:
            with anyio.CancelScope(shield=True):
                await connection.close()


@contextmanager
def _sole_writer(path: Path, wait: float) -> Iterator[None]:
    # Two runs on one log would pay for the same calls. The system frees the lock if its holder is killed.
    if path.is_dir():
        raise LogError(f"{path} is a folder. Name a file with --log, such as {path / 'herakit.db'}.")
    lock = filelock.FileLock(f"{path.resolve()}.lock")
    with translated(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=wait)
        except filelock.Timeout:
            raise LogError(
                f"Another herakit command is writing to {path}. Wait for it, or name another file with --log."
            ) from None
    try:
        yield
    finally:
        lock.release()


def _prepare(path: Path) -> None:
    with translated(path), closing(sqlite3.connect(path)) as connection:
        if is_blank(connection):
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(CREATE)
        check_format(connection, path)
