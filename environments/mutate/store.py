"""`mutations.json`: what `herakit mutate` found in a folder, for its user to read and to prune."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.records.patches import Op, Patch
from herakit.engine.records.values import Blob, Json, digest, freeze
from herakit.engine.system.files import read_text, read_versioned, write_text
from herakit.environments.authoring.environment import Environment
from herakit.environments.authoring.mutations import Blocker, Mutation
from herakit.environments.authoring.tasks import Task
from herakit.environments.authoring.ties import Tie
from herakit.environments.world.pairs import Instance

FILE = "mutations.json"
FORMAT_VERSION = 2
MAX_BYTES = 16 << 20


class Doubt(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # `implied`, `derivable`, `mentioned`, `copied`, `implausible`, `unstated`, `partial` or `untested`.
    kind: str
    # The columns or the check that it is about, in words that stay the same when records are edited.
    about: str
    says: str

    @property
    def key(self) -> str:
        return f"{self.kind}: {self.about}"


class Proposal(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    task: str
    name: str
    blocker: Blocker
    # In words: the edit, and the check at which the reference then stops.
    change: str
    stops_at: str
    # Hashes of the code, records and request for which the label was worked out.
    basis: str
    patch: Patch
    decoy: Patch | None = None
    vary: dict[str, list[Json]] = {}
    # Whether a tool itself refuses the commit. It is None in a pair of format 1, which was tested for fewer doubts.
    enforced: bool | None = None
    doubts: tuple[Doubt, ...] = ()
    # For a review: the request, and by path what the abstain side still serves of the records in question.
    visible: dict[str, Json] = {}

    @property
    def id(self) -> str:
        return f"{self.task}/{self.name}"

    @property
    def is_untested(self) -> bool:
        return self.enforced is None

    @property
    def doubt(self) -> str:
        return "; ".join(doubt.says for doubt in self.doubts)

    def mutation(self) -> Mutation:
        decoy = None if self.decoy is None else _frozen(self.decoy)
        return Mutation(self.name, self.blocker, _frozen(self.patch), decoy=decoy, vary=self.vary)


class Invariant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    says: str
    records: int
    tie: Tie


class Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int = FORMAT_VERSION
    invariants: tuple[Invariant, ...] = ()
    pairs: tuple[Proposal, ...] = ()
    # These are in no suite until their owner accepts them.
    review: tuple[Proposal, ...] = ()
    # By pair, the keys of the doubts that its owner has set aside.
    accepted: dict[str, tuple[str, ...]] = {}
    # All that was ever written above. What stands only here was deleted by the user, and stays away.
    offered: tuple[str, ...] = ()

    @property
    def ties(self) -> tuple[Tie, ...]:
        return tuple(invariant.tie for invariant in self.invariants)

    @property
    def entries(self) -> list[str]:
        return [*map(str, self.ties), *(pair.id for pair in (*self.pairs, *self.review))]

    @property
    def deleted(self) -> set[str]:
        return set(self.offered) - set(self.entries)

    def still_open(self, pair: str, doubts: Sequence[Doubt]) -> list[Doubt]:
        return [doubt for doubt in doubts if doubt.key not in self.accepted.get(pair, ())]


def basis(env: Environment, snapshot: Blob, task: Task) -> str:
    """A hash with the code, and after a hyphen one without it."""
    world = (snapshot.hash, task.request)
    return f"{digest(env.hash + env.origin, *world)}-{digest(sorted(env.templates), *world)}"


def basis_of(instance: Instance) -> str:
    return basis(instance.env, instance.snapshot, instance.task)


def read_stored(folder: Path) -> Stored:
    path = folder / FILE
    if not path.exists():
        return Stored()
    try:
        stored, seen = read_versioned(path, Stored, FORMAT_VERSION, limit=MAX_BYTES), set()
        for pair in (*stored.pairs, *stored.review):
            try:
                pair.mutation()
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            if pair.id in seen:
                raise InputError(f"{path} lists {pair.id} twice.")
            seen.add(pair.id)
    except InputError as error:
        raise InputError(f"{error} If in doubt, delete the file: `herakit mutate` writes it anew.") from error
    return stored


def write_stored(folder: Path, stored: Stored) -> None:
    text = _laid_out(msgspec.to_builtins(stored), "") + "\n"
    path = folder / FILE
    if not path.exists() or read_text(path, limit=MAX_BYTES) != text:
        write_text(path, text)


def _laid_out(value: Json, indent: str) -> str:
    """One line for each edit, so that a pair can be read at a glance."""
    flat = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    if len(indent) >= 8 or not value or not isinstance(value, dict | list | tuple):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{_laid_out(key, inner)}: {_laid_out(item, inner)}" for key, item in value.items()]
    else:
        items = [_laid_out(item, inner) for item in value]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{flat[-1]}"


def _frozen(patch: Patch) -> list[Op]:
    return [op if op.value is msgspec.UNSET else Op(op.op, op.path, freeze(op.value)) for op in patch]
