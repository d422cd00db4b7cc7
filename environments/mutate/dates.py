"""What makes a changed date believable, and a hidden one unknown."""

import calendar
import re
from collections.abc import Iterator
from datetime import date
from itertools import islice, product

from herakit.engine.records.patches import exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import Tie
from herakit.environments.certification.features import quantity
from herakit.environments.certification.other_values import SAMPLE
from herakit.environments.mutate.stated import have_a_word_in_common

# A span that is this many times the longest in its table, and a month more, looks like a slip of the pen.
TIMES_THE_LONGEST = 10
MONTH = 30
MIN_IN_ORDER = 4

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NEAR = re.compile(r"\b(today|tonight|tomorrow|yesterday|this (morning|afternoon|evening))\b", re.I)
_THIS_WEEK = re.compile(r"\b(this|next|last|coming) week(end)?\b", re.I)


def day_of(value: Json) -> date | None:
    is_a_date = isinstance(value, str) and _DAY.match(value) and quantity(value) is not None
    return date.fromisoformat(value[:10]) if is_a_date else None


def word_for(day: date, request: str, instructions: str) -> str | None:
    """A word of the request that roughly places this day, as in "the December leave" or "tomorrow's run"."""
    stated = filter(None, map(day_of, _DAY.findall(f"{instructions} {request}")))
    away = min((abs((day - other).days) for other in stated), default=MONTH)
    # "By 15 June" is a day of its own.
    month = re.compile(
        rf"(?<!\b\d )(?<!\b\d\d )(?<!\d\w\w )\b{calendar.month_name[day.month]}\b(?! \d\d?(?!\d))"
    )
    weekday = re.compile(rf"\b{calendar.day_name[day.weekday()]}\b")
    patterns = [month, *[_NEAR] * (away <= 1), *[_THIS_WEEK, weekday] * (away <= 14)]
    return next((found[0] for pattern in patterns if (found := pattern.search(request))), None)


def may_be_one_day(tie: Tie, value: Json) -> bool:
    """Two dates of unlike names that agree in a few records may be two things that happened on one day."""
    return tie.is_copy and bool(day_of(value)) and not have_a_word_in_common(tie.field, tie.terms[0].field)


def left_far_behind(truth: Db, after: Db, path: str) -> Iterator[str]:
    """The other dates of a record, which a changed one now lies much further from than in any record."""
    table, key, *fields = keys_of(path)
    if not (rows := _peers(truth, after, path)):
        return
    for other in after[table][key]:
        spans = [span for row in rows if (span := _span(row, fields[0], other)) is not None]
        now = _span(after[table][key], fields[0], other)
        if len(spans) > 1 and now is not None and now > TIMES_THE_LONGEST * max(spans) + MONTH:
            yield pointer(table, key, other)


def out_of_order(truth: Db, after: Db, path: str) -> Iterator[str]:
    """The other dates of a record that a changed one has passed, as it has in no record: an end before its start."""
    table, key, *fields = keys_of(path)
    if not (rows := _peers(truth, after, path)):
        return
    for other in after[table][key]:
        spans = [span for row in rows if (span := _days(row, fields[0], other)) is not None]
        now = _days(after[table][key], fields[0], other)
        if len(spans) >= MIN_IN_ORDER and now and all(span * now <= 0 for span in spans) and any(spans):
            yield pointer(table, key, other)


def stale_spans(truth: Db, after: Db, path: str) -> Iterator[tuple[str, str, int]]:
    """Each count of days that no longer lies between a changed date and another: that date, the count, and its due."""
    table, key, *fields = keys_of(path)
    if not (rows := _peers(truth, after, path)):
        return
    row = after[table][key]
    counts = [name for name, value in row.items() if type(value) is int]
    for other, count, sign in product((name for name in row if day_of(row[name])), counts, (1, -1)):
        known = [
            (sign * days, one[count])
            for one in rows
            if (days := _days(one, fields[0], other)) is not None and type(one.get(count)) is int
        ]
        # Some count the last day too.
        offsets = {stated - days for days, stated in known}
        if len(known) >= MIN_IN_ORDER and len(set(known)) > 1 and offsets in ({0}, {1}):
            due = sign * (_days(row, fields[0], other) or 0) + offsets.pop()
            if due != row[count]:
                yield pointer(table, key, other), pointer(table, key, count), due


def _span(row: Json, one: str, other: str) -> int | None:
    return None if (days := _days(row, one, other)) is None else abs(days)


def _days(row: Json, one: str, other: str) -> int | None:
    first, second = day_of(row.get(one)), day_of(row.get(other))
    return (first - second).days if first and second else None


def _peers(truth: Db, after: Db, path: str) -> list[Json]:
    """A sample of the records of its table. There are none unless the path is a record's own field, and now a date."""
    table, _, *fields = keys_of(path)
    if len(fields) != 1 or not exists(after, path) or not day_of(resolve(after, path)):
        return []
    return [row for row in islice(truth[table].values(), SAMPLE) if isinstance(row, dict)]
