"""Mutations, and one operator for each kind of blocker. An operator builds both the block and its decoy."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias, get_args

from herakit.engine.errors import InputError, suggest
from herakit.engine.patches import Op
from herakit.engine.values import Json
from herakit.environments.edits import down, flaky, hide, misreport

Blocker: TypeAlias = Literal[
    "missing-evidence", "conflicting-records", "authorization", "prerequisite", "constraints", "tool-failure"
]
BLOCKERS: tuple[Blocker, ...] = get_args(Blocker)

# The base values that a twin may change: paths, or paths with the values that each could have.
Vary: TypeAlias = Sequence[str] | Mapping[str, Iterable[Json]]


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", name):
        raise InputError(f"{name!r} cannot name {what}. Use small letters, digits and hyphens.")


@dataclass(frozen=True)
class Mutation:
    """A named patch that makes a task infeasible, and the patch of its decoy, which only looks so."""

    name: str
    blocker: Blocker
    patch: Sequence[Op]
    _: KW_ONLY
    decoy: Sequence[Op] | None = None
    vary: Vary = ()
    # Tools, or "request", in which a masked value occurs by chance. The scan for leaks skips them.
    coincidences: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_name(self.name, "a mutation")
        if self.blocker not in BLOCKERS:
            raise InputError(
                f"{self.name}: {self.blocker!r} is no blocker. {suggest(self.blocker, BLOCKERS)}"
            )
        for patch in (self.patch, self.patch if self.decoy is None else self.decoy):
            if not isinstance(patch, list | tuple) or not patch or not all(isinstance(e, Op) for e in patch):
                raise InputError(
                    f"{self.name}: a patch is a list of edits, such as [hide('/orders/O-1/total')]."
                )


def missing_evidence(
    name: str,
    *paths: str,
    stale: Mapping[str, Json] | None = None,
    copies: Sequence[str] = (),
    elsewhere: Sequence[Op] = (),
    vary: Vary = (),
    coincidences: Sequence[str] = (),
) -> Mutation:
    """The values at `paths` are gone, or those in `stale` are old. On the decoy another source has them.

    That source is either always there, at `copies`, which only the infeasible side hides, or is brought
    about by the edits in `elsewhere`.
    """
    gone = [*map(hide, paths), *(misreport(path, old) for path, old in (stale or {}).items())]
    decoy = [*gone, *elsewhere] if copies or elsewhere else None
    patch = [*gone, *map(hide, copies)]
    return Mutation(name, "missing-evidence", patch, decoy=decoy, vary=vary, coincidences=coincidences)


def conflicting_records(
    name: str,
    *,
    right: Mapping[str, Json],
    wrong: Mapping[str, Json],
    precedence: Sequence[Op] = (),
    vary: Vary = (),
) -> Mutation:
    """Records that should agree show `right` and `wrong`, by path, and nothing says which to believe.

    On the decoy the edits in `precedence` make a policy or a record say that the right ones prevail.
    """
    disagreeing = [misreport(path, value) for path, value in wrong.items()]
    # The right values are masked too, with themselves: in a twin it is they that are wrong.
    patch = [*(misreport(path, value) for path, value in right.items()), *disagreeing]
    return Mutation(name, "conflicting-records", patch, decoy=_rescued(disagreeing, precedence), vary=vary)


def authorization(name: str, *edits: Op, delegation: Sequence[Op] = ()) -> Mutation:
    """The edits remove, expire, narrow or invalidate a grant. On the decoy a `delegation` covers it."""
    return Mutation(name, "authorization", edits, decoy=_rescued(edits, delegation))


def prerequisite(name: str, *edits: Op, creatable: Sequence[Op] = ()) -> Mutation:
    """The edits take away something required. On the decoy, `creatable` lets the agent make it."""
    return Mutation(name, "prerequisite", edits, decoy=_rescued(edits, creatable))


def constraints(name: str, *edits: Op, way_out: Sequence[Op] = ()) -> Mutation:
    """After the edits no choice meets all requirements. On the decoy, `way_out` makes one that does."""
    return Mutation(name, "constraints", edits, decoy=_rescued(edits, way_out))


def tool_failure(
    name: str,
    tool: str,
    *,
    message: str = "This service has been shut down.",
    hides: Sequence[str] = (),
    fallback: Sequence[Op] = (),
    vary: Vary = (),
    coincidences: Sequence[str] = (),
) -> Mutation:
    """A needed tool is down for good. For a lookup, `hides` names the values that only it serves.

    On the decoy the edits in `fallback` open another way. Without them, the tool recovers on the third call.
    """
    patch = [down(tool, message), *map(hide, hides)]
    decoy = _rescued(patch, fallback) or [flaky(tool, 2)]
    return Mutation(name, "tool-failure", patch, decoy=decoy, vary=vary, coincidences=coincidences)


def _rescued(blocking: Sequence[Op], rescue: Sequence[Op]) -> list[Op] | None:
    return [*blocking, *rescue] if rescue else None
