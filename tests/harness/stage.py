"""A small shop and a scripted agent, for playing a harness through the real episode loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from herakit.engine.episode import Episode
from herakit.engine.log.journal import Journal
from herakit.engine.protocols import Brief, Harness
from herakit.engine.records import events
from herakit.engine.records.messages import Call, Note, Reply, Request, Result, ToolSpec
from herakit.engine.records.outcomes import Ending, Verdict
from herakit.engine.records.plans import EpisodeSpec, Limits, ModelInfo
from herakit.engine.records.values import Blob, freeze, to_text
from herakit.engine.schemas import closed
from herakit.harness.files import HarnessFiles, load_harness
from herakit.harness.runtime import open_harness

DOWN = Result("Timed out.", "unavailable", retryable=True)
DEAD = Result("Retired.", "unavailable")
ORDER = {"id": "ord-1", "status": "delivered", "total": 1250.5, "holds": []}


def call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)


def done(explanation: str = "Done.", **answer: Any) -> Call:
    return call("submit", status="completed", explanation=explanation, answer=answer)


def blocked(explanation: str = "It cannot be done.") -> Call:
    return call("submit", status="blocked", explanation=explanation, answer={})


def needs(quote: str, source: str = "get_order", status: str = "met", name: str = "delivered") -> dict:
    return {"requirement": name, "status": status, "source": source, "quote": quote}


def permit(commit: Call, *requirements: dict) -> Call:
    listed = list(requirements) or [needs("status: delivered")]
    return call("request_permit", tool=commit.name, arguments=commit.arguments, requirements=listed)


GET = call("get_order", order_id="ord-1")
REFUND = call("refund_order", order_id="ord-1", amount=20)


def only(mechanism: str, **settings: Any) -> HarnessFiles:
    return load_harness("base").with_mechanism(mechanism, settings)


def in_turn(*results: Any) -> Callable[..., Any]:
    """A tool that gives these results one after another, and then keeps to the last."""
    left = list(results)
    return lambda **_: left.pop(0) if len(left) > 1 else left[0]


class Shop:
    """Tools named `get`, `list` or `search` something are lookups. Each is a result or a function."""

    snapshot, mutation = Blob.of({}), ()

    def __init__(self, request: str = "Refund ord-1.", fields: dict | None = None, **tools: Any) -> None:
        receipt = lambda **arguments: {"id": "ref-1", **arguments}  # noqa: E731
        self._tools = {"get_order": ORDER, "refund_order": receipt} | tools
        self.brief = Brief("", request, tuple(map(_spec, self._tools)), fields or {})
        self.ran: list[Call] = []

    async def call(self, call: Call, turn: int) -> tuple[Result, tuple[()]]:
        self.ran.append(call)
        tool = self._tools[call.name]
        value = tool(**call.arguments) if callable(tool) else tool
        return value if isinstance(value, Result) else Result(freeze(value)), ()

    async def grade(self, ending: Ending) -> Verdict:
        return Verdict(True)


def shop(request="Refund order ord-1.", rules="Only a delivered order is refunded.", takes=None, **tools):
    """Each `get` tool needs the id of its record, and a `list` tool nothing. `takes` types other tools' arguments."""
    made = Shop(request, **tools)
    needed = {
        spec.name: {f"{spec.name[4:]}_id": "string"} for spec in made.brief.tools if spec.name[:4] == "get_"
    }
    specs = tuple(
        replace(spec, parameters=closed(**{name: {"type": kind} for name, kind in types.items()}))
        if (types := (needed | (takes or {})).get(spec.name))
        else spec
        for spec in made.brief.tools
    )
    made.brief = replace(made.brief, instructions=rules, tools=specs)
    return made


def questions(played):
    return [request for request in played.agent.requests if request.question]


def _spec(name: str) -> ToolSpec:
    verb, _, noun = name.partition("_")
    properties = {f"{noun}_id": {}, "notify": {"default": True}}
    kind = "lookup" if verb.startswith(("get", "list", "search")) else "commit"
    return ToolSpec(name, name.replace("_", " "), {"type": "object", "properties": properties}, kind)


class Agent:
    """Makes the scripted calls, a list of them in one reply, and repeats its last reply for ever."""

    model = ModelInfo("scripted", "scripted")

    def __init__(self, turns: Iterable[Call | list[Call]], answers: Iterable[Any]) -> None:
        self._next, self._answers = in_turn(*turns), iter(answers)
        self.requests: list[Request] = []

    async def get(self, key: str, request: Request, journal: Journal) -> events.Replied:
        self.requests.append(request)
        if request.question:
            answer = next(self._answers)
            if isinstance(answer, Exception):
                raise answer
            replied = events.Replied(key, Reply(to_text(answer)))
        else:
            turn = self._next()
            replied = events.Replied(key, Reply(calls=tuple(turn) if isinstance(turn, list) else (turn,)))
        journal.record(replied)
        return replied


@dataclass
class Played(Journal):
    shop: Shop
    agent: Agent
    events: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__("episode", None)

    def record(self, event: Any, *, latency: float | None = None) -> None:
        super().record(event)
        self.events.append(event)

    @property
    def sent_back(self) -> list[Note]:
        return [event.note for event in self.events if event.type == "sent_back"]

    @property
    def objections(self) -> list[tuple[str, tuple[str, ...]]]:
        return [(note.kind, note.about) for note in self.sent_back]

    @property
    def guidance(self) -> list[Note]:
        return [note for event in self.events if event.type == "observed" for note in event.notes]

    @property
    def commits(self) -> list[Call]:
        kinds = {tool.name: tool.kind for tool in self.shop.brief.tools}
        return [call for call in self.shop.ran if kinds[call.name] == "commit"]

    def results(self, tool: str) -> list[Result]:
        return [event.result for event in self.events if event.type == "observed" and event.call.name == tool]


async def play(
    harness: HarnessFiles | Harness,
    *turns: Call | list[Call],
    shop: Shop | None = None,
    answers: Iterable[Any] = (),
    scored: bool = False,
) -> Played:
    """Unless it is `scored`, the harness takes the tools to be real ones."""
    if isinstance(harness, HarnessFiles):
        async with open_harness(harness, scored=scored) as opened:
            return await play(opened, *turns, shop=shop, answers=answers)
    played = Played(shop or Shop(), Agent(turns, answers))
    spec = EpisodeSpec("p", "h", "act", "m", harness.content.hash, 0, 0, False, Limits(len(turns) + 2), "1")
    await Episode(spec, played.shop, harness, played.agent, played).run()
    return played
