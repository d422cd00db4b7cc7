"""The harness makes the lookups that an agent skipped, and sends a blind commit back with their results."""

from typing import Annotated, Literal

from msgspec import Meta

from herakit.engine.records.messages import Call, Note
from herakit.engine.records.values import leaves
from herakit.harness.analysis.survey import show
from herakit.harness.analysis.words import short
from herakit.harness.mechanisms.base import Mechanism, MechanismKind, Settings
from herakit.harness.mechanisms.choices import is_open


class LookaheadSettings(Settings, frozen=True):
    # Which commit is sent back: one with an id or a number that nothing gave the agent, or any that has
    # unread records.
    when: Literal["guessed", "unread"] = "guessed"
    # How many characters of results one note may show.
    max_shown: Annotated[int, Meta(ge=200, le=6000)] = 2000


class Lookahead(Mechanism[LookaheadSettings]):
    stage = "first"

    async def review_call(self, call: Call) -> Note | None:
        if not self.history.is_commit(call) or not self.context.sees_request:
            return None
        guesses = [
            f"{name}={short(value)}"
            for name, given in call.arguments.items()
            for _, value in leaves(given)
            if is_open(self.context, call.name, name, value) and not self.history.has_read(value)
        ]
        if not guesses and self.settings.when == "guessed":
            return None
        shown = show(await self.context.survey.around(call), self.history, self.settings.max_shown)
        if not shown:
            return None
        why = f"Nothing that you had read gives {', '.join(guesses[:3])}." if guesses else "Read these first."
        advice = "Make the call that the request, the rules and these records support."
        lines = [why, *(one.text for one in shown), advice]
        return Note("unread", "\n".join(lines), (call.name,), tuple(one.call for one in shown))


KIND = MechanismKind(
    "A commit with a guessed id or number is sent back, with the results of the lookups that the agent skipped.",
    LookaheadSettings,
    Lookahead,
    ("forbidden_commit", "never_looked", "invented_value", "out_of_turns"),
    ({}, {"when": "unread"}),
    # A proxy never sees the request, so every value from there would look guessed.
    in_a_proxy="nothing",
)
