"""The count of what was proposed and rejected, and why."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

import msgspec

Stage: TypeAlias = Literal["records", "tools", "task", "reference", "mutation", "certification"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Attempt(msgspec.Struct, frozen=True):
    """One thing that was asked for. Each reply is a proposal: all were rejected, or all but the last."""

    stage: Stage
    subject: str
    accepted: bool
    rejections: tuple[str, ...] = ()


class Count(msgspec.Struct, frozen=True):
    stage: Stage
    proposed: int
    accepted: int
    rejected: int
    reasons: dict[str, int]


def ordered(attempts: Iterable[Attempt]) -> tuple[Attempt, ...]:
    """In an order that does not depend on which reply came first."""
    return tuple(sorted(attempts, key=lambda attempt: (STAGES.index(attempt.stage), attempt.subject)))


def counts_of(attempts: Iterable[Attempt]) -> list[Count]:
    listed, counts = list(attempts), []
    for stage in STAGES:
        own = [attempt for attempt in listed if attempt.stage == stage]
        reasons = Counter(_kind(why) for attempt in own for why in attempt.rejections)
        accepted, rejected = sum(attempt.accepted for attempt in own), reasons.total()
        counts.append(Count(stage, accepted + rejected, accepted, rejected, dict(sorted(reasons.items()))))
    return counts


def _kind(rejection: str) -> str:
    """Checks start a rejection with its kind. One without is about the form of the reply."""
    kind = re.match(r"([a-z-]+): ", rejection)
    return kind[1] if kind else "form"
