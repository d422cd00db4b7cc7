"""The texts around a value. A note may repeat it in words that no test would recognize."""

import re
from collections.abc import Iterator
from itertools import islice

from herakit.engine.records.patches import Op, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves
from herakit.environments.authoring.mutations import change
from herakit.environments.authoring.tables import Db
from herakit.environments.certification.features import is_empty, linked, referring
from herakit.environments.certification.other_values import column
from herakit.environments.mutate.stated import terms_of

MAX_LINKED_RECORDS = 50

_NOTE = re.compile(r"(notes?|comments?|remarks?|memo)$", re.I)


def records_about(db: Db, path: str, most: int = MAX_LINKED_RECORDS) -> list[str]:
    """The record of a path, and those that refer to it."""
    table, key = keys_of(path)[:2]
    others = (pointer(name, other) for name, other, _, _ in referring(db, table, [key]))
    return [one for one in dict.fromkeys([pointer(table, key), *islice(others, most)]) if exists(db, one)]


def texts_about(db: Db, path: str) -> Iterator[tuple[str, str]]:
    for record in records_about(db, path):
        for keys, text in leaves(resolve(db, record)):
            is_a_text = isinstance(text, str) and text and (" " in text or _NOTE.search("".join(keys[-1:])))
            if is_a_text and record + pointer(*keys) != path:
                yield record + pointer(*keys), text


def speaking_of(db: Db, path: str, name: str) -> Iterator[tuple[str, str]]:
    """The texts that have a word of a field's name, or of its old state."""
    terms = terms_of(name) - terms_of(keys_of(path)[0])
    return ((place, text) for place, text in texts_about(db, path) if terms & terms_of(text))


def words_for(path: str, was: Json, now: Json) -> str:
    """What a text would say that spoke of the old value: that state, or the field and the entries that it lost."""
    if isinstance(was, str):
        return was
    lost = [str(entry) for entry in was if entry not in (now or ())] if isinstance(was, list) else []
    return " ".join([keys_of(path)[-1], *lost])


def emptied_notes(records: Db, path: str) -> list[Op]:
    """Edits that empty the record's own notes, and those that speak of the value in linked records."""
    if len(keys_of(path)) < 3 or not exists(records, path):
        return []
    if not isinstance(resolve(records, pointer(*keys_of(path)[:2])), dict):
        return []
    value, own = resolve(records, path), pointer(*keys_of(path)[:2]) + "/"
    name = f"{keys_of(path)[-1]} {value if isinstance(value, str) else ''}"
    texts = [one for one in texts_about(records, path) if one[0].startswith(own)]
    owners = (
        (pointer(table, key, field), text)
        for link, named in resolve(records, own[:-1]).items()
        for table, key in linked(records, link, named)
        for field, text in records[table][key].items()
        if isinstance(text, str) and terms_of(text) & terms_of(name) - terms_of(keys_of(path)[0])
    )
    found = {
        place: text for place, text in (*texts, *speaking_of(records, path, name), *owners) if place != path
    }
    return [
        change(place, blank(records, place))
        for place, text in found.items()
        if _is_a_note(records, place, text)
    ]


def reworded(truth: Db, after: Db, path: str) -> Iterator[Op]:
    """Edits that put a changed value into the record's other texts, such as a label, where the old one stands once."""
    if len(keys_of(path)) < 3 or not (exists(truth, path) and exists(after, path)):
        return
    was, now = resolve(truth, path), resolve(after, path)
    if was == now or not all(is_number(value) or (isinstance(value, str) and value) for value in (was, now)):
        return
    old = re.compile(rf"(?<![\w.,-]){re.escape(_written(was))}(\.0+)?(?![\w-]|[.,]\d)")
    record = pointer(*keys_of(path)[:2])
    for keys, text in leaves(resolve(after, record)):
        is_prose = isinstance(text, str) and text.count(" ") > 1 and record + pointer(*keys) != path
        if is_prose and len(found := list(old.finditer(text))) == 1:
            yield change(
                record + pointer(*keys), text[: found[0].start()] + _written(now) + text[found[0].end() :]
            )


def is_prose(path: str, text: Json) -> bool:
    """A note or a sentence, as against a name or a state."""
    return isinstance(text, str) and bool(text) and (text.count(" ") > 2 or bool(_NOTE.search(path)))


def _written(value: Json) -> str:
    return str(value).removesuffix(".0") if is_number(value) else str(value)


def _is_a_note(db: Db, path: str, text: str) -> bool:
    """Only what a record could well be without."""
    keys = keys_of(path)
    is_a_sentence = text.count(" ") > 1 and text.endswith((".", "!", "?"))
    return len(keys) > 2 and bool(
        _NOTE.search(keys[-1]) or (is_a_sentence and any(map(is_empty, column(db, path))))
    )


def blank(db: Db, path: str) -> Json:
    return next(filter(is_empty, column(db, path)), "")
