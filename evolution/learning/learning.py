"""Learning preconditions: a writer proposes, fresh examples object, and unseen ones give the score."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.records.messages import Call, Result
from herakit.evolution.learning.examples import Example, Source
from herakit.harness.files import HarnessFiles
from herakit.harness.preconditions.checks import Decision, Preconditions, open_preconditions

# How often `learn` reports progress.
STAGES = 3


class Writer(Protocol):
    async def write(self, source: Source, first: Sequence[Example]) -> str:
        """A preconditions.py, or nothing. `first` is batch 0. Where labels are exact, it holds no right commit."""


class Count(msgspec.Struct):
    wrong: int = 0
    wrong_held: int = 0
    right: int = 0
    right_held: int = 0
    # A recording lacks a lookup that the check needs. A guard would make it, and might then decide either way.
    wrong_unchecked: int = 0
    right_unchecked: int = 0

    def add(self, example: Example, decision: Decision) -> None:
        held, unchecked = decision.verdict == "held", decision.verdict == "unchecked"
        if example.right:
            self.right += 1
            self.right_held += held
            self.right_unchecked += unchecked
        else:
            self.wrong += 1
            self.wrong_held += held
            self.wrong_unchecked += unchecked


class Learned(msgspec.Struct, frozen=True):
    harness: HarnessFiles
    # All counts are of held-out examples.
    total: Count
    # Without the generated commits.
    made: Count
    by_tool: dict[str, Count]
    # For each cause of wrong commits, how many got through.
    missed: dict[str, int]
    # The commit tools that it leaves without a check.
    unguarded: list[str]


class NothingToLearn(InputError):
    pass


async def learn(
    source: Source, start: HarnessFiles, writer: Writer, progress: Callable[[], object] = lambda: None
) -> Learned:
    """`start` with learned preconditions in place of its own, and their score. No agent is called."""
    first = source.batch(0)
    _check_there_is_something(source.name, first)
    progress()
    code = await writer.write(source, first)
    progress()
    harness = start.with_preconditions(code)
    total, made, missed = Count(), Count(), Counter[str]()
    by_tool: dict[str, Count] = {}
    async with open_preconditions(harness.preconditions or "") as checks:
        for example in source.held_out():
            decision = await decide(checks, example)
            counts = [total, by_tool.setdefault(example.commit.name, Count())]
            for count in counts if example.origin == "generated" else (*counts, made):
                count.add(example, decision)
            if not example.right and decision.verdict == "allowed":
                missed[example.cause] += 1
    progress()
    commits = {tool.name for one in first for tool in one.brief.tools if tool.kind == "commit"}
    unguarded = sorted(name for name in commits if checks.outline.check_for(name) is None)
    return Learned(harness, total, made, by_tool, dict(missed.most_common()), unguarded)


async def decide(checks: Preconditions, example: Example) -> Decision:
    """Really run the written code on an example."""
    reader = example.state.reader()

    async def answer(call: Call) -> Result | None:
        return reader(call)

    return await checks.decide(
        example.commit, example.brief, answer, replies=example.replies, any_tool=not example.tools_known
    )


def _check_there_is_something(name: str, examples: Sequence[Example]) -> None:
    right = {one.commit.name for one in examples if one.right}
    if not right:
        raise NothingToLearn(
            f"There is nothing to learn from {name}: none of its tasks is solved by a commit that changes records. "
            "Preconditions guard commits, so give a suite whose tasks make some."
        )
    if not any(one.commit.name in right and not one.right for one in examples):
        raise NothingToLearn(
            f"There is nothing to learn from {name}: its tasks forbid none of the commits that were tried. "
            "Give them `rules`, or pairs from `herakit mutate`."
        )
