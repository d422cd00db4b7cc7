"""Changing a log in ways that it refuses, as a failing disk or another program could."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from herakit.engine.log.packing import pack, unpack


def query(path: Path | str, statement: str, *parameters: object) -> list[tuple]:
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def tamper(path: Path | str, statement: str, *parameters: object) -> None:
    triggers = query(path, "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
    for name, _ in triggers:
        query(path, f"DROP TRIGGER {name}")
    query(path, statement, *parameters)
    for _, definition in triggers:
        query(path, definition)


def rewrite(path: Path | str, stream: str, old: str, new: str) -> None:
    """Replace text in a stream's events, and leave their hashes as they are."""
    for seq, stored in query(path, "SELECT seq, body FROM events WHERE stream = ?", stream):
        if old.encode() in (body := unpack(stored)):
            changed = pack(body.replace(old.encode(), new.encode()))
            tamper(path, "UPDATE events SET body = ? WHERE stream = ? AND seq = ?", changed, stream, seq)


def contents(path: Path | str) -> bytes:
    """All that a log holds, in the clear. A search of the file alone would miss whatever is compressed."""
    events = (unpack(body) for (body,) in query(path, "SELECT body FROM events"))
    blobs = (zlib.decompress(body) for (body,) in query(path, "SELECT body FROM blobs"))
    return b"\n".join([Path(path).read_bytes(), *events, *blobs])
