"""Which predictors contradict a changed value in a way that an agent would notice.

A hidden value may be worked out from anything that predicts it. A changed one is in plain view, so only another
account of the same fact could lead an agent to trust the old value. Two tables that rise together are no such thing.
"""

import math
import re
from itertools import islice

from herakit.engine.records.patches import diff, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, same
from herakit.environments.authoring.tables import Db
from herakit.environments.certification.dependence import Dependence, Dependences
from herakit.environments.certification.features import (
    COUNT,
    PRESENCE,
    SUM,
    Feature,
    is_empty,
    linked,
    moved,
    quantity,
    value_of,
)
from herakit.environments.certification.fits import SHARED_WORDS
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.mutate.dates import day_of
from herakit.environments.mutate.stated import have_a_word_in_common

MAX_FIELDS = 12
# In days: a minute, an hour, a day, a week, a month and a year.
_UNITS_OF_TIME = (1 / 1440, 1 / 24, 1, 7, 30.4, 365.25)
_WHO = re.compile(r"(_b|[a-z]B)y$")
_NAME = re.compile(r"name|model|title", re.I)


def affected(truth: Db, after: Db) -> list[str]:
    """The changed values, and the fields of what a new or a lost record belongs to."""
    paths = []
    for op in diff(truth, after):
        if len(keys_of(op.path)) > 2:
            paths.append(op.path)
            continue
        row = resolve(truth if op.op == "remove" else after, op.path)
        for field, value in row.items() if isinstance(row, dict) else ():
            for table, key in linked(truth, field, value):
                paths += (pointer(table, key, name) for name in islice(truth[table][key], MAX_FIELDS))
    return list(dict.fromkeys(paths))[: 2 * MAX_FIELDS]


def contradictions(dependences: Dependences, path: str, truth: Db, after: Db) -> list[Dependence]:
    was = resolve(truth, path) if exists(truth, path) else None
    return [
        one
        for one in dependences.contradicting(path, after)
        if _is_one_fact(one, was, [value_of(dependences.readings(path, truth), f) for f in one.features])
        # An emptied text says nothing.
        and not any(value_of(dependences.readings(path, after), f) == "" for f in one.features)
        and not _has_a_copy_that_followed(dependences, one, truth, after)
        and not _only_says_when(dependences, one, after)
    ]


def _only_says_when(dependences: Dependences, dependence: Dependence, after: Db) -> bool:
    """The day of a signature says that somebody signed, and not who."""
    path = dependence.path
    if not (_WHO.search(path) and dependence.features and exists(after, path) and resolve(after, path)):
        return False
    return all(day_of(value_of(dependences.readings(path, after), f)) for f in dependence.features)


def _has_a_copy_that_followed(dependences: Dependences, dependence: Dependence, truth: Db, after: Db) -> bool:
    """An exact account of the new value outweighs a formula that uses it, or whose terms have all moved too."""
    path, features = dependence.path, dependence.features
    if len(features) < 2 or not exists(truth, path) or not is_number(was := resolve(truth, path)):
        return False
    old, new, now = dependences.readings(path, truth), dependences.readings(path, after), resolve(after, path)
    have_moved = not any(same(value_of(old, feature), value_of(new, feature)) for feature in features)
    return not same(was, now) and any(
        same(value_of(old, feature), was) and same(one.value, now)
        for feature, one in new.items()
        if (have_moved or feature in features) and one.paths != (path,)
    )


def speaks_for_the_old_value(dependences: Dependences, dependence: Dependence, after: Db) -> bool:
    """A date of delivery contradicts "pending". The lack of one only fails to confirm "delivered"."""
    readings = dependences.readings(dependence.path, after)
    if is_empty(resolve(after, dependence.path)):
        # Much goes with having a signature, and only `signed_on` or "signed" says that there is one.
        said = (
            f"{f.field} {value_of(readings, f) if f.how != PRESENCE else ''}" for f in dependence.features
        )
        return any(have_a_word_in_common(keys_of(dependence.path)[-1], text) for text in said)
    lacking = (f not in readings or (f.how == COUNT and not readings[f].value) for f in dependence.features)
    return dependence.fit.predict is not None or not all(lacking)


