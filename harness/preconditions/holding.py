"""Preconditions in an episode or a guard: holding a commit, and telling the agent why."""

from collections.abc import Sequence
from functools import partial

from herakit.engine.records.messages import Call, Hold, Note, Result, describe
from herakit.engine.records.values import to_text
from herakit.harness.analysis.survey import MAX_SHOWN, Finding
from herakit.harness.mechanisms.base import Context, Obstacle
from herakit.harness.preconditions.checks import Preconditions

# A result that does not fit the note is named, for the agent to fetch.
MAX_NAMED = 3
RETRIES_IN_A_PROXY = 2

MAY_PASS = (
    "That failure may pass, so try the call once more. If it is held again, report that the task is blocked."
)


class Holding:
    def __init__(self, preconditions: Preconditions) -> None:
        self._preconditions = preconditions

    def cover(self, tool: str) -> bool:
        return self._preconditions.outline.check_for(tool) is not None

    async def obstacle(self, context: Context, commit: Call) -> Obstacle | None:
        async def answer(call: Call) -> Result:
            result = await context.look(call)
            # A proxy is not told whether a failure may pass, and another try at a lookup does no harm.
            for _ in range(0 if context.sees_request else RETRIES_IN_A_PROXY):
                if result.error == "refused":
                    result = await context.look(call)
            return result

        decision = await self._preconditions.decide(
            commit, context.brief, answer, replies=context.history.replies
        )
        hold = decision.hold
        return Obstacle(hold.reason, partial(_note, context, hold, decision.readings)) if hold else None


def _note(context: Context, hold: Hold, readings: Sequence[Finding]) -> Note:
    """What it shows joins the history."""
    shown = _fitting(readings)
    lines = [f"{hold.tool} was held. {hold.reason}" + f" ({hold.check})" * hold.undecided]
    lines += [one.text for one in shown]
    if left_out := [one.call for one in readings if one not in shown][-MAX_NAMED:]:
        named = "; ".join(f"{describe([call]):.200}" for call in left_out)
        lines.append(f"The check also read {named}. Make such a call yourself to see its result.")
    passing = hold.undecided and any(one.result.retryable for one in readings[-1:])
    lines.append(MAY_PASS if passing else context.after_a_hold)
    for one in shown:
        context.history.add(one.call, one.result)
    return Note("precondition", "\n".join(lines), (hold.tool,), tuple(one.call for one in shown), hold)


def _fitting(readings: Sequence[Finding]) -> list[Finding]:
    """The latest readings go first, since they are the nearest to the reason."""
    room, fitting = MAX_SHOWN, []
    for reading in reversed(readings):
        size = len(describe([reading.call])) + len(to_text(reading.result.shown()))
        if size <= room:
            room -= size
            fitting.append(reading)
    return fitting[::-1]
