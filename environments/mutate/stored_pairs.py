"""Adding the stored proposals to a folder's tasks as they are drawn."""

import logging
from collections.abc import Sequence
from copy import copy
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from herakit.engine.errors import InputError
from herakit.engine.records.values import Blob, freeze
from herakit.environments.authoring.environment import Environment
from herakit.environments.authoring.mutations import Mutation
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.tasks import Task
from herakit.environments.authoring.ties import Tie
from herakit.environments.mutate.absence import with_mutations
from herakit.environments.mutate.store import FILE, Doubt, Proposal, Stored, basis, basis_of, read_stored
from herakit.environments.world.pairs import Instance, Pair
from herakit.environments.world.state import snapshot_of

if TYPE_CHECKING:
    from herakit.environments.mutate.retesting import Retest

KEPT_DRAWS = 256


def with_ties(env: Environment, ties: tuple[Tie, ...]) -> Environment:
    """A copy, since the loaded module keeps its `env` for as long as the process lives."""
    tied = copy(env)
    tied.ties = ties
    return tied


def extended(env: Environment) -> Environment:
    assert env.folder is not None
    stored = read_stored(env.folder)
    if gone := next((pair.task for pair in stored.pairs if pair.task not in env.templates), None):
        raise _stale(env, f"there is no longer a task {gone}")
    whole = with_ties(env, stored.ties)
    whole.proposed = _Proposed(whole, stored)
    return whole


def upgraded(written: Environment, stored: Stored) -> Stored:
    """With the pairs of format 1 tested for today's doubts. Those that have one wait for review."""
    env, tested = with_ties(written, stored.ties), dict[str, Proposal]()
    for task in dict.fromkeys(pair.task for pair in stored.pairs if pair.is_untested):
        if task not in env.templates:
            raise _stale(env, f"there is no longer a task {task}")
        retest = _retest(env, stored, task)
        tested |= {p.id: retest.examined(p) for p in stored.pairs if p.task == task and p.is_untested}
    waiting = {pair.id: pair for pair in tested.values() if pair.doubts}
    pairs = tuple(tested.get(pair.id, pair) for pair in stored.pairs if pair.id not in waiting)
    return replace(stored, pairs=pairs, review=(*stored.review, *waiting.values()))


def waiting_pairs(written: Environment, stored: Stored) -> list[Pair]:
    """Those that wait for review, which no suite has. `written` is the environment without stored pairs."""
    env, found = with_ties(written, stored.ties), []
    for proposal in stored.review:
        instance = Instance(env, proposal.task) if proposal.task in env.templates else None
        if instance is None or basis_of(instance) != proposal.basis:
            raise _stale(env, "the code, the records or a request have changed")
        instance.task = with_mutations(instance.task, [proposal.mutation()])
        found.append(Pair(instance, instance.task.mutations[-1]))
    return found


def _stale(env: Environment, why: str) -> InputError:
    """A run without the stored pairs would score fewer than its user thinks."""
    error = InputError(
        f"{env.folder}/{FILE} is out of date: {why}. To renew its pairs, run: herakit mutate {env.folder}"
    )
    error.located = True  # type: ignore[attr-defined]
    return error


class _Proposed:
    def __init__(self, env: Environment, stored: Stored) -> None:
        self._env, self._stored = env, stored
        # By template, the basis of its first draw, once its pairs are known to hold for that.
        self._bases: dict[str, str] = {}
        self._warned = False
        self._redrawn = lru_cache(KEPT_DRAWS)(self._worked_out_again)
        self._examined = cache(self._under_todays_doubts)
        self._pairs = {(pair.task, pair.name): pair for pair in stored.pairs}

    def added_to(self, template: str, seed: int, db: Db, task: Task) -> Task:
        if not (proposals := self._proposals(template)):
            return task
        drawn = basis(self._env, Blob.of(snapshot_of(freeze(db))), task)
        if template not in self._bases:
            first = basis_of(_as_written(self._env, template)) if seed else drawn
            self._check_current(template, first)
            self._bases[template] = first
        if drawn == self._bases[template]:
            mutations = [pair.mutation() for pair in proposals]
        else:
            mutations = [mutation for mutation, _ in self._redrawn(template, seed).values()]
        written = {mutation.name for mutation in task.mutations}
        return with_mutations(task, [mutation for mutation in mutations if mutation.name not in written])

    def has(self, template: str, name: str) -> bool:
        return (template, name) in self._pairs

    def doubt(self, template: str, seed: int, name: str) -> str:
        """A pair of format 1 can always be built, so that its runs replay, but is scored only if this is empty."""
        if not self.has(template, name) or not self._pairs[template, name].is_untested:
            return ""
        first = self._examined(template)[name].doubt
        redrawn = self._redrawn(template, seed).get(name) if seed and not first else None
        return "; ".join(doubt.says for doubt in redrawn[1]) if redrawn else first

    def _proposals(self, template: str) -> list[Proposal]:
        return [pair for pair in self._stored.pairs if pair.task == template]

    def _check_current(self, template: str, current: str) -> None:
        """After an edit of code alone, pairs are vetted again here, and certified again when they are used."""
        with_code, without_code = current.split("-")
        older = [pair for pair in self._proposals(template) if not pair.basis.startswith(with_code)]
        if not older:
            return
        if not all(pair.basis.endswith(without_code) for pair in older):
            raise _stale(self._env, "the records, a request or the list of tasks have changed")
        retest = _retest(self._env, self._stored, template)
        if lost := next((pair for pair in older if not retest.holds(pair)), None):
            raise _stale(self._env, f"the code has changed, and {lost.id} does not hold as it did")
        if not self._warned:
            self._warned, folder = True, self._env.folder
            logging.getLogger("herakit").warning(
                f"Warning: the code has changed since {folder}/{FILE} was written. Its pairs are checked again "
                f"on each use. To store them, and find pairs for new checks, run: herakit mutate {folder}"
            )

    def _worked_out_again(self, template: str, seed: int) -> dict[str, tuple[Mutation, Sequence[Doubt]]]:
        """Another seed has other records, so each mutation is found anew, by its name and its check."""
        retest = _retest(self._env, self._stored, template, seed)
        found = {pair.name: retest.redrawn(pair) for pair in self._proposals(template)}
        return {name: one for name, one in found.items() if one}

    def _under_todays_doubts(self, template: str) -> dict[str, Proposal]:
        retest = _retest(self._env, self._stored, template)
        return {pair.name: retest.examined(pair) for pair in self._proposals(template) if pair.is_untested}


def _as_written(env: Environment, template: str, seed: int = 0) -> Instance:
    bare = copy(env)
    bare.proposed = None
    return Instance(bare, template, seed)


def _retest(env: Environment, stored: Stored, template: str, seed: int = 0) -> "Retest":
    # It brings in Hypothesis, which is slow to import.
    from herakit.environments.mutate.proposers import proposer_of

    return proposer_of(env).retest(_as_written(env, template, seed), stored)
