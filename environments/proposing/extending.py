"""Adding the stored proposals to a folder's tasks as they are drawn."""

import logging
from copy import copy
from dataclasses import replace
from functools import lru_cache

from herakit.engine.values import Blob, digest, freeze
from herakit.environments.environment import Environment
from herakit.environments.mutations import Mutation
from herakit.environments.pairs import Instance
from herakit.environments.proposing.absence import with_mutations
from herakit.environments.proposing.store import FILE, Proposal, Stored, read_stored
from herakit.environments.simulation import snapshot_of
from herakit.environments.tables import Db
from herakit.environments.tasks import Task
from herakit.environments.ties import Tie

KEPT_DRAWS = 256


def with_ties(env: Environment, ties: tuple[Tie, ...]) -> Environment:
    """A copy, since the loaded module keeps its `env` for as long as the process lives."""
    tied = copy(env)
    tied.ties = ties
    return tied


def extended(env: Environment) -> Environment:
    assert env.folder is not None
    stored = read_stored(env.folder)
    whole = with_ties(env, stored.ties)
    whole.extend = _Extension(whole, stored)
    return whole


def basis_of(instance: Instance) -> str:
    return _basis(instance.env, instance.snapshot, instance.task)


def _basis(env: Environment, snapshot: Blob, task: Task) -> str:
    return digest(env.hash, snapshot.hash, task.request)


class _Extension:
    def __init__(self, env: Environment, stored: Stored) -> None:
        self._env, self._stored = env, stored
        self._current: dict[str, list[Proposal]] = {}
        self._warned = False
        self._redrawn = lru_cache(KEPT_DRAWS)(self._worked_out_again)

    def __call__(self, template: str, seed: int, db: Db, task: Task) -> Task:
        if not any(pair.task == template for pair in self._stored.pairs):
            return task
        basis = _basis(self._env, Blob.of(snapshot_of(freeze(db))), task)
        if template not in self._current:
            first = basis_of(self._as_written(template, 0)) if seed else basis
            self._current[template] = self._made_for(template, first)
        proposals = self._current[template]
        if not proposals:
            return task
        alike = basis == proposals[0].basis
        mutations = [pair.mutation() for pair in proposals] if alike else self._redrawn(template, seed)
        written = {mutation.name for mutation in task.mutations}
        return with_mutations(task, [mutation for mutation in mutations if mutation.name not in written])

    def _made_for(self, template: str, basis: str) -> list[Proposal]:
        proposals = [pair for pair in self._stored.pairs if pair.task == template]
        current = [pair for pair in proposals if pair.basis == basis]
        if len(current) < len(proposals) and not self._warned:
            self._warned, folder = True, self._env.folder
            logging.getLogger("herakit").warning(
                f"Warning: the code or the records have changed since {folder}/{FILE} was written, so its "
                f"pairs are left out. To renew them, run: herakit mutate {folder}"
            )
        return current

    def _as_written(self, template: str, seed: int) -> Instance:
        env = copy(self._env)
        env.extend = None
        return Instance(env, template, seed)

    def _worked_out_again(self, template: str, seed: int) -> list[Mutation]:
        """Another seed has other records, so each mutation is found anew, by its name and its check."""
        # It brings in Hypothesis, which is slow to import.
        from herakit.environments.proposing.proposing import again

        found = again(self._as_written(template, seed), self._current[template], self._stored.deleted)
        return [replace(mutation, blocker=proposal.blocker) for proposal, mutation in found]
