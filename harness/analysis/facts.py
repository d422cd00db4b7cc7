"""Lookup results as short lines, one a record, which a small model reads better than JSON."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from herakit.engine.records.messages import describe
from herakit.engine.records.values import Json, Record, to_text
from herakit.harness.analysis.records import entity_of
from herakit.harness.analysis.survey import Finding
from herakit.harness.analysis.words import stems, topics, words

MISSING = "NOT RECORDED"
MAX_TEXT = 12_000


class Fact(msgspec.Struct, frozen=True):
    text: str
    # The stems of what it is about. Plain text has none, and may be about anything.
    topics: frozenset[str] = frozenset()
    # For a record: what kind of thing it is, and its fields.
    kind: str = ""
    fields: Record = {}

    @property
    def id(self) -> str | int | None:
        return own if isinstance(own := self.fields.get("id"), str | int) else None

    @property
    def gaps(self) -> list[str]:
        """The fields that most records of its listing have, and this one has not."""
        return [name for name, value in self.fields.items() if value is MISSING]


def facts_of(
    findings: Sequence[Finding], ids: Collection[Json] | None = None, today: str | None = None
) -> Iterator[Fact]:
    """Given `ids`, a listing that was not asked for by an id gives only the records that hold one of them."""
    for call, result in findings:
        made, value = describe([call]), result.value
        rows = [value] if isinstance(value, dict) else value
        if result.error:
            yield Fact(f"{made} failed: {_plain(value)}", stems(call.name))
        elif not isinstance(rows, list | tuple) or not all(isinstance(row, dict) for row in rows):
            yield Fact(f"{made}: {_plain(value)}")
        elif not rows:
            yield Fact(f"{made} found none.", stems(call.name))
        else:
            counts = Counter(field for row in rows for field in row)
            usual = {field: MISSING for field, count in counts.items() if 2 * count > len(rows)}
            for row in rows:
                named = ids is None or any(one in ids for one in row.values() if isinstance(one, str | int))
                if call.arguments or rows is not value or named:
                    yield _record(call.name, usual | row, today)


def as_lines(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- {fact.text}" for fact in facts)[:MAX_TEXT]


class Label(NamedTuple):
    field: str
    kind: str

    def __str__(self) -> str:
        return f"{self.field.replace('_', ' ')} of the {self.kind}"


def values_by_label(facts: Iterable[Fact], wanted: Callable[[Json], bool]) -> dict[Label, list[Json]]:
    """The distinct values of each field that are wanted or missing."""
    found: dict[Label, list[Json]] = {}
    for fact in facts:
        for field, value in fact.fields.items():
            if entity_of(field) is None and (value is MISSING or wanted(value)):
                values = found.setdefault(Label(field, fact.kind), [])
                values += [value] * (value not in values)
    return found


def _record(lookup: str, row: Record, today: str | None) -> Fact:
    kind = " ".join(word for word in words(lookup) if topics(word))
    fields = (
        f"{name.replace('_', ' ')} = {_plain(value)}{_when(value, today)}"
        for name, value in row.items()
        if name != "id"
    )
    label = f"{kind} {_plain(row['id'])}" if "id" in row else kind
    about = stems(" ".join([kind, *(name for name in row if entity_of(name) is None)]))
    return Fact(f"{label}: {', '.join(fields)}", about, kind, row)


def _when(value: Json, today: str | None) -> str:
    """A small model cannot compare dates."""
    if today is None or not isinstance(value, str) or not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return ""
    return " (today)" if value == today else " (in the past)" if value < today else " (in the future)"


def _plain(value: Json) -> str:
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    # One line a record, so that a text cannot pass itself off as another record or as a rule.
    return " ".join(value.split()) if isinstance(value, str) else to_text(value)
