"""New records that may block a task. Each is a copy of an existing one, pointed at what the task is about."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from herakit.engine.records.patches import Patch, pointer
from herakit.engine.records.values import Json, Record, leaves, to_text
from herakit.environments.authoring.mutations import add
from herakit.environments.authoring.solver import citations
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.features import linked, quantity
from herakit.environments.certification.reads import records_in, traced
from herakit.environments.world.pairs import Instance, Solution

MAX_MODELS = 6
MAX_TARGETS = 3
MAX_SHOWN = 50
SAMPLE = 200
# One record makes a hold, and it takes several to reach a limit on open loans.
COUNTS = (1, 3, 10)


def copies_of(rows: Mapping[str, Record], key: str, changes: Record, count: int) -> dict[str, Record]:
    """Copies of a record under the next free keys. There are none unless its key ends in a number."""
    if not (numbered := re.fullmatch(r"(.*?)(\d{1,18})", key)):
        return {}
    taken = (other.removeprefix(numbered[1]) for other in rows)
    last = max(int(number) for number in taken if number.isdecimal() and len(number) < 19)
    keys = (f"{numbered[1]}{last + step:0{len(numbered[2])}}" for step in range(1, count + 1))
    own = [field for field, value in rows[key].items() if str(value) == key][:1]
    return {new: {**rows[key], **changes, **{f: type(rows[key][f])(new) for f in own}} for new in keys}


def additions(instance: Instance, solution: Solution) -> Iterator[Patch]:
    """Only a check that cites a list can notice a new record."""
    cited = (item for check in traced(instance)[0].checks for item, _ in citations(check.cited))
    lists = any(isinstance(item, list | dict) for item in cited)
    db = instance.view.records
    given = [call.arguments for call in solution.calls]
    shown = [
        record
        for seen in solution.observations
        for record in islice(records_in(seen.result.value), MAX_SHOWN)
    ]
    for count in COUNTS if lists else ():
        for table in db:
            for key in _models(rows_of(db, table)):
                for changes in _redirections(db, db[table][key], key, given, shown):
                    if made := copies_of(db[table], key, changes, count):
                        yield tuple(add(pointer(table, new), row) for new, row in made.items())


def _models(rows: Mapping[str, Json]) -> list[str]:
    """Records that between them have each state and flag, since a lifted hold blocks nothing."""
    sample = {key: row for key, row in islice(rows.items(), SAMPLE) if isinstance(row, dict)}
    kinds: dict[tuple[tuple[str, Json], ...], str] = {}
    for key, row in sample.items():
        kinds.setdefault(tuple((field, value) for field, value in row.items() if _is_a_state(value)), key)
    chosen, met = list[str](), set[tuple[str, Json]]()
    while kinds and len(chosen) < MAX_MODELS:
        states = max(kinds, key=lambda states: len(set(states) - met)) if chosen else next(iter(kinds))
        chosen.append(kinds.pop(states))
        met.update(states)
    return chosen


def _is_a_state(value: Json) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"[^\W\d]{2,}(-[^\W\d]+)*", value))
    return value is None or isinstance(value, bool)


def _redirections(
    db: Db, row: Record, key: str, given: list[Record], shown: list[Record]
) -> Iterator[Record]:
    """One link at a time, and then with the task's own dates and other links too, as a clash needs."""
    met = [leaf for _, leaf in leaves([given, shown]) if type(leaf) in (str, int)]
    targets: dict[str, list[Json]] = {}
    for field, value in row.items():
        for table, _ in linked(db, field, value) if str(value) != key else ():
            found = (one for one in dict.fromkeys(met) if type(one) is type(value) and str(one) in db[table])
            targets[field] = list(islice(found, MAX_TARGETS))
    days = {
        field: value
        for record in reversed([*given, *shown])
        for field, value in record.items()
        if field in row and isinstance(value, str) and quantity(value) is not None
    }
    single = [{field: value} for field, values in targets.items() for value in values]
    together = {field: values[0] for field, values in targets.items() if values}
    tries = [*single, *({**one, **days} for one in single), *([{**together, **days}] if together else [])]
    yield from {to_text(changes): changes for changes in tries}.values()
