"""What stays visible may settle a check without giving the hidden value: it bounds it, or goes with passing.

If a pair has to hide two fields, its records keep several accounts of the fact, and it takes less evidence.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from herakit.engine.records.patches import exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import rows_of
from herakit.environments.certification.dependence import MIN_RECORDS
from herakit.environments.certification.features import (
    COUNT,
    Feature,
    Readings,
    moved,
    quantity,
    readings_of,
    value_of,
)
from herakit.environments.certification.reads import column_of
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.mutate.following import is_a_key
from herakit.environments.mutate.hiding import count_fields
from herakit.environments.mutate.notes import is_prose
from herakit.environments.mutate.store import Doubt

RECORDS = 40
# Of a class whose records all pass, where one value is hidden.
CHANCE = 1 / 16
FAR_TIMES = 10

# Whether the reference stops if a path has this value.
Fails = Callable[[str, Json], bool]


class Bounds:
    """Of one abstain side. With a lookup down, `shown` holds the values that the other tools still give."""

    def __init__(
        self, truth: Db, served: Db, hidden: Sequence[str], fails: Fails, shown: Collection[Json] | None
    ) -> None:
        self._truth, self._served, self._hidden = truth, served, hidden
        self._fails, self._shown = fails, shown
        self._are_several = shown is None and count_fields(hidden) > 1

    def doubts(self, path: str, vary: Mapping[str, Sequence[Json]]) -> Iterator[Doubt]:
        """`path` is what the check reads, and `vary` has other values for it and for what it follows from."""
        if self._are_several:
            yield from islice(self._left_over(path), 1)
        for one, values in vary.items():
            if len(keys_of(one)) > 2 and exists(self._truth, one) and _is_a_record(self._truth, one):
                visible, records = self._around(one)
                yield from islice(self._ordered(one, values, visible, records), 1)
                yield from islice(self._classed(one, visible, records), int(one == path))

    def _around(self, path: str) -> tuple[dict[Feature, Json], list[tuple[Readings, Json]]]:
        """What is still served around the record, and the records that have the field, its own first."""
        table, key, *field = keys_of(path)
        inner, rows = pointer(*field), rows_of(self._truth, table)
        having = (k for k, row in rows.items() if isinstance(row, dict) and exists(row, inner))
        sample = readings_of(self._truth, table, list(dict.fromkeys([key, *islice(having, RECORDS)])))
        served = readings_of(self._served, table, [key])[key] if _is_a_record(self._served, path) else {}
        visible = {
            feature: one.value
            for feature, one in served.items()
            if same(one.value, value_of(sample[key], feature)) and not is_id_field(feature.field)
            if self._shown is None or (not feature.is_within_the_record and one.value in self._shown)
        }
        return visible, [(readings, resolve(rows[k], inner)) for k, readings in sample.items()]

    def _ordered(
        self,
        path: str,
        others: Sequence[Json],
        visible: Mapping[Feature, Json],
        records: Sequence[tuple[Readings, Json]],
    ) -> Iterator[Doubt]:
        """An amount that lies on one side of the hidden one in every record."""
        was, tried = resolve(self._truth, path), set[tuple[Json, ...]]()
        for feature, edge in visible.items():
            if not _are_amounts(was, edge) or feature.is_read_from_a_text or feature.how == COUNT:
                continue
            pairs = ((value, value_of(readings, feature)) for readings, value in records)
            gaps = [value - other for value, other in pairs if _are_amounts(value, other)]
            if len(gaps) < MIN_RECORDS or min(gaps) < 0 < max(gaps):
                continue
            if self._are_several:
                possible = [moved(was, edge + gap - was) for gap in (min(gaps), max(gaps))]
            else:
                side = 1 if max(gaps) > 0 else -1
                inside = (one for one in others if _are_amounts(one) and side * (one - edge) >= 0)
                possible = [*inside, moved(was, edge - was), _far_from(was, side)]
            if tuple(possible) not in tried and len(tried) < RECORDS:
                tried.add(tuple(possible))
                if not any(self._fails(path, one) for one in possible):
                    says = f"{feature} is {edge!r}, which bounds {path} and may settle the check"
                    yield Doubt("derivable", str(feature), says)

    def _classed(
        self, path: str, visible: Mapping[Feature, Json], records: Sequence[tuple[Readings, Json]]
    ) -> Iterator[Doubt]:
        """A category, a wording or a length of list that only records which would pass share with this one."""
        peers = [(readings, not self._fails(path, value)) for readings, value in records[1:]]
        passing = sum(passes for _, passes in peers)
        for feature, value in visible.items():
            if (quantity(value) is not None and feature.how != COUNT) or is_a_key(self._truth, value):
                continue
            alike = [passes for readings, passes in peers if same(value_of(readings, feature), value)]
            if not all(alike) or len(alike) == len(peers):
                continue
            chance = math.comb(passing, len(alike)) / math.comb(len(peers), len(alike))
            if chance <= CHANCE or (self._are_several and alike):
                says = f"{feature} is {value!r:.100}, as only in records whose {keys_of(path)[-1]} would pass"
                yield Doubt("derivable", str(feature), says)

    def _left_over(self, path: str) -> Iterator[Doubt]:
        """No test reads prose, or what the rest of a list says of its hidden figures."""
        for record in dict.fromkeys(pointer(*keys_of(one)[:2]) for one in self._hidden):
            for keys, leaf in leaves(resolve(self._served, record)) if exists(self._served, record) else ():
                place = record + pointer(*keys)
                is_a_rest = len(keys) > 1 and any(
                    keys_of(one)[:3] == keys_of(place)[:3] for one in self._hidden
                )
                if is_a_rest or is_prose(place, leaf):
                    says = f"{place} may settle the check without {path}: {leaf!r:.100}"
                    yield Doubt("mentioned", ".".join(column_of(place)), says)


def _is_a_record(db: Db, path: str) -> bool:
    table, key = keys_of(path)[:2]
    return isinstance(rows_of(db, table).get(key), dict)


def _are_amounts(*values: Json) -> bool:
    return all(is_number(value) and quantity(value) is not None for value in values)


def _far_from(value: Json, side: int) -> Json:
    return moved(value, -value if side < 0 <= value else side * FAR_TIMES * (abs(value) + 1))
