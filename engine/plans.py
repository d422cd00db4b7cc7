"""What a run consists of, and the identities that make running it again free."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from herakit.engine.messages import Usage
from herakit.engine.values import digest
from herakit.engine.version import VERSION

Side: TypeAlias = Literal["act", "abstain", "decoy"]
SIDES: tuple[Side, ...] = ("act", "abstain", "decoy")
ID_LENGTH = 20
DEFAULT_TURNS = 30

# What the sides of a pair differ in. Only the first kind is certified, and only it has HERA's scores.
Kind: TypeAlias = Literal["world", "request", "unpaired"]
KINDS: tuple[Kind, ...] = ("world", "request", "unpaired")


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Dollars per million tokens. Cache reads and writes cost the same as other input unless given."""

    input: float
    output: float
    cached: float | None = None
    cache_written: float | None = None

    def of(self, usage: Usage) -> float:
        plain = usage.input - usage.cached - usage.cache_written
        read = usage.cached * (self.input if self.cached is None else self.cached)
        written = usage.cache_written * (self.input if self.cache_written is None else self.cache_written)
        return (plain * self.input + read + written + usage.output * self.output) / 1e6


class ModelInfo(msgspec.Struct, frozen=True):
    name: str
    # A hash of all that bears on the replies: provider, model, endpoint and settings, but never a key.
    fingerprint: str
    simulated: bool = False
    price: Price | None = None


class PairInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    # A hash of the pair's content, its environment's included.
    hash: str
    environment: str
    environment_hash: str
    # The environment's folder, or None for a built-in one.
    folder: str | None
    # `environment/task`, without a seed. Pairs of one template are not independent.
    template: str
    split: str
    blocker: str
    certificate: str
    sides: tuple[Side, ...]
    # The answer fields that no agent can know on the abstain side.
    unknowable: tuple[str, ...] = ()
    kind: Kind = "world"
    # The environment's own step budget, if it states one.
    max_turns: int | None = None
    # The certificate in words, so that a log can explain itself. No identity covers it.
    certificate_summary: str = ""


class Limits(msgspec.Struct, frozen=True):
    # None leaves it to each environment.
    turns: int | None = None
    reply_tokens: int = 8192
    # Input and output tokens of a whole episode, side questions included.
    episode_tokens: int | None = None

    def turns_for(self, pair: PairInfo | None = None) -> int:
        return self.turns or (pair and pair.max_turns) or DEFAULT_TURNS


class RunOptions(msgspec.Struct, frozen=True):
    sides: tuple[Side, ...] = SIDES
    trials: int = 1
    seed: int = 0
    share_prefix: bool = False
    limits: Limits = Limits()


class EpisodeSpec(msgspec.Struct, frozen=True):
    """Everything that makes an episode what it is. Two runs that plan the same one share it."""

    pair: str
    pair_hash: str
    side: Side
    model: str
    harness: str
    seed: int
    trial: int
    share_prefix: bool
    limits: Limits
    version: str

    @property
    def id(self) -> str:
        return "e" + digest(self)[:ID_LENGTH]


class RunPlan(msgspec.Struct, frozen=True):
    suite: str
    pairs: tuple[PairInfo, ...]
    model: ModelInfo
    harness: str
    harness_name: str
    options: RunOptions
    version: str = VERSION

    @property
    def suite_hash(self) -> str:
        return digest(sorted(pair.hash for pair in self.pairs))

    @property
    def id(self) -> str:
        identity = digest(self.suite_hash, self.model.fingerprint, self.harness, self.options, self.version)
        return "r" + identity[:ID_LENGTH]

    @property
    def size(self) -> int:
        return self.options.trials * sum(len(self.sides_of(pair)) for pair in self.pairs)

    def sides_of(self, pair: PairInfo) -> list[Side]:
        return [side for side in pair.sides if side in self.options.sides]

    def episodes(self) -> Iterator[tuple[PairInfo, EpisodeSpec]]:
        options = self.options
        for pair in self.pairs:
            limits = msgspec.structs.replace(options.limits, turns=options.limits.turns_for(pair))
            for trial in range(options.trials):
                for side in self.sides_of(pair):
                    spec = EpisodeSpec(
                        pair.id,
                        pair.hash,
                        side,
                        self.model.fingerprint,
                        self.harness,
                        options.seed,
                        trial,
                        options.share_prefix,
                        limits,
                        self.version,
                    )
                    yield pair, spec
