"""Where a fork's replies come from: the parent at first, and then a model, as a draw of the fork's own."""

from collections.abc import Iterator, Sequence

import anyio
from msgspec.structs import replace

from herakit.engine.calls import Replies
from herakit.engine.events import Replied
from herakit.engine.log.journal import Journal
from herakit.engine.messages import Call, Message, Reply, Request, Sampling, ToolMessage
from herakit.engine.plans import Fork
from herakit.engine.protocols import Model
from herakit.engine.values import digest
from herakit.replay.alignment import intent
from herakit.replay.forks.prefix import Prefix

# How many simulated agents are tried for one that would have taken the kept steps.
MAX_CANDIDATES = 200
# The one length and alphabet of a call's id that every provider takes.
_ID_LENGTH = 9


class Continuation:
    """`simulated` is the model itself, if it is one that costs nothing to consult."""

    def __init__(self, fork: Fork, prefix: Prefix, rest: Replies, simulated: Model | None = None) -> None:
        self.model = rest.model
        self._fork, self._prefix, self._rest, self._simulated = fork, prefix, rest, simulated
        self._sampling: Sampling | None = None

    async def get(self, key: str, request: Request, journal: Journal) -> Replied:
        if (kept := self._prefix.reply_to(request)) is not None:
            journal.record(kept)
            return kept
        draw, foreign = self._fork.draw, self._fork.foreign
        if foreign:
            request = replace(request, messages=tuple(_portable(request.messages, foreign)))
        if draw:
            self._sampling = self._sampling or await self._drawn(request)
            request = replace(request, sampling=self._sampling)
        # With neither, the request is one that a run could have made, and the two share its reply.
        return await self._rest.get(digest(key, draw, foreign) if draw or foreign else key, request, journal)

    async def _drawn(self, request: Request) -> Sampling:
        """The simulated agent derives its past from its seed too, so a new seed must agree with that past."""
        turns = [n for n, message in enumerate(request.messages) if isinstance(message, Reply)]
        turns, best, most = turns[: self._prefix.length], request.sampling, -1
        for attempt in range(MAX_CANDIDATES):
            await anyio.lowlevel.checkpoint()
            chance = digest(self._fork.draw, attempt)
            sampling = Sampling(request.sampling.pair, int(chance[:7], 16), int(chance[7:14], 16))
            agreed = await self._agreement(replace(request, sampling=sampling, question=None), turns)
            if agreed > most:
                best, most = sampling, agreed
            if agreed == len(turns):
                break
        return best

    async def _agreement(self, request: Request, turns: Sequence[int]) -> int:
        for count, index in enumerate(turns if self._simulated else ()):
            assert self._simulated is not None
            taken = request.messages[index]
            would = await self._simulated.reply(replace(request, messages=request.messages[:index]))
            if not isinstance(taken, Reply) or [*map(intent, taken.calls)] != [*map(intent, would.calls)]:
                return count
        return len(turns)


def _portable(messages: Sequence[Message], steps: int) -> Iterator[Message]:
    """The conversation, with nothing in its first steps that holds only for the model and prompt that made it.

    A provider refuses another's reasoning fields, and its own signed ones under another prompt.
    """
    step = answered = 0
    calls: tuple[Call, ...] = ()
    for message in messages:
        step += isinstance(message, Reply)
        if step > steps:
            yield message
        elif isinstance(message, Reply):
            calls = tuple(
                replace(call, id=digest("kept", step, n)[:_ID_LENGTH]) for n, call in enumerate(message.calls)
            )
            answered = 0
            yield Reply(message.text, calls, message.stop)
        elif isinstance(message, ToolMessage):
            answered += 1
            yield replace(message, call=calls[answered - 1])
        else:
            yield message
