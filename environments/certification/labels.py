"""Pairs whose label no program can prove. What can be checked of them still is."""

from contextlib import suppress

from herakit.engine.messages import describe
from herakit.environments.certification.certificate import Certificate, Rejection
from herakit.environments.certification.controls import check_blocked_side
from herakit.environments.certification.moves import Unbounded
from herakit.environments.certification.paths import Walk
from herakit.environments.pairs import Pair


def by_label(pair: Pair) -> Certificate:
    """The feasible side, if there is one, has been checked as any other is."""
    if "abstain" in pair.patches and not pair.mutation.in_request:
        check_blocked_side(pair, ())
        with suppress(Unbounded):
            path = Walk(pair.task, (pair.view("abstain"),)).exhaust().path
            if path is not None:
                raise Rejection("path", f"it is labelled as blocked, but can be solved with {describe(path)}")
    return Certificate(pair.hash, "labelled", pair.mutation.label)
