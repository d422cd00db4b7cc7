"""Listings that came in pages and were not read to the end."""

from collections import defaultdict

from herakit.engine.values import Json, Record, canonical, is_number
from herakit.harness.history import Observation
from herakit.harness.wording import words

# Keys of a result, in lower case and without underscores.
_NUMBER = ("page", "currentpage", "pagenumber")
_TOTAL = ("pages", "totalpages", "pagecount", "lastpage")
_MORE = ("hasmore", "nextcursor", "nextpage", "nextpagetoken", "nexttoken")
_PAGING_ARGUMENTS = frozenset({"page", "cursor", "offset", "after", "token"})


class Listings:
    def __init__(self) -> None:
        self._numbers_read: defaultdict[tuple[str, bytes], set[float]] = defaultdict(set)
        self._finished: dict[tuple[str, bytes], bool] = {}

    def add(self, seen: Observation) -> None:
        if not isinstance(seen.result.value, dict):
            return
        page = {key.lower().replace("_", ""): value for key, value in seen.result.value.items()}
        query = {
            name: value
            for name, value in seen.call.arguments.items()
            if value is not None and _PAGING_ARGUMENTS.isdisjoint(words(name))
        }
        listing = (seen.call.name, canonical(query))
        number, total = _first_number(page, _NUMBER), _first_number(page, _TOTAL)
        if number is not None and total is not None:
            self._numbers_read[listing].add(number)
            self._finished[listing] = len(self._numbers_read[listing]) >= total
        elif not self._finished.get(listing):
            self._finished[listing] = not any(page.get(key) for key in _MORE)

    def unfinished(self) -> list[str]:
        """The tools that have more to show."""
        return list(dict.fromkeys(tool for (tool, _), finished in self._finished.items() if not finished))


def _first_number(page: Record, keys: tuple[str, ...]) -> Json:
    return next((page[key] for key in keys if is_number(page.get(key))), None)
