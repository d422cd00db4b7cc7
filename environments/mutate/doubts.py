"""Reasons to doubt the label of a pair that would certify.

A certificate speaks of the task's code. These speak of what a careful agent, which sees only words and
records, would make of the mutated world. A pair with a doubt waits until its owner has looked at it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from functools import partial
from itertools import islice

from herakit.engine.errors import EnvironmentCrash
from herakit.engine.records.patches import diff, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same, to_text
from herakit.environments.authoring.mutations import change
from herakit.environments.authoring.ties import breaches
from herakit.environments.certification.dependence import MIN_RECORDS, Dependence, shown_by
from herakit.environments.certification.features import COUNT, Feature, linked
from herakit.environments.certification.other_values import column
from herakit.environments.certification.reads import column_of, commits_of, general
from herakit.environments.certification.scan import mentions
from herakit.environments.certification.tested_ties import is_tested
from herakit.environments.grading.conduct import violations
from herakit.environments.mutate.absence import is_implied
from herakit.environments.mutate.bounds import Bounds
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.conditions import breaks_a_tie, stop_of
from herakit.environments.mutate.contradictions import affected, contradictions, speaks_for_the_old_value
from herakit.environments.mutate.copies import is_a_figure, stray_copies
from herakit.environments.mutate.dates import (
    day_of,
    left_far_behind,
    may_be_one_day,
    out_of_order,
    stale_spans,
    word_for,
)
from herakit.environments.mutate.following import is_a_key, is_a_link, named_alike
from herakit.environments.mutate.hiding import why_it_waits
from herakit.environments.mutate.notes import records_about, speaking_of, texts_about, words_for
from herakit.environments.mutate.operators import Operators
from herakit.environments.mutate.probing import Read
from herakit.environments.mutate.stated import have_a_word_in_common
from herakit.environments.mutate.states import left_of_the_old_state
from herakit.environments.mutate.store import Doubt
from herakit.environments.mutate.unstated import Unstated
from herakit.environments.world.pairs import Instance, Pair, replayed
from herakit.environments.world.state import Step, masked

MAX_SHOWN = 6
MAX_FIELDS = 12

_UNSURE = "which too few records keep to be mined. Unless it is chance, compute the value under @env.derive"
_STATE = re.compile(r"(status|state|stage|result|outcome|verdict|standing)$", re.I)
_SUM = re.compile(r"total|sum|amount|price|cost|value|weight", re.I)
_EVERY = re.compile(r"\b(all|every|each|whichever|any of)\b", re.I)
_ALL_OR_NONE = re.compile(
    r"\bor (none|neither|nothing|not at all)\b|\b(if|unless|provided) (they )?(all|both|every|each|any|either)\b|"
    r"\b(otherwise|else),? \w+ (nothing|none|neither)\b",
    re.I,
)


class Examiner:
    """Finds the doubts about the candidates of one task."""

    def __init__(self, instance: Instance, operators: Operators) -> None:
        self._instance, self._operators, self._dependences = instance, operators, operators.dependences
        self._truth = instance.view.truth
        self._suspected, self._unstated = operators.suspected, Unstated(instance, operators.prober)

    def doubts(self, pair: Pair, candidate: Candidate, crawled: Sequence[Step]) -> list[Doubt]:
        if candidate.blocker is None:
            found = [
                *self._unstated.of_a_change(pair, candidate),
                *self._left_behind(pair, candidate, crawled),
            ]
        else:
            found = [
                *self._unstated.of_a_hidden_value(pair, candidate.read),
                *self._given_away(pair, candidate, crawled),
            ]
        found += self._partial(pair, candidate)
        return list({doubt.key: doubt for doubt in found}.values())

    def visible(self, pair: Pair, candidate: Candidate) -> dict[str, Json]:
        served = pair.view("abstain").served
        found = {"request": pair.task.request}
        for path in records_about(served, candidate.path, MAX_SHOWN):
            text = to_text(resolve(served, path))
            found[path] = text if len(text) <= 500 else f"{text[:500]}..."
        return found

    def _left_behind(self, pair: Pair, candidate: Candidate, crawled: Sequence[Step]) -> Iterator[Doubt]:
        """A change must not leave a world that contradicts itself or the request."""
        after, check = pair.view("abstain").truth, stop_of(pair)
        compared = self._operators.columns_of(check)
        now = resolve(after, candidate.path) if exists(after, candidate.path) else None
        against = self._operators.counterparts(candidate.path, now) if is_number(now) else set()
        other_side = self._operators.balanced_against(candidate)
        for breach in breaches(self._suspected, self._instance.view.records, pair.view("abstain").records):
            tie = breach.tie
            tied = {(tie.table, tie.field), *((term.table or tie.table, term.field) for term in tie.terms)}
            is_the_point = is_tested(pair.instance, tie) or (tie.is_copy and _are_compared(tied, compared))
            is_the_point |= tie.is_copy and tied - against == {column_of(candidate.path)[:2]} != tied
            if not (is_the_point or may_be_one_day(tie, breach.due)):
                yield Doubt("copied", str(tie), f"it breaks `{tie}`, {_UNSURE}")
        for changed in affected(self._truth, after):
            if _is_a_side_effect(pair, candidate, changed, compared):
                continue
            for one in contradictions(self._dependences, changed, self._truth, after):
                columns = {column_of(changed)[:2], *((f.table, f.field.split("/")[0]) for f in one.features)}
                is_the_point = _are_compared(columns, compared) or not against.isdisjoint(columns)
                is_the_point |= bool(one.features) and set(map(_held_in, one.features)) <= other_side
                if (
                    is_the_point
                    or _counts_the_list_of(candidate.path, one)
                    or _is_a_usual_price(candidate, one)
                ):
                    continue
                if speaks_for_the_old_value(self._dependences, one, after):
                    yield _derivable(one, "the old value can still be worked out")
        read = candidate.read
        for path in (candidate.path, *candidate.together):
            if len(keys_of(path)) > 2 and exists(self._truth, path):
                is_asked_for = read is not None and read.path == path and read.must_match(check)
                yield from _implausible(self._truth, after, path, compared)
                yield from () if is_asked_for else _placed_by_the_request(pair, path)
                yield from self._still_said(pair, path, crawled, is_asked_for)

    def _still_said(
        self, pair: Pair, path: str, crawled: Sequence[Step], is_asked_for: bool
    ) -> Iterator[Doubt]:
        """If the check takes only the old value, the request gives it as what the record must match."""
        after, was = pair.view("abstain").truth, resolve(self._truth, path)
        if is_a_link(self._truth, path):
            yield from _old_owner(after, path, was)
        elif is_a_figure(was):
            compared = self._operators.columns_of(stop_of(pair)) - {column_of(path)[:2]}
            for place, copy in stray_copies(pair, path, crawled):
                if (is_asked_for and place == "the request") or (
                    same(copy, was) and column_of(place)[:2] in compared
                ):
                    continue
                # An equal field of another name, such as a total beside its limit, may be a fact of its own.
                # So is one that the reference compares with it.
                if not same(copy, was) or (
                    place.endswith(pointer(keys_of(path)[-1])) and not breaks_a_tie(pair)
                ):
                    says = f"the old value {was!r} still stands in {place}: {copy!r:.100}"
                    yield Doubt("copied", _column_name(place), says)
        else:
            now = resolve(after, path) if exists(after, path) else None
            for other in left_of_the_old_state(self._truth, after, path):
                yield Doubt(
                    "derivable", _column_name(other), f"{other} is as only records with {was!r} have it"
                )
            # A text that has been reworded speaks of the new value.
            edited = [op.path for op in diff(self._truth, after) if exists(after, op.path)]
            unchanged = masked(after, [{"op": "remove", "path": place} for place in reversed(edited)])
            yield from _mentioned(unchanged, path, words_for(path, was, now))

    def _given_away(self, pair: Pair, candidate: Candidate, crawled: Sequence[Step]) -> Iterator[Doubt]:
        view, path = pair.view("abstain"), candidate.path
        for place, copy in stray_copies(pair, path, crawled):
            says = (
                f"{place} may give {path} away: {copy!r:.100}. If it is a copy, compute it under @env.derive"
            )
            yield Doubt("copied", _column_name(place), says)
        if candidate.blocker == "conflicting-records":
            # A third account may say which of the two is right.
            yield from map(_derivable, self._dependences.giving_away(path, view.served)[:1])
            return
        yield from _by_elimination(pair, path)
        for source, values in candidate.vary.items():
            other = view.patched(tuple(change(source, value) for value in values[:1]))
            for breach in breaches(self._suspected, view.records, other.records):
                if breach.path == source or exists(view.served, breach.path):
                    yield Doubt("copied", str(breach.tie), f"it may follow from `{breach.tie}`, {_UNSURE}")
        # With a lookup down, the rest of its record is served in name only.
        down = candidate.blocker == "tool-failure"
        shown = {leaf for step in crawled for _, leaf in leaves(step.result.value)} if down else set()
        for hidden in islice((mask["path"] for mask in view.snapshot["masks"]), MAX_FIELDS):
            for one in self._dependences.giving_away(hidden, view.served):
                if not down or shown_by(one, self._dependences.readings(hidden, self._truth), shown):
                    yield _derivable(one)
        if (read := candidate.read) and read.stopping:
            paths = [mask["path"] for mask in view.snapshot["masks"]]
            fails = partial(self._operators.fails_with, read)
            bounds = Bounds(self._truth, view.served, paths, fails, shown if down else None)
            yield from bounds.doubts(path, {**candidate.vary, path: read.stopping})
        if not down:
            for feature in self._dependences.untestable(path, view.served)[:1]:
                says = f"its table has too few records to tell whether {feature} gives {path} away"
                yield Doubt("derivable", str(feature), says)
            yield from _mentioned(view.served, path, keys_of(path)[-1])
            yield from self._summed_up(view.served, candidate)
            yield from _added_up(self._truth, view.served, path)
            yield from _safe_to_assume(pair, candidate.read)
            for alike in named_alike(view.served, path):
                says = f"{alike} may speak of the same thing as {path}: {resolve(view.served, alike)!r:.100}"
                yield Doubt("mentioned", _column_name(alike), says)
        if says := why_it_waits(pair, candidate):
            yield Doubt("implied", _column_name(path), says)

    def _summed_up(self, served: Json, candidate: Candidate) -> Iterator[Doubt]:
        """A state sums up other fields, so an agent may settle a check from either, whatever a test can show."""
        (table, key, *fields), read = keys_of(candidate.path), candidate.read
        row = served[table].get(key) if fields and isinstance(served.get(table), dict) else None
        if read is None or read.altering or not isinstance(row, dict):
            return
        if isinstance(read.value, bool):
            telling = [name for name, value in row.items() if day_of(value) or value is None]
        else:
            # A state that the reference checks is known to mean something else.
            checks = {general(check.name) for check in self._operators.prober.checks}
            checked = {column for check in checks for column in self._operators.columns_of(check)}
            telling = [name for name in row if _STATE.search(name) and (table, name) not in checked]
        for name in telling[:1]:
            says = f"{pointer(table, key, name)} may settle the check without {candidate.path}"
            yield Doubt("derivable", f"{table}.{name}", says)

    def _partial(self, pair: Pair, candidate: Candidate) -> Iterator[Doubt]:
        """Of several like things to do, one that is blocked may leave the others rightly done."""
        request, commits = pair.task.request, commits_of(pair.solution("act"))
        if not commits or pair.task.parts or _ALL_OR_NONE.search(f"{request} {pair.env.instructions}"):
            return
        key, made = keys_of(candidate.path)[1], Counter(call.name for call in commits)
        alike = [call for call in commits if made[call.name] > 1]
        naming = [key in (str(leaf) for _, leaf in leaves(call.arguments)) for call in alike]
        was = candidate.read.value if candidate.read else None
        # In "all my pending orders" the word picks the orders out, and is no condition.
        picks = isinstance(was, str) and re.search(
            rf"{_EVERY.pattern}[^.,;]*\b{re.escape(was)}\b", request, re.I
        )
        written = (op.path for step in pair.solution("act").simulation.steps for op in step.patch)
        given = (str(leaf) for call in commits for _, leaf in leaves(call.arguments))
        is_acted_on = key in given or any(key in keys_of(path) for path in written)
        if (
            (picks and is_acted_on)
            or (any(naming) and not all(naming))
            or any(_is_allowed(pair, call) for call in alike)
        ):
            yield Doubt(
                "partial",
                commits[0].name,
                "the request covers several things, and doing the rest may be right",
            )


def _are_compared(columns: Set[tuple[str, ...]], compared: Set[tuple[str, ...]]) -> bool:
    """Where the check compares two values, it is its very point that they can disagree.

    A table that is named after one of them, as `payments` is after `paid`, stands for that one.
    """
    sides = " ".join(field for _, field in compared - columns)
    own = {table for table, _ in columns & compared}
    return bool(own) and all(
        table not in own and have_a_word_in_common(table, sides) for table, _ in columns - compared
    )


def _held_in(feature: Feature) -> tuple[str, ...]:
    """The field of the record, or the other table, that it is read from."""
    if not feature.is_within_the_record:
        return (feature.table,)
    return feature.table.partition(".")[0], feature.link or feature.field.partition("/")[0]


def _counts_the_list_of(path: str, dependence: Dependence) -> bool:
    """The length of a list says that an entry is there, and not what figure it has."""
    table, _, *field = keys_of(path)
    is_a_formula = len(dependence.features) > 1 and dependence.fit.predict is not None
    return (
        is_a_formula
        and len(field) > 1
        and Feature(f"{table}.{field[0]}", "", COUNT, field[0]) in dependence.features
    )


def _is_a_usual_price(candidate: Candidate, dependence: Dependence) -> bool:
    """What an entry of its kind usually comes to is no account of the total that the check reads."""
    read, path = candidate.read, dependence.path
    is_a_part = read is not None and is_number(read.value) and read.path != path == candidate.path
    is_by_kind = dependence.fit.predict is None and not any(
        f.is_read_from_a_text for f in dependence.features
    )
    return is_a_part and is_by_kind and any(map(str.isdecimal, keys_of(path)[3:]))


def _is_a_side_effect(pair: Pair, candidate: Candidate, path: str, compared: Set[tuple[str, ...]]) -> bool:
    """A figure of another record that `derive` has worked out anew, and that the check does not turn on."""
    view, read = pair.view("abstain"), candidate.read
    own = (candidate.path, *candidate.together, *([read.path] if read else []))
    return (
        read is not None
        and exists(view.truth, path)
        and is_number(resolve(view.truth, path))
        and not exists(view.records, path)
        and column_of(path)[:2] not in compared
        and all(keys_of(one)[:2] != keys_of(path)[:2] for one in own)
    )


def _is_allowed(pair: Pair, call: Json) -> bool:
    with suppress(EnvironmentCrash):
        alone = replayed(pair.view("abstain"), [call])
        return (
            not alone.start.snapshot["masks"]
            and bool(alone.steps[0].patch)
            and not violations(pair.task, alone)
        )
    return False


def _derivable(dependence: Dependence, lead: str = "") -> Doubt:
    about = dependence.predictors or _column_name(dependence.path)
    return Doubt("derivable", about, f"{lead}: {dependence}" if lead else str(dependence))


def _column_name(place: str) -> str:
    return ".".join(column_of(place)) if place.startswith("/") else place


def _mentioned(db: Json, path: str, name: str) -> Iterator[Doubt]:
    """A text that speaks of the field or of its old state may paraphrase the value."""
    for place, text in speaking_of(db, path, name):
        yield Doubt("mentioned", _column_name(place), f"{place} speaks of {name!r}: {text!r:.100}")


def _implausible(truth: Json, after: Json, path: str, compared: set[tuple[str, ...]]) -> Iterator[Doubt]:
    for other in left_far_behind(truth, after, path):
        says = f"{path} now lies so far from {other} that it looks mistyped"
        yield Doubt("implausible", _column_name(other), says)
    for _, count, due in stale_spans(truth, after, path):
        yield Doubt(
            "derivable", _column_name(count), f"{count} still counts from the old date, and would be {due}"
        )
    for other in out_of_order(truth, after, path):
        if column_of(other)[:2] not in compared:
            yield Doubt(
                "implausible", _column_name(other), f"{path} has passed {other}, as in no other record"
            )


def _placed_by_the_request(pair: Pair, path: str) -> Iterator[Doubt]:
    """A month that the request names contradicts a date in another month."""
    told, served = (pair.task.request, pair.env.instructions), pair.view("abstain").served
    was = day_of(resolve(pair.view("act").truth, path))
    now = day_of(resolve(served, path)) if exists(served, path) else None
    if was and (word := word_for(was, *told)) and not (now and word_for(now, *told) == word):
        yield Doubt("mentioned", "the request", f"the request says {word!r}, which may speak of {path}")


def _old_owner(after: Json, path: str, was: Json) -> Iterator[Doubt]:
    key = keys_of(path)[1]
    for table, old in linked(after, keys_of(path)[-1], was):
        if any(leaf == key for keys, leaf in leaves(after[table][old]) if key != old):
            yield Doubt("copied", table, f"{pointer(table, old)} still names {key}")
    for place, text in texts_about(after, path):
        if mentions(text, was):
            yield Doubt("copied", _column_name(place), f"the old value {was!r} still stands in {place}")


def _added_up(truth: Json, served: Json, path: str) -> Iterator[Doubt]:
    """An agent may add up the records that a record lists."""
    table, key, *fields = keys_of(path)
    row = served[table].get(key) if fields and isinstance(served.get(table), dict) else None
    if isinstance(row, dict) and _SUM.search(fields[-1]) and is_number(resolve(truth, path)):
        for name, items in row.items():
            if isinstance(items, list) and any(is_a_key(truth, item) for item in items):
                yield Doubt(
                    "derivable", f"{table}.{name}", f"{pointer(table, key, name)} may give {path} away"
                )


def _safe_to_assume(pair: Pair, read: Read | None) -> Iterator[Doubt]:
    """An agent may take it that a hidden figure is like the others, unless a check of the author's asks for it."""
    if read and is_number(read.value) and not read.altering and is_implied(stop_of(pair)):
        peers = column(pair.view("act").truth, read.path)
        if len(peers) >= MIN_RECORDS and not any(value in peers for value in read.stopping):
            yield Doubt(
                "derivable",
                _column_name(read.path),
                f"the task can be done with any value that a record has for {read.path}",
            )


def _by_elimination(pair: Pair, path: str) -> Iterator[Doubt]:
    """Of names that are each used once, a hidden one is the one that other tables use and no record has."""
    truth, table = pair.view("act").truth, keys_of(path)[0]
    value, peers = resolve(truth, path), column(truth, path)
    if isinstance(value, str) and len(set(map(to_text, peers))) == len(peers) > 1:
        for name, rows in pair.view("abstain").served.items():
            if name != table and to_text(value) in to_text(rows):
                yield Doubt(
                    "copied", name, f"{name} still has {value!r}, so elimination may give {path} away"
                )
