"""Adding streams to a log from any number of processes at once, also beside a run.

The writer's lock keeps two runs from paying for one call. A stream with a random name can meet no other, so
it needs only SQLite's own lock, which is held for the length of one commit.
"""

import os
import sqlite3
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import anyio
import filelock
from anyio import to_thread

from herakit.engine.errors import LogError
from herakit.engine.log.packing import pack
from herakit.engine.log.schema import CREATE, Row, check_format, check_path, is_blank, translated
from herakit.engine.values import Blob

BUSY_SECONDS = 20.0


class SharedLog:
    """A sink that keeps what it could not write, and tries again at the next flush."""

    def __init__(self, path: Path) -> None:
        # The program may change its folder later.
        self.path = path.expanduser().absolute()
        self._rows: list[Row] = []
        self._blobs: list[Blob] = []
        self._connection: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None
        self._writing = threading.Lock()
        # Threads of its own, so that tools which fill the shared pool cannot keep the log waiting.
        self._threads = anyio.CapacityLimiter(1)

    def append(self, row: Row) -> None:
        self._rows.append(row)

    def keep(self, blob: Blob) -> None:
        self._blobs.append(blob)

    async def flush(self) -> None:
        if self._rows:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._write, limiter=self._threads)

    def close(self) -> None:
        with self._writing, suppress(sqlite3.Error):
            if self._connection is not None:
                self._connection.close()

    def _write(self) -> None:
        # The thread itself takes rows off the queue, so a task that is cancelled meanwhile leaves no doubt.
        with self._writing, translated(self.path):
            connection = self._connection = self._connection or _connect(self.path)
            self._file = self._file or self.path.stat()
            if not self.path.exists() or not os.path.samestat(self._file, self.path.stat()):
                raise LogError(f"{self.path} was moved or deleted while in use. Put it back, or start again.")
            # Rows first: a value is kept before the event that names it.
            rows, blobs = self._rows[:], self._blobs[:]
            with connection:
                connection.executemany(
                    "INSERT INTO blobs VALUES (?, ?)",
                    [(blob.hash, zlib.compress(blob.data)) for blob in blobs],
                )
                connection.executemany(
                    "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [row._replace(body=pack(row.body)) for row in rows],
                )
            del self._rows[: len(rows)], self._blobs[: len(blobs)]


def _connect(path: Path) -> sqlite3.Connection:
    check_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path.resolve(), timeout=BUSY_SECONDS, check_same_thread=False)
    try:
        deadline = time.monotonic() + BUSY_SECONDS
        while is_blank(connection) and time.monotonic() < deadline:
            # Whoever holds the writer's lock makes the tables.
            with suppress(filelock.Timeout), filelock.FileLock(f"{path.resolve()}.lock", timeout=0.05):
                if is_blank(connection):
                    connection.execute("PRAGMA journal_mode = WAL")
                    connection.executescript(CREATE)
        check_format(connection, path)
        # What was done to the real world must outlast a power cut.
        connection.execute("PRAGMA synchronous = FULL")
    except BaseException:
        connection.close()
        raise
    return connection
