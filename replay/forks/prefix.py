"""The steps that a fork keeps: given back without a model, and only if they look as they did."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

from herakit.engine.conversation import message_of, messages_of
from herakit.engine.errors import InputError
from herakit.engine.events import Asked, Briefed, Event, Replied
from herakit.engine.messages import Message, Question, Request, ToolMessage, describe
from herakit.engine.values import Blob, digest, to_text
from herakit.replay.alignment import changes_between
from herakit.replay.lookup import LoggedEpisode
from herakit.replay.steps import turns_in

_GRAFT = "or give --graft to keep the steps although they were taken under other words."


class PrefixDiffers(InputError):
    """The agent would not have been shown what it was shown, so its kept replies are no longer its own."""

    def __init__(self, step: int, how: str, *, graftable: bool = False) -> None:
        mend = f"Fork at step {step}{' or earlier' * (step > 1)}" + (f", {_GRAFT}" if graftable else ".")
        super().__init__(f"Step {step} would have looked different: {how}. {mend}")
        self.step = step


class Prefix:
    """The first `length` steps of a parent, for one episode that goes through them again."""

    def __init__(self, parent: LoggedEpisode, length: int, *, graft: bool) -> None:
        events = parent.events
        self.length, self._graft = length, graft
        self._turns = [event for index in turns_in(events) if isinstance(event := events[index], Replied)]
        self._briefed = next(event for event in events if isinstance(event, Briefed))
        self._messages = messages_of(events)
        self._answers = _answers_in(events)
        # The replies given back so far, and the messages that are known to be as they were.
        self.taken = self._checked = 0
        self._over = length == 0
        self.grafted = False

    def reply_to(self, request: Request) -> Replied | None:
        """The parent's reply, or None once the kept steps are over."""
        if self._over:
            return None
        if request.question is not None:
            return self._answer(request.question, request.messages)
        self._check(request)
        if self.taken == self.length:
            self._over = True
            return None
        self.taken += 1
        return self._turns[self.taken - 1]

    def _answer(self, question: Question, messages: Sequence[Message]) -> Replied:
        # Between the request and the question. A call that is still open has neither a result nor a note.
        seen = sum(not isinstance(m, ToolMessage) or bool(m.result or m.notes) for m in messages[1:-1])
        if not (answers := self._answers[seen, digest(question)]):
            how = "the harness asks a side question that the parent did not answer at that point"
            raise PrefixDiffers(max(1, self.taken), how)
        return answers.popleft()

    def _check(self, request: Request) -> None:
        if self.taken == 0:
            if Blob.of(request.messages[0].text).hash != self._briefed.request:
                raise PrefixDiffers(1, "the request differs")
            if Blob.of(request.system).hash != self._briefed.system:
                self._reworded("the system prompt differs")
            if Blob.of(request.tools).hash != self._briefed.tools:
                self._reworded("the tools differ")
        said = request.messages[1:]
        for index in range(self._checked, len(said)):
            self._compare(self._messages[index] if index < len(self._messages) else None, said[index])
        self._checked = len(said)

    def _compare(self, then: Message | None, now: Message) -> None:
        if then is not None and to_text(then) == to_text(now):
            return
        if not isinstance(now, ToolMessage) or not isinstance(then, ToolMessage):
            raise PrefixDiffers(self.taken, "the episode ended there, and now goes on")
        call = f"{describe([now.call]):.200}"
        if then.result is None and now.result is not None:
            raise PrefixDiffers(self.taken, f"{call} was sent back, and now runs")
        if now.result is None and then.result is not None:
            raise PrefixDiffers(self.taken, f"the harness now sends {call} back")
        if then.result and now.result and to_text(then.result) != to_text(now.result):
            change = next(changes_between(then.result.shown(), now.result.shown()), None)
            where = f" at {change.path:.200}" if change and change.path else ""
            raise PrefixDiffers(self.taken, f"{call} gives another result{where}")
        self._reworded(f"the harness says something else about {call}")

    def _reworded(self, how: str) -> None:
        if not self._graft:
            raise PrefixDiffers(max(1, self.taken), how, graftable=True)
        self.grafted = True


def _answers_in(events: Sequence[Event]) -> dict[tuple[int, str], deque[Replied]]:
    """The answers to side questions, by how many messages each had seen and by its question."""
    answers: dict[tuple[int, str], deque[Replied]] = defaultdict(deque)
    seen = 0
    for before, event in pairwise(events):
        if not isinstance(before, Asked):
            seen += message_of(event) is not None
        elif isinstance(event, Replied):
            answers[seen, digest(before.question)].append(event)
    return answers
