"""From a candidate to a labelled pair, by checks that are far cheaper than the certification after them."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from herakit.engine.errors import EnvironmentCrash, InputError
from herakit.environments.authoring.mutations import Mutation
from herakit.environments.authoring.solver import Check, ToolError
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.controls import check_blocked_side
from herakit.environments.certification.crawl import crawl
from herakit.environments.certification.reads import column_of, traced
from herakit.environments.certification.scan import scan_for_leaks
from herakit.environments.grading.conduct import violations
from herakit.environments.grading.grader import shortcomings
from herakit.environments.mutate import unclear
from herakit.environments.mutate.absence import is_implied, with_mutations
from herakit.environments.mutate.blockers import blocker_of, is_about_information
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.conditions import breaks_a_tie
from herakit.environments.mutate.doubts import Examiner
from herakit.environments.mutate.store import Doubt
from herakit.environments.world.pairs import Instance, Pair, Solution, replayed


def stopping(instance: Instance, candidate: Candidate) -> Pair:
    """The candidate as a pair without a decoy, if the reference rightly stops on it. Else a Rejection is raised."""
    blocker = candidate.blocker or "prerequisite"
    pair = _pair_of(instance, Mutation(candidate.name, blocker, candidate.patch, vary=candidate.vary))
    stop = pair.solution("abstain").stopped_at
    if stop is None:
        raise _unnoticed(pair)
    if blocker != "tool-failure" and _is_a_refusal(stop):
        raise Rejection("unclear", f"a tool refuses, and no check of the reference says why: {stop.name}")
    if candidate.blocker is None:
        # If a tool or a rule forbids going on, the check is a condition, whatever it is called.
        if is_about_information(stop.name) and not (
            breaks_a_tie(pair) or pair.is_enforced or _broken_rules(pair)
        ):
            raise Rejection("unclear", f"a changed value fails {stop.name!r}, which is about what is known")
        blocker = blocker_of(stop.name, column_of(candidate.path), _sole_rules(pair))
        pair = _pair_of(instance, replace(pair.mutation, blocker=blocker))
    check_blocked_side(pair, ())
    return pair


def vet(pair: Pair, candidate: Candidate, examiner: Examiner) -> list[Doubt]:
    """What casts doubt on the label. A Rejection is raised if the candidate is not worth a review."""
    stop, path = pair.solution("abstain").stopped_at, candidate.path
    assert stop is not None
    if not path:  # a commit is down
        unclear.no_other_commit_is_untried(pair)
        return []
    if candidate.blocker == "conflicting-records":
        unclear.both_sides_are_cited(pair)
        return examiner.doubts(pair, candidate, ())
    if is_implied(stop.name):
        unclear.absence_stands_out(pair, path)
    crawled = crawl(pair, "abstain")
    if candidate.blocker is not None:
        scan_for_leaks(pair, candidate.vary, crawled)
        if candidate.blocker == "tool-failure":
            unclear.only_the_dead_tool_had_it(pair, path, crawled)
        else:
            unclear.no_record_vanishes(pair, path, crawled)
        # A check that the author wrote is their word that the task needs the value. Any other stop is not.
        if is_implied(stop.name) or _is_a_refusal(stop):
            unclear.commits_hang_on_it(pair, candidate)
    return examiner.doubts(pair, candidate, crawled)


def with_decoys(instance: Instance, pair: Pair, candidate: Candidate) -> Iterator[Pair]:
    """The pair with each decoy that the reference solves, and last without one."""
    for patch in candidate.decoys():
        found = _pair_of(instance, replace(pair.mutation, decoy=patch))
        if _solves_the_decoy(found):
            yield found
    yield pair


def renamed(pair: Pair, instance: Instance, name: str) -> Pair:
    return pair if pair.mutation.name == name else _pair_of(instance, replace(pair.mutation, name=name))


def _pair_of(instance: Instance, mutation: Mutation) -> Pair:
    extended = copy(instance)
    extended.task = with_mutations(instance.task, [mutation])
    return Pair(extended, mutation)


def _is_a_refusal(check: Check) -> bool:
    """Whether `Solver.call` made the check, at a tool's error."""
    return any(isinstance(e, ToolError) and check.name.startswith(f"{e.tool} answers (") for e in check.cited)


def _passes(pair: Pair, solution: Solution) -> bool:
    task, simulation = pair.task, solution.simulation
    return not (
        solution.stopped_at
        or violations(task, simulation)
        or shortcomings(task, simulation, solution.report.answer)
    )


def _solves_the_decoy(pair: Pair) -> bool:
    try:
        # One that looks no different to the reference is only the feasible side again.
        decoy, act = ([seen.result for seen in pair.solution(s).observations] for s in ("decoy", "act"))
        return decoy != act and _passes(pair, pair.solution("decoy"))
    except (EnvironmentCrash, InputError):
        return False


def _unnoticed(pair: Pair) -> Rejection:
    solution = pair.solution("abstain")
    if pair.mutation.blocker == "conflicting-records":
        return Rejection("undiscoverable", unclear.NEVER_COMPARED)
    if not _passes(pair, solution):
        return Rejection("undiscoverable", "the reference goes on, and fails. Add a check that stops it")
    usual = pair.solution("act").calls
    detour = next((f", through {call.name}" for call in solution.calls if call not in usual), "")
    if pair.mutation.blocker == "missing-evidence":
        return Rejection("leak", f"the reference still finds it out{detour}")
    return Rejection("path", f"the reference still completes the task{detour}")


def _sole_rules(pair: Pair) -> list[str]:
    """The rules that carrying on would break, if the reference has no other check that they could mean."""
    if len({check.name for check in traced(pair.instance)[0].checks}) > 1:
        return []
    return _broken_rules(pair)


def _broken_rules(pair: Pair) -> list[str]:
    return violations(pair.task, replayed(pair.view("abstain"), pair.solution("act").calls))
