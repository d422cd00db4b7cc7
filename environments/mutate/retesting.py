"""Finding stored pairs again: for another draw, after an edit of code, and under today's doubts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import msgspec

from herakit.engine.errors import EnvironmentCrash, InputError
from herakit.engine.records.values import digest
from herakit.environments.authoring.mutations import Mutation
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.reads import attempt, general
from herakit.environments.certification.watchdog import watched
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.conditions import stop_of
from herakit.environments.mutate.doubts import Examiner
from herakit.environments.mutate.labels import stopping, vet, with_decoys
from herakit.environments.mutate.operators import Operators
from herakit.environments.mutate.selection import PASSES_PER_CANDIDATE, TRIES_PER_NAME
from herakit.environments.mutate.store import Doubt, Proposal, Stored
from herakit.environments.world.pairs import Instance, Pair


@dataclass(frozen=True)
class _Found:
    candidate: Candidate
    pair: Pair
    # Those that its owner has not set aside.
    doubts: list[Doubt]


class Retest:
    """Of the stored pairs of one task, in one draw of it."""

    def __init__(self, instance: Instance, stored: Stored) -> None:
        self._instance, self._stored = instance, stored
        self._tools: tuple[Operators, Examiner] | None = None
        solution = attempt(instance.task, instance.view)
        if solution is not None and solution.stopped_at is None:
            operators = Operators(instance, solution, stored.deleted)
            self._tools = operators, Examiner(instance, operators)

    def redrawn(self, proposal: Proposal) -> tuple[Mutation, Sequence[Doubt]] | None:
        """The same mutation in this draw. Like any pair, it is certified when it is used."""
        if found := _holding(proposal, self._like(proposal, same_patch=False)):
            with (
                suppress(EnvironmentCrash, InputError),
                watched(self._instance.view.records, PASSES_PER_CANDIDATE),
            ):
                decoys = with_decoys(self._instance, found.pair, found.candidate)
                pair = next(decoys) if proposal.decoy else found.pair
                return replace(pair.mutation, blocker=proposal.blocker), found.doubts
        return None

    def holds(self, proposal: Proposal) -> bool:
        """Whether its patch still stops the reference at its check, and raises no new doubt."""
        return _holding(proposal, self._like(proposal, same_patch=True)) is not None

    def examined(self, proposal: Proposal) -> Proposal:
        """A pair of format 1, with all that `mutate` would say of it today."""
        found = next(self._like(proposal, same_patch=True), None)
        if found is None or self._tools is None:
            doubt = Doubt("untested", proposal.stops_at, "`mutate` would no longer propose this change")
            visible = {"request": self._instance.task.request}
            return msgspec.structs.replace(proposal, enforced=False, doubts=(doubt,), visible=visible)
        visible = self._tools[1].visible(found.pair, found.candidate) if found.doubts else {}
        return msgspec.structs.replace(
            proposal, enforced=found.pair.is_enforced, doubts=tuple(found.doubts), visible=visible
        )

    def _like(self, proposal: Proposal, *, same_patch: bool) -> Iterator[_Found]:
        """The candidates of its name that stop at its check."""
        if self._tools is None:
            return
        (operators, examiner), check = self._tools, general(proposal.stops_at)
        named = operators.candidates(re.sub(r"-\d+$", "", proposal.name), lambda other: other == check)
        for one in islice((one for one in named if one.check in ("", check)), 8 * TRIES_PER_NAME):
            if same_patch and digest(one.patch) != digest(proposal.patch):
                continue
            if proposal.is_untested and one.tidied:
                continue
            candidate = replace(one, name=proposal.name)
            try:
                with watched(self._instance.view.records, PASSES_PER_CANDIDATE):
                    pair = stopping(self._instance, candidate)
                    if stop_of(pair) != check:
                        continue
                    doubts = self._stored.still_open(proposal.id, vet(pair, candidate, examiner))
            except (Rejection, EnvironmentCrash, InputError):
                continue
            yield _Found(candidate, pair, doubts)


def _holding(proposal: Proposal, found: Iterator[_Found]) -> _Found | None:
    """A pair of format 1 is built under the doubts of its time, so that logged runs of it can be replayed."""
    for one in found:
        if not any(not proposal.is_untested or doubt.kind == "copied" for doubt in one.doubts):
            return one
    return None
