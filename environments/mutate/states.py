"""What goes with a state in every record that has it, where there are too few records for any test."""

from collections.abc import Iterator
from itertools import islice

from herakit.engine.records.patches import Patch, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, Record
from herakit.environments.authoring.mutations import change, remove
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.features import referring
from herakit.environments.mutate.dates import day_of
from herakit.environments.mutate.stated import have_a_word_in_common

# Of the records in each state, and of the parts that go with one.
MAX_COMPARED = 60
MAX_PARTS = 4

Rows = dict[str, Record]


def leaving_the_state(truth: Db, path: str, now: Json) -> Iterator[Patch]:
    """Edits that take away what only the old state has: a grade, a flag, or a sum paid with its payments."""
    old, new = _in_each_state(truth, path, now)
    record = pointer(*keys_of(path)[:2])
    edits = [change(record + pointer(name), value) for name, value in _marks(truth, path, old, new).items()]
    if parts := tuple(map(remove, _parts(truth, path, new))):
        yield from ((edit, *parts) for edit in edits)
        yield parts
    yield from ((edit,) for edit in edits)


def left_of_the_old_state(truth: Db, after: Db, path: str) -> Iterator[str]:
    """The fields that are named after the old state, and still are as only records in that state have them."""
    if exists(after, path):
        old, new = _in_each_state(truth, path, resolve(after, path))
        for name in _marks(truth, path, old, new):
            other = pointer(*keys_of(path)[:2], name)
            if _is_named_after(truth, path, name) and exists(after, other) and resolve(after, other):
                yield other


def divides(truth: Db, path: str, now: Json, dated: str) -> bool:
    """Whether a date parts the records in the old state from those in the new, as `ends` does "ended" ones."""
    old, new = (
        [day for row in rows.values() if (day := day_of(row.get(dated)))]
        for rows in _in_each_state(truth, path, now)
    )
    return bool(old and new) and (max(old) < min(new) or max(new) < min(old))


def _in_each_state(truth: Db, path: str, now: Json) -> tuple[Rows, Rows]:
    """The records that have the old value of `path`, and those that have the new one, if it is a state."""
    (table, _, *field), was = keys_of(path), resolve(truth, path)
    if len(field) != 1 or not isinstance(was, str | bool) or any(map(str.isdigit, str(was))):
        return {}, {}

    def having(value: Json) -> Rows:
        rows = ((key, row) for key, row in rows_of(truth, table).items() if isinstance(row, dict))
        return dict(islice(((key, row) for key, row in rows if row.get(field[0]) == value), MAX_COMPARED))

    return having(was), having(now)


def _marks(truth: Db, path: str, old: Rows, new: Rows) -> Record:
    """The fields that all of `old` have and none of `new`, each with the way in which `new` lacks it."""
    table, key, *field = keys_of(path)
    return {
        name: next(iter(new.values())).get(name)
        for name, value in (truth[table][key].items() if old and new else ())
        if value and [name] != field and all(row.get(name) for row in old.values())
        if not any(row.get(name) for row in new.values())
        # In a few records, a flag or a sum often goes with a state by chance.
        if _is_named_after(truth, path, name) or (len(old) > 1 and (len(new) > 1 or isinstance(value, str)))
    }


def _parts(truth: Db, path: str, new: Rows) -> list[str]:
    """The record's parts in a table that is named after its state, if no record in the new state has any."""
    table, key = keys_of(path)[:2]
    named = {name for name in truth if name != table and _is_named_after(truth, path, name)}
    found = list(referring(truth, table, [key, *new])) if new and named else []
    named -= {name for name, _, _, owner in found if owner in new}
    own = [(name, other) for name, other, _, _ in found if name in named]
    is_free = len(own) <= MAX_PARTS and not any(any(referring(truth, name, [other])) for name, other in own)
    return [pointer(name, other) for name, other in own] if is_free else []


def _is_named_after(truth: Db, path: str, name: str) -> bool:
    was = resolve(truth, path)
    return bool(was) and have_a_word_in_common(name, was if isinstance(was, str) else keys_of(path)[-1])
