"""Reading SQuAD, SelfAware, JSON Lines and CSV. The content tells them apart, not the file's name."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.files import read_text
from herakit.engine.values import Json, Record
from herakit.environments.qa_import.entries import Entry, column_of, entry_of, has_needed_columns
from herakit.environments.settings.qa.folder import MAX_BYTES

DELIMITERS = ",;\t|"
# The header may stand this far down, below titles and notes.
HEADER_ROWS = 20


@dataclass(frozen=True)
class Source:
    name: str
    license: str
    entries: list[Entry]
    # Every title and text, also of paragraphs about which nothing is asked.
    paragraphs: list[tuple[str, str]]


def read_source(path: Path) -> Source:
    text = read_text(path, limit=MAX_BYTES)
    try:
        if is_json(text):
            return _from_json(text, path.name)
        return _of_entries(path.name, list(_csv_entries(text)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Flatten it.") from error


def is_json(text: str) -> bool:
    """Whether it is JSON or JSON Lines rather than CSV. A binary file is refused."""
    if text.startswith(("PK\x03\x04", "PAR1")) or "\0" in text:
        raise InputError("this is not a text file. Export it as CSV or JSON Lines, in UTF-8.")
    return bool(re.match(r'\s*(\{|\[\s*[\[\]{"])', text))


def _of_entries(name: str, entries: list[Entry], license: str = "") -> Source:
    return Source(name, license, entries, [(entry.title, entry.context) for entry in entries])


def whole_json(text: str) -> Json:
    """The one value that the text holds, or None if it is JSON Lines."""
    try:
        return msgspec.json.decode(text)
    except ValueError as error:
        if not re.match(r"\s*\{[^\n]*\}[ \t]*\n", text):
            byte = re.search(r"byte (\d+)", str(error))
            line = text.encode()[: int(byte[1]) if byte else None].count(b"\n") + 1
            raise InputError(f"line {line}: {error}. Mend the JSON there.") from error
        return None


def _from_json(text: str, name: str) -> Source:
    if (data := whole_json(text)) is None:
        return _of_entries(name, [_entry(place, item) for place, item in json_lines(text)])
    if isinstance(data, list):
        return _of_entries(name, _listed_entries(data))
    top = _object(data, "the file")
    name, license = str(top.get("dataset_name") or name), str(top.get("license") or "")
    if "question" in map(column_of, top):
        return _of_entries(name, [entry_of("line 1", top.items())])
    key = next((key for key in ("example", "data", "questions") if key in top), None)
    if key is None:
        raise InputError("it has neither `data`, as SQuAD has, nor `example`, as SelfAware has. Add one.")
    items = _list(top, key, "the file")
    if items and "paragraphs" in _object(items[0], "item 1"):
        return _from_squad(items, name, license)
    return _of_entries(name, _listed_entries(items), license)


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
                entry = _entry(f"{place}, question {q}", asked)
                # The questions of a paragraph share one copy of it.
                entries.append(
                    Entry(entry.place, entry.question, entry.answers, entry.should_abstain, context, title)
                )
    return Source(name, license, entries, paragraphs)


def _listed_entries(items: list[Json]) -> list[Entry]:
    return [_entry(f"item {number}", item) for number, item in enumerate(items, 1)]


def json_lines(text: str) -> Iterator[tuple[str, Json]]:
    """Each line's place and value."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                item = msgspec.json.decode(line)
            except ValueError as error:
                raise InputError(f"line {number}: {error}. Give one JSON object a line.") from error
            yield f"line {number}", item


def _entry(place: str, item: Json) -> Entry:
    return entry_of(place, _object(item, place).items())


def _object(item: Json, place: str) -> Record:
    if not isinstance(item, dict):
        raise InputError(f"{place} is {item!r:.40}. Give a JSON object.")
    return {key.strip().casefold(): value for key, value in item.items()}


def _list(holder: Record, key: str, place: str) -> list[Json]:
    items = holder.get(key)
    if not isinstance(items, list):
        raise InputError(f"{place} has no list `{key}`. Add it.")
    return items


def _csv_entries(text: str) -> Iterator[Entry]:
    rows = csv_rows(
        text, lambda cells: has_needed_columns(map(column_of, cells)), "question,answer,should_abstain"
    )
    return (entry_of(place, cells) for place, cells in rows)


def csv_rows(
    text: str, is_header: Callable[[list[str]], bool], example: str
) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each row's place, and its cells with their headings. `example` is a header to suggest."""
    skipped, delimiter, header = _find_header(text, is_header, example)
    lines = islice(io.StringIO(text), skipped, None)
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"line {start} has more cells than the header. Put text that holds {delimiter!r} in quotes."
                )
            if any(cell.strip() for cell in cells) and cells != header:
                padded = cells + [""] * len(header)
                yield f"line {start}", list(zip(header, padded, strict=False))
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {start}: {error}. Close the quote, and double any quote in a cell."
        ) from error


def _find_header(
    text: str, is_header: Callable[[list[str]], bool], example: str
) -> tuple[int, str, list[str]]:
    """Its line, its delimiter and its cells."""
    for number, line in enumerate(islice(io.StringIO(text), HEADER_ROWS), 1):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                if is_header(cells):
                    return number, delimiter, cells
    raise InputError(f"it is not JSON, and its first {HEADER_ROWS} lines hold no header. Add one: {example}")
