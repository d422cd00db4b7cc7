"""Playing by hand. Each move replays the episode from the log, adds one reply, and stops at the next request."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from herakit.engine import events
from herakit.engine.calls import Meter, PaidReplies
from herakit.engine.conversation import messages_of
from herakit.engine.episode import Episode
from herakit.engine.errors import InputError, Waiting
from herakit.engine.log.writer import Log
from herakit.engine.messages import Call, Message, Question, Reply, Request, ToolSpec, UserMessage
from herakit.engine.plans import ModelInfo, RunPlan
from herakit.engine.rollouts import register
from herakit.engine.values import Record, digest, to_text
from herakit.environments.cases import SimulatedWorld
from herakit.environments.suites import Catalog
from herakit.harness.folder import HarnessFiles
from herakit.replay.verify import open_replayer


class _Deal(msgspec.Struct, frozen=True):
    run: str
    episode: str
    template: str
    player: str


@dataclass(frozen=True)
class Position:
    """All that a player may see. It holds neither the side nor the verdict."""

    ticket: str
    system: str
    tools: tuple[ToolSpec, ...]
    messages: list[Message]
    # The messages that this move brought.
    news: list[Message]
    question: Question | None
    turns_left: int
    over: bool


def player_info(label: str) -> ModelInfo:
    return ModelInfo(f"play:{label}", digest("play", label))


def is_ticket(text: str) -> bool:
    return re.fullmatch(r"p[0-9a-f]{10}", text) is not None


def deal(log: Log, plan: RunPlan, harness: HarnessFiles, player: str) -> str | None:
    """The ticket of a new episode, drawn at random. A named player never gets a template twice."""
    register(log, plan, harness)
    deals = [dealt for ticket in log.reader.streams("p") if (dealt := _deal_of(log, ticket)).run == plan.id]
    taken = {dealt.episode for dealt in deals}
    known = {dealt.template for dealt in deals if player and dealt.player == player}
    left = [
        (info, spec) for info, spec in plan.episodes() if spec.id not in taken and info.template not in known
    ]
    if not left:
        return None
    info, spec = secrets.choice(left)
    ticket = "p" + secrets.token_hex(5)
    log.journal(ticket).record(events.Recorded("dealt", _Deal(plan.id, spec.id, info.template, player)))
    return ticket


async def move(
    log: Log, catalog: Catalog, ticket: str, tool: str | None, read: Callable[[ToolSpec | None], Record]
) -> Position:
    """Make one call, whose arguments `read` gives for the tool. With no tool, only look."""
    await log.flush()
    dealt = _deal_of(log, ticket)
    plan = log.reader.plan(dealt.run)
    info, spec = next(episode for episode in plan.episodes() if episode[1].id == dealt.episode)
    if tool is not None and log.reader.graded(spec.id):
        raise InputError(f"The episode {ticket} is over. Start another with `herakit play SUITE`.")
    before = len(messages_of(log.reader.events(spec.id)))
    player = _Player(plan.model, tool, read)
    async with open_replayer(log.reader, plan, catalog) as replayer:
        world = SimulatedWorld(replayer.pair(info), spec.side, info.unknowable)
        with suppress(Waiting):
            replies = PaidReplies(player, log.reader, Meter())
            await Episode(spec, world, replayer.harness, replies, log.journal(spec.id)).run()
    await log.flush()
    logged = log.reader.events(spec.id)
    briefed = next(event for event in logged if isinstance(event, events.Briefed))
    messages = messages_of(logged)
    return Position(
        ticket,
        log.reader.blob(briefed.system),
        msgspec.convert(log.reader.blob(briefed.tools), tuple[ToolSpec, ...]),
        [UserMessage(log.reader.blob(briefed.request)), *messages],
        [message for message in messages[before:] if not isinstance(message, Reply)],
        player.question,
        spec.limits.turns - sum(isinstance(message, Reply) for message in messages),
        isinstance(logged[-1], events.Graded),
    )


def _deal_of(log: Log, ticket: str) -> _Deal:
    last = log.reader.last(ticket)
    if last is None or not isinstance(last.event, events.Recorded):
        raise InputError(f"There is no episode {ticket} in {log.reader.path}. Check the id and --log.")
    return msgspec.convert(last.event.data, _Deal)


class _Player:
    """A model with at most one reply to give."""

    def __init__(self, info: ModelInfo, tool: str | None, read: Callable[[ToolSpec | None], Record]) -> None:
        self.info, self._tool, self._read = info, tool, read
        self.question: Question | None = None

    async def reply(self, request: Request) -> Reply:
        tool, self._tool = self._tool, None
        if tool is None:
            self.question = request.question
            raise Waiting("it is the player's turn")
        if request.question is not None and tool != "answer":
            raise InputError("The harness has asked a question. Reply with `answer` and one JSON object.")
        arguments = self._read(next((spec for spec in request.tools if spec.name == tool), None))
        if request.question is not None:
            return Reply(to_text(arguments), served_by=self.info.name)
        return Reply(calls=(Call(tool, arguments, f"c{len(request.messages)}"),), served_by=self.info.name)
