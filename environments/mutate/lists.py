"""Other versions of a list that a record holds, for a check on its length or on its last entry."""

from collections.abc import Iterator
from itertools import count, islice

from herakit.engine.records.patches import keys_of, resolve
from herakit.engine.records.values import Json, Record, freeze, leaves
from herakit.environments.authoring.tables import Db
from herakit.environments.certification.features import moved
from herakit.environments.certification.moves import distinct
from herakit.environments.certification.other_values import SAMPLE, column
from herakit.environments.mutate.dates import MONTH, day_of

MAX_ADDED = 12


def longer(db: Db, path: str) -> Iterator[Json]:
    """The list with one entry more each time. No entry is there twice, which could pass for a slip."""
    entries = list(resolve(db, path))
    for entry in islice((one for one in _entries(db, path) if one not in entries), MAX_ADDED):
        entries.insert(0, entry)
        yield freeze(list(entries))


def at_another_stage(db: Db, path: str) -> list[Json]:
    """A history cut short, or continued as in another record that began in the same way."""
    entries = resolve(db, path)
    others = (one for one in column(db, path) if isinstance(one, list))
    continued = [one for one in others if len(one) > len(entries) and one[: len(entries)] == entries]
    shorter = [freeze(entries[:length]) for length in range(len(entries) - 1, 0, -1)]
    return distinct([*shorter[:MAX_ADDED], *continued[:MAX_ADDED]])


def _entries(db: Db, path: str) -> Iterator[Json]:
    """Those of other records, or else ever earlier repeats of a dated one."""
    table, key, field = keys_of(path)
    own = db[table][key]
    rows = (row for row in (own, *islice(db[table].values(), SAMPLE)) if isinstance(row, dict))
    holders = [row for row in rows if isinstance(row.get(field), list) and row[field]]
    if not holders:
        return
    model = holders[0][field][0]
    if not (days := [day for _, leaf in leaves(model) if (day := day_of(leaf))]):
        yield from distinct(entry for row in holders for entry in row[field])
        return
    start, span = _days_apart(holders[0], own, model), (max(days) - min(days)).days or MONTH
    yield from (_shifted(model, start - n * span) for n in islice(count(), MAX_ADDED + 1))


def _days_apart(donor: Record, own: Record, entry: Json) -> int:
    """By a date that both records have, and best by one that the entry repeats."""
    repeated = [leaf for _, leaf in leaves(entry)]
    for name in sorted(donor, key=lambda name: donor[name] not in repeated):
        if (there := day_of(donor[name])) and (here := day_of(own.get(name))):
            return (here - there).days
    return 0


def _shifted(entry: Json, days: int) -> Json:
    if isinstance(entry, dict):
        return {name: _shifted(value, days) for name, value in entry.items()}
    return moved(entry, days) if day_of(entry) else entry
