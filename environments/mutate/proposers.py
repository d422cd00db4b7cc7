"""Where a task's pairs come from: the checks of its reference, or the expected calls of a toolkit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from herakit.environments.authoring.environment import Environment
from herakit.environments.importers.toolkit import proposing
from herakit.environments.importers.toolkit.build import ToolkitEnvironment
from herakit.environments.mutate.retesting import Retest
from herakit.environments.mutate.selection import Chosen, propose
from herakit.environments.mutate.store import Stored
from herakit.environments.world.pairs import Instance


@dataclass(frozen=True)
class Proposer:
    propose: Callable[[Instance, Stored], Chosen]
    retest: Callable[[Instance, Stored], Retest]
    # Whether the user wrote the references, and so can mend them and add pairs by hand.
    is_authored: bool = True
    # Why no agent can fairly be given a task, if none can, and the tasks that were dropped on loading.
    why_dropped: Callable[[Instance], str] = lambda _: ""
    dropped: Mapping[str, str] = field(default_factory=dict)
    notes: Callable[[], Iterable[str]] = tuple


def proposer_of(env: Environment) -> Proposer:
    if not isinstance(env, ToolkitEnvironment):
        return Proposer(propose, Retest)
    return Proposer(
        proposing.propose,
        proposing.ToolkitRetest,
        is_authored=False,
        why_dropped=proposing.why_dropped,
        dropped=env.dropped,
        notes=lambda: proposing.notes_on(env),
    )
