"""What must be hidden or changed along with a value, so that nothing that stays visible gives the old one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from herakit.engine.records.patches import Op, Patch, diff, exists, keys_of, overlaps, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same
from herakit.environments.authoring.mutations import RECORDS, add, change, remove
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.dependence import Dependence, Dependences, paths_of
from herakit.environments.certification.features import (
    COUNT,
    SUM,
    Feature,
    is_empty,
    linked,
    moved,
    quantity,
    referring,
    value_of,
)
from herakit.environments.certification.other_values import other_values
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.mutate.contradictions import affected, contradictions
from herakit.environments.mutate.dates import day_of, left_far_behind, out_of_order, stale_spans
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.notes import reworded
from herakit.environments.mutate.stated import terms_of
from herakit.environments.mutate.states import divides, leaving_the_state
from herakit.environments.world.state import masked

# With more values hidden or changed than these, too little of the record is left.
MAX_FOLLOWING = 4
MAX_MENDS = 8


def is_a_key(db: Db, value: Json) -> bool:
    return isinstance(value, str) and any(value in rows_of(db, table) for table in db)


def is_a_link(db: Db, path: str) -> bool:
    return is_a_key(db, resolve(db, path)) or is_id_field(keys_of(path)[-1])


def hidden_with(dependences: Dependences, truth: Db, paths: Sequence[str]) -> list[str]:
    """The predictors of the hidden values, and theirs in turn. It is empty if there are none, or too many."""
    hidden = list(dict.fromkeys([*paths, *named_alike(truth, paths[0])]))
    while len(hidden) <= len(paths) + MAX_FOLLOWING:
        served = masked(truth, [{"op": "remove", "path": path} for path in hidden])
        found = (one for path in hidden for one in dependences.giving_away(path, served))
        if (dependence := next(found, None)) is None:
            return hidden[len(paths) :]
        sources = paths_of(dependence, dependences.readings(dependence.path, truth))
        open_to_hiding = (
            [path for path in source if path not in hidden]
            for source in sources
            if not any(keys_of(path)[-1].isdecimal() or is_a_link(truth, path) for path in source)
        )
        if not (more := next(filter(None, open_to_hiding), None)):
            break
        hidden += more
    return []


def named_alike(db: Db, path: str, state: str = "") -> list[str]:
    """The record's other fields that have a word of this one's name or `state`, as `paid_on` has of "paid"."""
    table, key, *fields = keys_of(path)
    row = db[table].get(key) if isinstance(db.get(table), dict) and len(fields) == 1 else None
    terms = {term for term in terms_of(" ".join([*fields, state])) - terms_of(table) if len(term) > 2}
    return [
        pointer(table, key, name)
        for name, value in (row.items() if isinstance(row, dict) else ())
        if name not in fields and not is_empty(value) and not is_a_link(db, pointer(table, key, name))
        if terms & terms_of(f"{name} {value if isinstance(value, str) and ' ' not in value else ''}")
    ]


def in_line(
    dependences: Dependences, worlds: Worlds, truth: Db, changes: Patch, serves: Callable[[Patch], bool]
) -> Patch:
    """The changes, with edits that bring the rest of the records in line, as far as the result still `serves`."""
    edits = (*changes, *(op for edit in changes for op in _moved_between_lists(truth, edit)))
    settled: Patch = ()
    for _ in range(MAX_MENDS):
        if (world := worlds.after(*edits)) is None:
            return changes
        after, paths = world[1].truth, [op.path.removeprefix(RECORDS) for op in edits]
        # A copy or a sum that has followed may in turn contradict something.
        changed = dict.fromkeys([*paths, *(op.path for op in islice(diff(truth, after), MAX_MENDS))])
        broken = [one for path in changed for one in contradictions(dependences, path, truth, after)]
        settled = settled if broken else edits
        mends = chain(
            ((op,) for path in changed for op in reworded(truth, after, path)),
            (mend for one in broken for mend in _mends(dependences, one, truth, after)),
            (mend for edit in edits for mend in _moved_along(truth, after, edit)),
            (mend for edit in changes for mend in _like_a_peer(truth, after, edit)),
            (
                mend
                for edit in changes
                for mend in leaving_the_state(truth, edit.path.removeprefix(RECORDS), edit.value)
            ),
        )
        fresh = (m for m in mends if not any(overlaps(op.path, edit.path) for op in m for edit in edits))
        if (mend := next((one for one in fresh if serves((*edits, *one))), None)) is None:
            break
        edits += mend
    return settled or edits


def with_owners_in_line(
    dependences: Dependences, worlds: Worlds, truth: Db, edits: Patch, serves: Callable[[Patch], bool]
) -> Patch:
    """New or lost records, with the flags and states of their owners that say whether there are any."""

    def is_contradicted(path: str, patch: Patch) -> bool:
        world = worlds.after(*patch)
        return world is None or bool(contradictions(dependences, path, truth, world[1].truth))

    world = worlds.after(*edits)
    for path in affected(truth, world[1].truth) if world else ():
        if exists(truth, path) and is_contradicted(path, edits):
            mended = ((*edits, change(path, value)) for value in other_values(truth, path, ""))
            edits = next((one for one in mended if not is_contradicted(path, one) and serves(one)), edits)
    return edits


def _moved_between_lists(truth: Db, edit: Op) -> Iterator[Op]:
    """An order that passes to another customer leaves the list of the one, and joins that of the other."""
    path = edit.path.removeprefix(RECORDS)
    key, field = keys_of(path)[1], keys_of(path)[-1]
    for table, old in linked(truth, field, resolve(truth, path)):
        for name, items in truth[table][old].items():
            own = [item for item in items if str(item) == key] if isinstance(items, list) else []
            other = pointer(table, edit.value, name)
            if own and exists(truth, other) and isinstance(resolve(truth, other), list):
                yield change(pointer(table, old, name), [item for item in items if item not in own])
                yield change(other, [*resolve(truth, other), *own])


def _mends(dependences: Dependences, dependence: Dependence, truth: Db, after: Db) -> Iterator[Patch]:
    """Edits of one predictor: as a copy, by the formula, or as in the record with the nearest value."""
    table, key, *field = keys_of(dependence.path)
    readings, wanted = dependences.readings(dependence.path, after), resolve(after, dependence.path)
    given = [value_of(readings, feature) for feature in dependence.features]
    was = resolve(truth, dependence.path) if exists(truth, dependence.path) else None
    for index, feature in enumerate(dependence.features):
        paths = readings[feature].paths if feature in readings else ()
        if feature.is_read_from_a_text:
            continue
        if not feature.is_within_the_record:
            if len(given) == len(paths) == 1 and same(given[0], was):
                yield (change(paths[0], wanted),)
            elif feature.how == COUNT and quantity(wanted) is None:
                yield from _without_later_parts(
                    truth, feature, key, _nearest(truth, table, key, field, wanted), table
                )
            if feature.how != SUM or not dependence.fit.predict:
                continue
        value = _solved(dependence, given, index, wanted) if dependence.fit.predict and paths else None
        donor = _nearest(truth, table, key, field, wanted)
        donor = donor if feature.is_within_the_record else None
        is_exact = donor is not None and same(resolve(truth, pointer(table, donor, *field)), wanted)
        if value is not None and feature.how == SUM and not is_exact:
            yield _spread(after, paths, value - given[index])
        elif value is not None and feature.how != SUM and len(paths) == 1:
            yield (change(paths[0], value),)
        elif donor is not None:
            keys = [feature.link] if feature.link else feature.field.split("/")
            yield from _as_in(truth, pointer(table, key, *keys), pointer(table, donor, *keys))


def _without_later_parts(
    truth: Db, feature: Feature, key: str, donor: str | None, table: str
) -> Iterator[Patch]:
    """An order that is no longer paid loses its payment, if one that is in the new state has none."""
    parts: dict[str | None, list[str]] = {key: [], donor: []}
    for name, other, link, owner in referring(truth, table, [key, donor]) if donor else ():
        if (name, link) == (feature.table, feature.link):
            parts[owner].append(other)
    later = parts[key][len(parts[donor]) :]
    if 0 < len(later) <= MAX_FOLLOWING and not any(referring(truth, feature.table, later)):
        yield tuple(remove(pointer(feature.table, other)) for other in later)


def _moved_along(truth: Db, after: Db, edit: Op) -> Iterator[Patch]:
    path = edit.path.removeprefix(RECORDS)
    if exists(truth, path) and (was := day_of(resolve(truth, path))) and (now := day_of(edit.value)):
        for other in (*left_far_behind(truth, after, path), *out_of_order(truth, after, path)):
            yield (change(other, moved(resolve(after, other), (now - was).days)),)
        for other, count, due in stale_spans(truth, after, path):
            yield from [(change(count, due),)] if due > 0 else ()
            yield (change(other, moved(resolve(after, other), (now - was).days)),)


def _like_a_peer(truth: Db, after: Db, edit: Op) -> Iterator[Patch]:
    """Fields of a like name, as in a record that has the new value. A few such records are too few for any test."""
    path = edit.path.removeprefix(RECORDS)
    table, key, *field = keys_of(path)
    donor = _nearest(truth, table, key, field, edit.value)
    if donor is None or not same(resolve(truth, pointer(table, donor, *field)), edit.value):
        return
    was, now = (v if isinstance(v, str) and edit.value else "" for v in (resolve(truth, path), edit.value))
    of_the_new = named_alike(truth, path, now)
    for other in dict.fromkeys([*of_the_new, *named_alike(truth, path, was)]):
        value = resolve(truth, other)
        if not is_number(value) and exists(after, other) and same(resolve(after, other), value):
            for (op,) in _as_in(truth, other, pointer(table, donor, keys_of(other)[-1])):
                # What is named after the old state is only taken away, unless it is the day that decides it.
                if (
                    op.op == "remove"
                    or is_empty(op.value)
                    or divides(truth, path, edit.value, keys_of(other)[-1])
                    or (other in of_the_new and not same(op.value, value))
                ):
                    yield (op,)


def _spread(db: Db, paths: Sequence[str], amount: float) -> Patch:
    """Equal shares of an amount for the parts of a sum, with the rest for the last."""
    values = [resolve(db, path) for path in paths]
    shared = [moved(value, amount / len(paths)) for value in values[:-1]]
    shared.append(moved(values[-1], amount - (sum(shared) - sum(values[:-1]))))
    return tuple(map(change, paths, shared))


def _as_in(truth: Db, path: str, source: str) -> Iterator[Patch]:
    """Another record's links are not taken over, since what they name would not name this record back."""
    if not exists(truth, source):
        yield from [(remove(path),)] if exists(truth, path) else ()
        return
    value = resolve(truth, source)
    if isinstance(value, str) and value.count(" ") > 2 and any(map(str.isdigit, value)):
        return  # such a text speaks of its own record
    if is_empty(value) or not (
        is_id_field(keys_of(path)[-1]) or any(is_a_key(truth, v) for _, v in leaves(value))
    ):
        yield ((change if exists(truth, path) else add)(path, value),)


def _solved(dependence: Dependence, given: Sequence[Json], index: int, wanted: Json) -> Json:
    predict = dependence.fit.predict
    assert predict is not None
    further = (*given[:index], moved(given[index], 1), *given[index + 1 :])
    here, there, goal = predict(tuple(given)), predict(further), quantity(wanted)
    if here is None or there is None or goal is None or here == there:
        return None
    value = moved(given[index], (goal - here) / (there - here))
    turns_negative = isinstance(value, int | float) and value < 0 <= given[index]
    return None if turns_negative else value


def _nearest(truth: Db, table: str, key: str, field: Sequence[str], wanted: Json) -> str | None:
    inner, goal = pointer(*field), quantity(wanted)
    values = {k: resolve(row, inner) for k, row in truth[table].items() if k != key and exists(row, inner)}
    if goal is None:
        return next((other for other, value in values.items() if value == wanted), None)
    distances = {
        k: abs(amount - goal) for k, value in values.items() if (amount := quantity(value)) is not None
    }
    return min(distances, key=distances.__getitem__, default=None)
