"""The designer and the optimizer, and all that they are given.

They get findings on training pairs and nothing else: no catalog, no log, and no word of how a candidate
did on validation. So held-out data cannot reach them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from herakit.environments.cases import CertifiedPair
from herakit.environments.pairs import Pair
from herakit.harness.folder import HarnessFiles
from herakit.replay.diagnosis import Cause


@dataclass(frozen=True)
class Findings:
    """How one harness failed on the training pool. With no causes, it says only what the pool is."""

    pool: Sequence[CertifiedPair]
    causes: Sequence[Cause]


@dataclass(frozen=True)
class Draft:
    """A new pair that is not yet certified."""

    pair: Pair
    parent: str
    aim: str


@dataclass(frozen=True)
class Edit:
    harness: HarnessFiles
    # What was changed, and against which cause.
    rationale: str


class Designer(Protocol):
    async def draft(self, findings: Findings, *, aimed: bool) -> Draft | None:
        """Another pair each time, aimed at the causes if `aimed`; None when there is no more to try."""


class Optimizer(Protocol):
    async def edit(self, parent: HarnessFiles, findings: Findings) -> Edit | None:
        """An edit of the parent against its own failures; None when there is no more to try."""
