"""Copies of a value that neither `derive` nor a mined tie knows of: in a note, a letter, or cents."""

import re
from collections.abc import Iterator, Sequence

from herakit.engine.records.patches import keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.other_values import column
from herakit.environments.certification.scan import SMALL_NUMBER, without_conditions
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.importers.traces.analysis.spellings import spelling, written
from herakit.environments.world.pairs import Pair
from herakit.environments.world.state import Step

_SMALL_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def stray_copies(pair: Pair, path: str, crawled: Sequence[Step]) -> Iterator[tuple[str, Json]]:
    """Where, and as what, the abstain side still gives the value that `path` has on the act side.

    Only what speaks of the record counts. The certifier's scan asks for its id, and this for any of its names.
    """
    view, value = pair.view("abstain"), resolve(pair.view("act").truth, path)
    if not _can_be_found(value):
        return
    table, key = keys_of(path)[:2]
    subject, masked = _Subject(view.served, table, key), {mask["path"] for mask in view.snapshot["masks"]}
    yield from (found for found in copies_in(view.served, path, value) if found[0] not in masked)
    told = {"the request": pair.task.request, "the instructions": pair.env.instructions}
    said = {source: without_conditions(text, value, key) for source, text in told.items()}
    for source, node in (*said.items(), *((step.call.name, step.result.value) for step in crawled)):
        for _, leaf in leaves(node):
            if _is_prose(leaf, value) and subject.is_named_in(leaf) and _gives(leaf, value):
                yield source, leaf


def copies_in(db: Db, path: str, value: Json) -> Iterator[tuple[str, Json]]:
    """The places that give `value` in the record of `path`, and in those that speak of it."""
    table, key, *fields = keys_of(path)
    subject = _Subject(db, table, key)
    for name in db if _can_be_found(value) else ():
        for other, row in rows_of(db, name).items():
            own = (name, other) == (table, key)
            for keys, leaf in leaves(row) if own or subject.is_named_in(row) else ():
                # A field of another record in this table, or of another item in this list, is a fact of its own.
                apart = name == table and (not own or list(keys[-1:]) == fields[-1:])
                if (_is_prose(leaf, value) or not apart) and _gives(leaf, value):
                    yield pointer(name, other, *keys), leaf


def is_a_figure(value: Json) -> bool:
    """Whether a changed value is known again by its digits. Any other is looked for by its words."""
    if isinstance(value, str):
        return any(map(str.isdigit, value))
    return is_number(value) and abs(value) >= SMALL_NUMBER


def _can_be_found(value: Json) -> bool:
    return is_number(value) or (isinstance(value, str) and len(value) > 2)


class _Subject:
    """A record, known by its key and its unique texts, and by those of the records that it refers to."""

    def __init__(self, db: Db, table: str, key: str) -> None:
        fields = leaves(rows_of(db, table).get(key))
        links = [str(leaf) for keys, leaf in fields if isinstance(leaf, str) or _is_an_id(keys)]
        records = [
            (table, key),
            *((name, link) for link in links for name in db if link in rows_of(db, name)),
        ]
        self._keys = {key for _, key in records}
        texts = {text for record in records for text in unique_texts(db, *record)}
        names = sorted(name for name in self._keys | texts if not name.isdecimal())
        self._names = re.compile(
            "|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names) or "(?!)", re.I
        )
        self._number = re.compile(rf"(?<![\w.]){key}(?!\w)" if key.isdecimal() else "(?!)")

    def is_named_in(self, node: Json) -> bool:
        return any(
            (str(leaf) in self._keys and _is_an_id(keys))
            or (isinstance(leaf, str) and bool(self._names.search(leaf) or self._number.search(leaf)))
            for keys, leaf in leaves(node)
        )


def unique_texts(db: Db, table: str, key: str) -> Iterator[str]:
    row = rows_of(db, table).get(key)
    for field, text in row.items() if isinstance(row, dict) else ():
        if isinstance(text, str) and len(text) > 2:
            peers = column(db, pointer(table, key, field))
            if all(isinstance(peer, str) for peer in peers) and len(set(peers)) == len(peers):
                yield text


def _is_an_id(keys: Sequence[str]) -> bool:
    return bool(keys) and is_id_field(keys[-1])


def _is_prose(leaf: Json, value: Json) -> bool:
    return isinstance(leaf, str) and " " in leaf and leaf != value


def _gives(leaf: Json, value: Json) -> bool:
    if not (is_number(leaf) or isinstance(leaf, str)):
        return False
    if is_number(value) and abs(value) < SMALL_NUMBER:
        if not _is_prose(leaf, value):
            return value % 1 != 0 and same(leaf, round(100 * value))
        if value in range(SMALL_NUMBER) and re.search(rf"\b{_SMALL_NUMBERS[int(value)]}\b", leaf, re.I):
            return True
    return spelling(value, loosely=True).search(written(leaf)) is not None
