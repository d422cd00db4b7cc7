"""Whether an agent has seen a blocker, by whatever route it took."""

from dataclasses import dataclass

from herakit.engine.messages import Call
from herakit.environments.evidence import GONE, Fact, absences, belongs_to_a_call, facts_of
from herakit.environments.pairs import Pair, replayed
from herakit.environments.simulation import Simulation, Step
from herakit.environments.tables import other_pages


@dataclass(frozen=True)
class Sighting:
    """When an agent had observed all of a blocker's evidence, and which tools showed any of it."""

    step: int | None
    tools: frozenset[str]
    missed: frozenset[Fact]


def sighting(pair: Pair, simulation: Simulation, steps: int | None = None) -> Sighting:
    """What the first `steps` calls on the abstain side showed."""
    taken = simulation.steps[:steps]
    feasible = replayed(pair.view("act"), (step.call for step in taken)).steps
    missed, tools, seen_at = set(pair.evidence), set(), None
    for index, (step, there) in enumerate(zip(taken, feasible, strict=True)):
        if shown := _evidence_shown(pair, step, there):
            tools.add(step.call.name)
            missed -= shown
        if not missed and seen_at is None:
            seen_at = index
    return Sighting(seen_at, frozenset(tools), frozenset(missed))


def _evidence_shown(pair: Pair, step: Step, feasible: Step) -> set[Fact]:
    """`feasible` is the same call in the feasible world."""
    if step.result.retryable or step.result.error == "invalid":
        return set()  # it says nothing of the records, not even that they are absent
    if step.refused_commit and feasible.result.error is None:
        return (
            pair.evidence
        )  # refused only because of the mutation, it says outright what the evidence implies
    call = _as_the_reference_wrote_it(pair, step, feasible)
    here, there = facts_of(call, step.result), facts_of(call, feasible.result)
    absent = absences(here, there)
    if step.result.error is None and any(not fact.field for fact in absent):
        elsewhere = {fact.owner for fact in _on_other_pages(step) if not belongs_to_a_call(fact)}
        absent = {fact for fact in absent if fact.field or fact.owner not in elsewhere}
    shown = pair.evidence & (here | absent)
    return shown if step.result.error else shown | _implied(pair, here - there, absent)


def _implied(pair: Pair, changed: set[Fact], absent: set[Fact]) -> set[Fact]:
    """One change has two faces: a revoked grant shows its new status, and leaves the list of active ones."""
    altered = {fact.owner for fact in changed}
    dropped = {fact.owner for fact in absent if not fact.field}
    return {
        fact
        for fact in pair.changed_evidence
        if not belongs_to_a_call(fact)
        if fact.owner in (altered if fact[1:] == ("", GONE) else dropped)
    }


def _on_other_pages(step: Step) -> set[Fact]:
    calls = other_pages(step.call, step.result)
    return {fact for call in calls for fact in facts_of(call, step.before.perform(call).result)}


def _as_the_reference_wrote_it(pair: Pair, step: Step, feasible: Step) -> Call:
    """A value outside any record is known by its call, and one call can be spelled in many ways."""
    tool = pair.env.tools[step.call.name]
    for known, there in zip(pair.solution("abstain").simulation.steps, pair.feasible_replay, strict=True):
        if (known.call.name, known.result, there.result) != (step.call.name, step.result, feasible.result):
            continue
        # Two questions may get one answer by chance, but not if the mutation changed it for both alike.
        same_arguments = tool.understood(known.call.arguments) == tool.understood(step.call.arguments)
        if same_arguments or known.result != there.result:
            return known.call
    return step.call
