"""Reading SQuAD, SelfAware, JSON Lines and CSV."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.engine.values import Json, Record
from herakit.environments.data_files import (
    Row,
    csv_rows,
    data_file,
    is_json,
    json_lines,
    json_object,
    json_row,
    listed_rows,
    whole_json,
)
from herakit.environments.qa_import.entries import Entry, column_of, entry_of, is_header
from herakit.environments.settings.qa.folder import MAX_BYTES


@dataclass(frozen=True)
class Source:
    name: str
    license: str
    entries: list[Entry]
    # Every title and text, also of paragraphs about which nothing is asked.
    paragraphs: list[tuple[str, str]]


def read_source(path: Path) -> Source:
    with data_file(path, MAX_BYTES) as text:
        if is_json(text):
            return _from_json(text, path.name)
        return _from_rows(csv_rows(text, is_header, "question,answer,should_abstain"), path.name)


def _from_rows(rows: Iterable[Row], name: str, license: str = "") -> Source:
    entries = [entry_of(*row) for row in rows]
    return Source(name, license, entries, [(entry.title, entry.context) for entry in entries])


def _from_json(text: str, name: str) -> Source:
    if (data := whole_json(text)) is None:
        return _from_rows(json_lines(text), name)
    if isinstance(data, list):
        return _from_rows(listed_rows(data), name)
    top = _object(data, "the file")
    name, license = str(top.get("dataset_name") or name), str(top.get("license") or "")
    # A list under `questions` is the file's questions, and not the text of its only one.
    if any(column_of(key) == "question" and not isinstance(value, list) for key, value in top.items()):
        return _from_rows([json_row("line 1", data)], name)
    key = next((key for key in ("example", "data", "questions") if key in top), None)
    if key is None:
        raise InputError("it has neither `data`, as SQuAD has, nor `example`, as SelfAware has. Add one.")
    items = _list(top, key, "the file")
    if items and "paragraphs" in _object(items[0], "item 1"):
        return _from_squad(items, name, license)
    return _from_rows(listed_rows(items), name, license)


def _from_squad(articles: list[Json], name: str, license: str) -> Source:
    entries, paragraphs = [], []
    for a, item in enumerate(articles, 1):
        article = _object(item, f"article {a}")
        title = " ".join(str(article.get("title") or "").replace("_", " ").split())
        for p, part in enumerate(_list(article, "paragraphs", f"article {a}"), 1):
            place = f"article {a}, paragraph {p}"
            paragraph = _object(part, place)
            if not isinstance(paragraph.get("context"), str):
                raise InputError(f"{place} has no `context`. Give the paragraph's text there.")
            context = " ".join(paragraph["context"].split())
            paragraphs.append((title, context))
            for q, asked in enumerate(_list(paragraph, "qas", place), 1):
                entry = entry_of(*json_row(f"{place}, question {q}", asked))
                # The questions of a paragraph share one copy of it.
                entries.append(replace(entry, context=context, title=title))
    return Source(name, license, entries, paragraphs)


def _object(item: Json, place: str) -> Record:
    return {key.strip().casefold(): value for key, value in json_object(item, place).items()}


def _list(holder: Record, key: str, place: str) -> list[Json]:
    items = holder.get(key)
    if not isinstance(items, list):
        raise InputError(f"{place} has no list `{key}`. Add it.")
    return items