def _is_one_fact(dependence: Dependence, was: Json, given: list[Json]) -> bool:
    features, is_a_formula = dependence.features, dependence.fit.predict is not None
    if any(feature.is_read_from_a_text for feature in features):
        # A price that rises with the size in a model's name is a fact of its own.
        restates = is_a_formula and (
            not _NAME.search(features[0].field) or _is_worked_out(dependence, was, given)
        )
        return len(features) == 1 and (same(given[0], was) or (restates and not features[0].link))
    if any(is_id_field(feature.field) and feature.how != PRESENCE for feature in features):
        return False
    if quantity(was) is None and all(day_of(value) for value in given):
        # Older records are further along, but only a date that is named after a state is an account of it.
        name = f"{keys_of(dependence.path)[-1]} {was}"
        return any(have_a_word_in_common(name, feature.field) for feature in features)
    if None not in map(quantity, (was, *given)) and not _is_worked_out(dependence, was, given):
        return False
    if is_number(was) and not is_a_formula and any(map(day_of, given)):
        return False
    if all(feature.is_within_the_record for feature in features):
        return True
    if len(features) > 1:
        # The record's own figure with a rate of what it links to, or with the sum of its parts.
        others = [(f, value) for f, value in zip(features, given, strict=True) if not f.is_within_the_record]
        own = [value for f, value in zip(features, given, strict=True) if f.is_within_the_record]
        is_alike = any(is_number(value) == is_number(was) for value in own)
        return (
            is_a_formula and is_alike and all(is_number(v) and (not f.how or _adds_up(f)) for f, v in others)
        )
    (feature,) = features
    if isinstance(was, str) and quantity(was) is not None and not feature.how:
        # Two things often happen on one day.
        return same(given[0], was) and have_a_word_in_common(keys_of(dependence.path)[-1], feature.field)
    if same(given[0], was) or dependence.fit.how == SHARED_WORDS:
        return not isinstance(was, bool) or bool(feature.how)
    if quantity(was) is not None:
        return is_a_formula and _adds_up(feature) and _is_proportional(dependence, given[0], was)
    # A state that goes with the record's history, or with its having any.
    return feature.how == COUNT or (feature.how == "the last" and quantity(given[0]) is None)


def _is_worked_out(dependence: Dependence, was: Json, given: list[Json]) -> bool:
    """Whether one figure restates others. A price that only goes with a cost or a stock is a fact of its own."""
    predict, amount = dependence.fit.predict, quantity(was)
    if len(given) == 1 and same(given[0], was):
        return True
    if predict is None or amount is None or (due := predict(tuple(given))) is None:
        return False
    if abs(due - amount) > max(1, 0.01 * abs(amount) if is_number(was) else 0):
        return False
    # Dates give a number only as a span, and a number gives a date only as one.
    is_a_day = [day_of(value) is not None for value in given]
    steps = ((*given[:n], moved(value, 1), *given[n + 1 :]) for n, value in enumerate(given))
    slopes = [(predict(step) or due) - due for step in steps]
    if is_number(was) and len(given) == 1 and is_number(given[0]):
        is_named_alike = have_a_word_in_common(keys_of(dependence.path)[-1], dependence.features[0].field)
        is_a_multiple = abs(predict((0,)) or 0) <= max(0.5, 0.03 * abs(was))
        return is_named_alike or is_a_multiple or math.isclose(abs(slopes[0]), 1, rel_tol=0.01)
    if day_of(was):
        return any(is_a_day) or any(_is_a_unit_of_time(slope) for slope in slopes)
    by_day = [slope for slope, dated in zip(slopes, is_a_day, strict=True) if dated]
    net = sum(by_day)
    return not net or abs(net) < 0.01 * abs(by_day[0]) or _is_a_unit_of_time(1 / net)


def _is_a_unit_of_time(days: float) -> bool:
    return any(math.isclose(abs(days), unit, rel_tol=0.05) for unit in _UNITS_OF_TIME)


def _adds_up(feature: Feature) -> bool:
    return feature.how.endswith((SUM, COUNT))


def _is_proportional(dependence: Dependence, given: Json, was: Json) -> bool:
    """A sum with tax is another account of that sum, and one that is a constant away from it seldom is."""
    at_zero = dependence.fit.predict((0,)) if dependence.fit.predict else None
    return is_number(was) and at_zero is not None and (abs(at_zero) <= 0.01 * abs(was) or not given)
