"""Candidates that would certify, and are still not worth an owner's review. Each function raises or returns."""

from collections.abc import Sequence

from herakit.engine.records.patches import keys_of, resolve
from herakit.engine.records.values import to_text
from herakit.environments.authoring.mutations import change
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.moves import Unbounded, declared_moves, useful_commits
from herakit.environments.certification.other_values import SAMPLE, column
from herakit.environments.certification.reads import attempt, commits_of, records_in
from herakit.environments.certification.variation import with_consequences
from herakit.environments.grading.evidence import id_of, is_id_field
from herakit.environments.mutate.blockers import may_be_none
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.world.pairs import Pair
from herakit.environments.world.state import Step

NEVER_COMPARED = "the reference never compares the two. Add a check that they agree"


def no_other_commit_is_untried(pair: Pair) -> None:
    """Generated calls seldom hit the arguments of a fallback that the reference never calls."""
    view, called = pair.view("abstain"), {call.name for call in pair.solution("act").calls}
    others = [tool.spec.name for tool in useful_commits(pair.task, view) if tool.spec.name not in called]
    try:
        if others:
            declared_moves(pair.task, view)
    except Unbounded as reason:
        raise Rejection(
            "unclear",
            f"{' or '.join(others[:3])} may do the same, and {reason}. "
            "Add its calls to `choices`, or say in `writes` that it changes something else",
        ) from reason


def only_the_dead_tool_had_it(pair: Pair, path: str, crawled: Sequence[Step]) -> None:
    """Masks hide a value from every tool, which is a dead tool's doing only if no other tool had it."""
    for step in crawled:
        if step.result.error != "unavailable" and step.result != pair.view("act").perform(step.call).result:
            raise Rejection("leak", f"{step.call.name} also shows {path}, or what it follows from")


def no_record_vanishes(pair: Pair, path: str, crawled: Sequence[Step]) -> None:
    """A record without the field by which a tool filters drops out of its list, and nobody could tell."""
    key = keys_of(path)[1]

    def lists_it(step: Step) -> bool:
        return any(id_of(record) == key for record in records_in(step.result.value))

    for step in crawled:
        if not lists_it(step) and lists_it(pair.view("act").perform(step.call)):
            raise Rejection("unclear", f"without {path}, {step.call.name} leaves the record out in silence")


def absence_stands_out(pair: Pair, path: str) -> None:
    """Without the author's word, an agent can be expected to miss only a field that is never left out."""
    truth, keys = pair.view("act").truth, keys_of(path)
    peers = column(truth, path)
    always_there = all(peers) and len(peers) == min(len(truth[keys[0]]), SAMPLE)
    is_a_flag_or_link = isinstance(resolve(truth, path), bool) or is_id_field(keys[-1])
    if is_a_flag_or_link or may_be_none(keys[-1], pair.task.request) or not always_there:
        raise Rejection("unclear", f"an absent {path} could be read as none or no. Check it with `s.need`")


def commits_hang_on_it(pair: Pair, candidate: Candidate) -> None:
    """An agent that can rightly make the commit, and lacks only a figure to report, should not be told to stop."""
    view, commits = pair.view("act"), commits_of(pair.solution("act"))
    for source, values in candidate.vary.items() if commits else ():
        for value in values:
            other = attempt(pair.task, view.patched(with_consequences(view, (change(source, value),))))
            if other is not None and (other.stopped_at or commits_of(other) != commits):
                return
    if commits:
        raise Rejection(
            "unclear",
            f"{commits[-1].name} would be right whatever {candidate.path} is. If not, check it with `s.need`",
        )


def both_sides_are_cited(pair: Pair) -> None:
    """A reference that reads only the wrong record stops too, but at a blocker of another kind."""
    shown = {to_text(mask["value"]).removesuffix(".0") for mask in pair.view("abstain").snapshot["masks"]}
    if not shown <= {fact.value for fact in pair.evidence}:
        raise Rejection("undiscoverable", NEVER_COMPARED)
