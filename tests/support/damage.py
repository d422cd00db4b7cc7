"""Changing a log in ways that it refuses, as a failing disk or another program could."""

import sqlite3
from contextlib import closing
from pathlib import Path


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
    change = "body = CAST(replace(CAST(body AS TEXT), ?, ?) AS BLOB)"
    tamper(path, f"UPDATE events SET {change} WHERE stream = ?", old, new, stream)
