"""Reading a log. It runs no code from the file, and works while a run is writing."""

import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from herakit.engine.errors import InputError, LogError
from herakit.engine.events import Event, Graded, Planned, Replied
from herakit.engine.log.schema import chain, check_format, is_blank, translated
from herakit.engine.plans import RunPlan
from herakit.engine.values import Json, hash_bytes


class Entry(NamedTuple):
    seq: int
    event: Event
    hash: str


class LogReader:
    """Its queries are index look-ups on a WAL file, which never wait, so they need no thread."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise LogError(f"There is no log at {path}. Make one with `herakit run`, or name it with --log.")
        self.path = path
        self._decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
        with translated(path):
            self._connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            try:
                if is_blank(self._connection):
                    raise LogError(f"{path} is empty. Make a run with `herakit run` first.")
                check_format(self._connection, path)
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def entries(self, stream: str) -> list[Entry]:
        """A whole stream, its hash chain verified."""
        entries: list[Entry] = []
        for seq, body, hash_ in self._all(
            "SELECT seq, body, hash FROM events WHERE stream = ? ORDER BY seq", stream
        ):
            if seq != len(entries) or chain(entries[-1].hash if entries else "", body) != hash_:
                raise LogError(f"{self.path} is damaged: event {seq} of {stream} breaks its hash chain.")
            entries.append(Entry(seq, self._decode(body), hash_))
        return entries

    def events(self, stream: str) -> list[Event]:
        return [entry.event for entry in self.entries(stream)]

    def last(self, stream: str) -> Entry | None:
        rows = self._all(
            "SELECT seq, body, hash FROM events WHERE stream = ? ORDER BY seq DESC LIMIT 1", stream
        )
        return Entry(rows[0][0], self._decode(rows[0][1]), rows[0][2]) if rows else None

    def graded(self, episode: str) -> Graded | None:
        """The verdict of an episode, if it is finished."""
        last = self.last(episode)
        return last.event if last and isinstance(last.event, Graded) else None

    def reply(self, key: str) -> Replied | None:
        rows = self._all("SELECT body FROM events WHERE call_key = ? LIMIT 1", key)
        event = self._decode(rows[0][0]) if rows else None
        return event if isinstance(event, Replied) else None

    def blob(self, hash_: str) -> Json:
        rows = self._all("SELECT body FROM blobs WHERE hash = ?", hash_)
        try:
            data = zlib.decompress(rows[0][0]) if rows else b""
        except zlib.error:
            data = b""
        if hash_bytes(data) != hash_:
            raise LogError(f"{self.path} is damaged: the stored value {hash_} is missing or changed.")
        return msgspec.json.decode(data)

    def streams(self, prefix: str = "") -> Iterator[str]:
        """The streams whose names start so, oldest first."""
        query = "SELECT stream FROM events WHERE stream >= ? AND stream < ? AND seq = 0 ORDER BY rowid"
        with translated(self.path):
            for (stream,) in self._connection.execute(query, (prefix, prefix + "\x7f")):
                yield stream

    def find(self, given: str, letter: str, what: str) -> str:
        """The one stream of a kind that a user means by an id, the start of one, or "latest"."""
        start = given.strip().lower()
        if start == "latest":
            found = list(self.streams(letter))[-1:]
        else:
            found = list(self.streams(start)) if start.startswith(letter) and start.isascii() else []
        if len(found) > 1:
            raise InputError(f"{given!r} fits {len(found)} {what}s in {self.path}. Give more of the id.")
        if not found:
            raise InputError(
                f"There is no {what} {given!r} in {self.path}. Give an id that starts with {letter!r}, "
                "as herakit printed it, or 'latest'; name another log with --log."
            )
        return found[0]

    def plan(self, run: str) -> RunPlan:
        stream = self.find(run, "r", "run")
        event = self._decode(self._all("SELECT body FROM events WHERE stream = ? AND seq = 0", stream)[0][0])
        if not isinstance(event, Planned):
            raise LogError(f"{self.path} is damaged: the run {stream} has no plan.")
        return event.plan

    def _all(self, query: str, *parameters: object) -> list[Any]:
        with translated(self.path):
            return self._connection.execute(query, parameters).fetchall()

    def _decode(self, body: bytes) -> Event:
        try:
            return self._decoder.decode(body)
        except msgspec.DecodeError as error:
            raise LogError(f"{self.path} is damaged: an event cannot be read ({error}).") from error
