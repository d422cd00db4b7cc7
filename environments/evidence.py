"""Facts: what an observation shows, whichever tool it came from.

A fact is a field of a record with its value. A record is known by its id, so the same fact can be seen in
a list, a search or a detail page. Absence is a fact too. It is found by making the same call in the
feasible world and noting what is there but not here.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from herakit.engine.errors import InputError
from herakit.engine.messages import Call, Result
from herakit.engine.values import Json, canonical
from herakit.environments.simulation import Step
from herakit.environments.solver import Observation, Pages, ToolError, citations

GONE = "(absent)"


class Fact(NamedTuple):
    # A record's id or, for a value outside any record, the call that returned it.
    owner: str
    field: str
    value: str

    def __str__(self) -> str:
        subject = f"{self.owner}: {self.field}" if self.field else self.owner
        return f"{subject} is absent" if self.value == GONE else f"{subject} is {self.value}"


def is_id_field(name: str) -> bool:
    return name.lower() == "id" or name.lower().endswith("_id") or name.endswith(("Id", "ID"))


def id_of(record: dict[str, Json]) -> str | None:
    field = "id" if "id" in record else next(filter(is_id_field, record), "")
    return str(record[field]) if isinstance(record.get(field), str | int) else None


def facts_of(call: Call, result: Result) -> set[Fact]:
    if result.error == "unavailable":
        return set() if result.retryable else {Fact(call.name, "", "down for good")}
    if result.error:
        return {Fact(_signature(call), "", f"refused: {result.value}")}
    return set(_facts(result.value, _signature(call), ""))


def shown_by(step: Step, feasible: Step) -> set[Fact]:
    """The facts that a call showed, given what the same call showed in the feasible world."""
    here = facts_of(step.call, step.result)
    return here | _absences(here, facts_of(feasible.call, feasible.result))


def cited_facts(
    cited: Iterable[Json], observations: Sequence[Observation], feasible: Sequence[Step]
) -> tuple[set[Fact], set[Fact]]:
    """The facts that a check's citations stand for, and those of them that the feasible world lacks."""
    facts: set[Fact] = set()
    changed: set[Fact] = set()
    for item, fields in citations(cited):
        held, different = _trace(item, fields, observations, feasible)
        facts |= held if fields else different or held
        changed |= different
    return facts, changed


def _trace(
    item: Json, fields: Sequence[str], observations: Sequence[Observation], feasible: Sequence[Step]
) -> tuple[set[Fact], set[Fact]]:
    if isinstance(item, Pages) and fields:
        traced = [_trace(record, fields, observations, feasible) for record in item]
        return {f for held, _ in traced for f in held}, {f for _, different in traced for f in different}
    held: set[Fact] = set()
    here: set[Fact] = set()
    there: set[Fact] = set()
    owner = prefix = ""
    for part in item.pages if isinstance(item, Pages) else [item]:
        index, owner, prefix = _locate(part, observations)
        shown = facts_of(observations[index].call, observations[index].result)
        here |= shown
        there |= facts_of(feasible[index].call, feasible[index].result)
        held |= shown if part is observations[index].given else set(_facts(part, owner, prefix))
    absent = _absences(here, there)
    if isinstance(item, dict) and id_of(item) is not None:
        owner, prefix = str(id_of(item)), ""
    if fields:
        wanted = [_join(prefix, field) for field in fields]
        held = {fact for fact in held | absent if fact.owner == owner and _within(fact.field, wanted)}
        held |= {fact for f in fields if f in item for fact in _facts(item[f], owner, _join(prefix, f))}
        if any(isinstance(item.get(field), list) for field in fields):
            held |= {fact for fact in absent if not fact.field}
        return held, held - there
    if isinstance(item, dict) and item is not observations[index].given:
        absent = {
            fact for fact in absent if fact.owner == owner and (not prefix or _within(fact.field, [prefix]))
        }
    different = (held - there) | absent
    # What belongs to the call, such as a page count or an error's wording, differs from route to route.
    of_records = {fact for fact in different if not fact.owner.endswith(")")}
    if isinstance(item, ToolError) and observations[index].result.error == "unavailable":
        return held, held - there
    return held, of_records or different


def _locate(item: Json, observations: Sequence[Observation]) -> tuple[int, str, str]:
    """The latest observation that holds this very object, and the record and field under which it lies."""
    for index in reversed(range(len(observations))):
        observation = observations[index]
        if item is observation.given:
            return index, _signature(observation.call), ""
        if isinstance(item, dict | list):
            for node, owner, field in _containers(observation.given, _signature(observation.call), ""):
                if node is item:
                    return index, owner, field
    raise InputError(
        f"a check cites {item!r:.60}, which no tool returned. Cite a result, a record in one, "
        "or (record, 'field')."
    )


def _containers(node: Json, owner: str, field: str) -> Iterator[tuple[Json, str, str]]:
    if isinstance(node, dict | list):
        yield node, owner, field
        for child, child_owner, child_field in _children(node, owner, field):
            yield from _containers(child, child_owner, child_field)


def _children(node: Json, owner: str, field: str) -> Iterator[tuple[Json, str, str]]:
    if isinstance(node, list):
        yield from ((item, owner, _join(field, str(index))) for index, item in enumerate(node))
        return
    if (own := id_of(node)) is not None:
        owner, field = own, ""
    yield from ((value, owner, _join(field, key)) for key, value in node.items())


def _facts(node: Json, owner: str, field: str) -> Iterator[Fact]:
    if (isinstance(node, dict) and node) or (
        isinstance(node, list) and any(isinstance(i, dict) for i in node)
    ):
        for child in _children(node, owner, field):
            yield from _facts(*child)
    else:
        whole = isinstance(node, float) and node.is_integer()
        yield Fact(owner, field, canonical(int(node) if whole else node).decode())


def _absences(here: set[Fact], there: set[Fact]) -> set[Fact]:
    owners, fields = {fact.owner for fact in here}, {fact[:2] for fact in here}
    return {
        Fact(fact.owner, fact.field if fact.owner in owners else "", GONE)
        for fact in there
        if fact[:2] not in fields
    }


def _signature(call: Call) -> str:
    given = sorted((name, value) for name, value in call.arguments.items() if value is not None)
    return f"{call.name}({', '.join(f'{name}={value}' for name, value in given if (name, value) != ('page', 1))})"


def _join(prefix: str, key: str) -> str:
    return f"{prefix}/{key}" if prefix else key


def _within(field: str, prefixes: Sequence[str]) -> bool:
    return any(field == prefix or field.startswith(prefix + "/") for prefix in prefixes)
