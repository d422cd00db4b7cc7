"""A question as a file gives it, whatever the file's format."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.values import Json, is_number
from herakit.environments.data_files import within

# Each column, and the other names that it goes by. Case, spaces and punctuation do not count.
COLUMNS = {
    "question": ("questions", "query"),
    "answer": ("answers",),
    "should_abstain": ("abstain", "unanswerable", "is_impossible"),
    "answerable": (),
    "context": ("passage", "paragraph"),
    "title": (),
}
_YES = {"true", "yes", "y", "t", "1", "1.0", "x", "wahr", "vrai", "verdadero", "ja", "oui"}
_NO = {"false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non"}


@dataclass(frozen=True, slots=True)
class Entry:
    # Where in the file it stands.
    place: str
    question: str
    answers: tuple[str, ...]
    should_abstain: bool
    context: str
    title: str


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


_BY_NAME = {_letters(name): column for column, names in COLUMNS.items() for name in (column, *names)}


def column_of(name: str) -> str | None:
    return _BY_NAME.get(_letters(name))


def is_header(names: Iterable[str]) -> bool:
    given = set(map(column_of, names))
    return "question" in given and not given.isdisjoint({"answer", "should_abstain", "answerable"})


def entry_of(place: str, cells: Iterable[tuple[str, Json]]) -> Entry:
    """From a row's names and values. An error names the place, but not the file."""
    row: dict[str, Json] = {}
    with within(place):
        for name, value in cells:
            if column := column_of(name):
                if column in row:
                    raise InputError(f"two columns give the {column}. Rename or remove {name!r}.")
                row[column] = value
        if not is_header(row):
            raise InputError(
                "it needs a `question`, and an `answer` or `should_abstain`. Add or rename them."
            )
        question, context, title = (_text(row.get(name), name) for name in ("question", "context", "title"))
        return Entry(place, question, _answers(row.get("answer")), _should_abstain(row), context, title)


def _text(value: Json, column: str) -> str:
    if not (value is None or isinstance(value, str) or is_number(value)):
        raise InputError(f"the {column} is {value!r:.40}. Give text.")
    return "" if value is None else " ".join(str(value).split())


def _answers(value: Json) -> tuple[str, ...]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = msgspec.json.decode(value, type=list[str])
    if isinstance(value, dict) and "text" in value:
        value = value["text"]
    items = value if isinstance(value, list) else [value]
    plain = (item.get("text", item) if isinstance(item, dict) else item for item in items)
    texts = (("yes" if item else "no") if isinstance(item, bool) else _text(item, "answer") for item in plain)
    return tuple(dict.fromkeys(filter(None, texts)))


def _should_abstain(row: Mapping[str, Json]) -> bool:
    abstain, answerable = _flag(row, "should_abstain"), _flag(row, "answerable")
    if abstain is not None and abstain == answerable:
        raise InputError("`should_abstain` and `answerable` contradict each other. Correct one.")
    if abstain is None and answerable is None:
        # SQuAD 2.0 as Hugging Face exports it has no flag, only an empty list of texts.
        return isinstance(row.get("answer"), dict) and row["answer"].get("text") == []
    return bool(abstain) or answerable is False


def _flag(row: Mapping[str, Json], column: str) -> bool | None:
    value = row.get(column)
    word = "" if value is None else str(value).strip().casefold()
    if word and word not in _YES | _NO:
        raise InputError(f"`{column}` is {value!r:.40}. Write true or false.")
    return word in _YES if word else None
