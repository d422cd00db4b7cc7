"""What has happened in one episode, as far as a harness may know it. All mechanisms share one history."""

from collections import defaultdict

import msgspec

from herakit.engine.protocols import Brief
from herakit.engine.records.messages import Call, Result, ToolKind
from herakit.engine.records.values import Json, Record, canonical
from herakit.harness.analysis.matching import Corpus

REQUEST = "request"


class Observation(msgspec.Struct, frozen=True):
    call: Call
    result: Result
    kind: ToolKind
    # How many commits had run before it. Results of different eras may differ without conflicting.
    era: int
    # The reply that made the call, counted from 1. It is 0 in a guard, which sees no replies.
    turn: int = 0

    @property
    def ok(self) -> bool:
        return self.result.error is None


class History:
    def __init__(self, brief: Brief, *, real_tools: bool = False) -> None:
        self._real_tools = real_tools
        self.tools = {tool.name: tool for tool in brief.tools}
        self.observations: list[Observation] = []
        self.era = self.turn = 0
        self.tried: set[str] = set()
        # What the user has said since the request.
        self.replies: list[str] = []
        # The observations of each distinct call, oldest first.
        self.by_call: dict[bytes, list[Observation]] = {}
        self.sources: defaultdict[str, Corpus] = defaultdict(Corpus)
        self.sources[REQUEST] = Corpus(
            brief.request, brief.instructions, *(t.description for t in brief.tools)
        )

    @property
    def live(self) -> bool:
        """Whether the world may change by itself. A run that sees no replies is scored as a guard, where it does."""
        return self._real_tools or not self.turn

    def add(self, call: Call, result: Result) -> Observation:
        seen = Observation(call, result, self.tools[call.name].kind, self.era, self.turn)
        self.observations.append(seen)
        self.by_call.setdefault(self.key(call), []).append(seen)
        if result.error != "invalid":
            self.tried.add(call.name)
            self.sources[call.name].add(result.shown())
        # A commit that timed out may have taken effect all the same.
        self.era += seen.kind == "commit" and result.error in (None, "unavailable")
        return seen

    def key(self, call: Call) -> bytes:
        """Equal for calls that mean the same: key order, 3 or 3.0, and spelled-out defaults do not count."""
        schemas = self.parameters(call.name)
        defaults = {
            name: s["default"] for name, s in schemas.items() if isinstance(s, dict) and "default" in s
        }
        given = defaults | call.arguments
        # A null counts only where it overrides a default.
        meant = {name: v for name, v in given.items() if v is not None or defaults.get(name) is not None}
        return canonical((call.name, _plain(meant)))

    def parameters(self, name: str) -> Record:
        """The schema of each of a tool's arguments. Some servers write null for a tool that takes none."""
        listed = self.tools[name].parameters.get("properties") if name in self.tools else None
        return listed if isinstance(listed, dict) else {}

    def required(self, name: str) -> list[str]:
        """The arguments that a tool cannot do without."""
        return self.tools[name].parameters.get("required") or []

    def earlier(self, call: Call) -> list[Observation]:
        return self.by_call.get(self.key(call), [])

    def is_commit(self, call: Call) -> bool:
        return call.name in self.tools and self.tools[call.name].kind == "commit"

    def named(self, kind: ToolKind) -> list[str]:
        return [name for name, tool in self.tools.items() if tool.kind == kind]

    def has_read(self, value: Json) -> bool:
        return any(self.sources[tool].holds(str(value)) for tool in self.tried)

    def source_of(self, quote: str) -> str | None:
        return next((name for name, corpus in self.sources.items() if corpus.holds(quote)), None)


def _plain(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
