"""One request for a page, what a page gives back, and the addresses of pages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from herakit.replay.viewer.index import Index


class NotFound(Exception):
    """The log holds no such thing. The message is for the reader."""


class Shown(NamedTuple):
    template: str
    values: dict[str, Any]


class Moved(NamedTuple):
    address: str


@dataclass(frozen=True)
class Visit:
    index: Index
    # The named parts of the path, and the query.
    parts: Mapping[str, str]
    query: Mapping[str, str]

    def number(self, name: str, default: int) -> int:
        given = self.query.get(name, "")
        return int(given) if given.isascii() and given.isdigit() and len(given) < 12 else default


def address(*path: str, **query: object) -> str:
    """A query value that is None or empty is left out. A pair's id keeps its slashes, to stay legible."""
    parts = (quote(part, safe="" if {"", ".", ".."} & set(part.split("/")) else "/") for part in path)
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, safe="/")
    return "/" + "/".join(parts) + f"?{given}" * bool(given)
