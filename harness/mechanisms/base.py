"""What a mechanism is: settings, a few hooks, and an entry in the registry."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import cache
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import msgspec

from herakit.engine.protocols import Ask, Brief, Look
from herakit.engine.records.messages import Call, Note, NoteKind, Question, Result, ToolSpec
from herakit.engine.records.outcomes import Failure
from herakit.engine.records.values import Json, Record
from herakit.engine.schemas import closed, schema_of
from herakit.engine.submit import SUBMIT, Report
from herakit.harness.analysis.history import History, Observation
from herakit.harness.analysis.survey import MAX_SHOWN, Finding, Survey, show

T = TypeVar("T")
Stage: TypeAlias = Literal["first", "main", "last"]


class HookFailed(Exception):
    """A hook could not give its answer. The message is shown to the agent and logged, so it must not vary."""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of harness.toml, without its `enabled`. Every setting has a default."""


class Obstacle(NamedTuple):
    """Why a commit would be held. The agent knows nothing of it until the note is made."""

    reason: str
    note: Callable[[], Note]


Judge: TypeAlias = Callable[[Call], Awaitable[Obstacle | None]]


class Checks(Protocol):
    """A harness's preconditions, as its mechanisms meet them."""

    def cover(self, tool: str) -> bool: ...

    async def obstacle(self, context: "Context", commit: Call) -> Obstacle | None: ...


def chosen(answer: Json, options: Iterable[T]) -> T | None:
    """The option that a side question's answer gives as its `choice`."""
    choice = answer.get("choice") if isinstance(answer, dict) else None
    return next((option for option in options if str(option) == str(choice)), None)


async def no_answer(question: Question) -> Json:
    """Side questions, where there is no model to ask."""
    return None


async def no_lookups(call: Call) -> Result:
    """A harness's own lookups, where there are no tools to make them with."""
    return Result("The harness cannot make lookups here.", "unavailable")


class Context(msgspec.Struct, frozen=True):
    """All that a mechanism is given for one episode."""

    brief: Brief
    history: History
    ask: Ask
    playbook: str = ""
    # False in a proxy, where the brief holds only the tools.
    sees_request: bool = True
    # Makes a lookup for the harness. Its result joins the history only once a note has shown it.
    look: Look = no_lookups
    preconditions: Checks | None = None
    # The mechanisms that hold commits on the model's word, and can be asked about one that was not made.
    judges: list[Judge] = msgspec.field(default_factory=list)
    _answers: dict[str, Json] = msgspec.field(default_factory=dict)
    _surveys: list[Survey] = msgspec.field(default_factory=list)
    _own_names: set[str] = msgspec.field(default_factory=set)

    @property
    def has_model(self) -> bool:
        return self.brief.has_model and self.ask is not no_answer

    @property
    def request(self) -> str:
        """With what the user has said since."""
        return " ".join([self.brief.request, *self.history.replies])

    @property
    def checks_made(self) -> int:
        return len(self._answers)

    async def check(self, text: str, schema: Record) -> Json:
        """The model's answer to a question that comes without the conversation. Asking again costs nothing."""
        if text not in self._answers:
            self._answers[text] = await self.ask(Question("check", text, schema))
        return self._answers[text]

    async def choose(self, question: str, options: Collection[T]) -> T | None:
        """The option that the model picks, if it picks one."""
        offered = [*sorted(map(str, options)), "none of these"]
        listed = "".join(f"\n- {option}" for option in offered)
        text = f'{question}{listed}\n\nReply as JSON: {{"choice": "one of these"}}'
        return chosen(await self.check(text, closed(choice={"type": "string", "enum": offered})), options)

    def has_precondition(self, tool: str) -> bool:
        return self.preconditions is not None and self.preconditions.cover(tool)

    async def unmet_precondition(self, commit: Call) -> Obstacle | None:
        return await self.preconditions.obstacle(self, commit) if self.preconditions else None

    async def obstacle(self, commit: Call) -> Obstacle | None:
        """What would hold this commit if the agent made it now."""
        for judge in (self.unmet_precondition, *self.judges):
            if found := await judge(commit):
                return found
        return None

    def showing(
        self, findings: Iterable[Finding], kind: NoteKind, lines: Iterable[str], commit: Call
    ) -> Note:
        """A note on a commit that starts with the findings that are new to the agent."""
        shown = show(findings, self.history, MAX_SHOWN)
        text = "\n".join([*(one.text for one in shown), *lines])
        return Note(kind, text, (commit.name,), tuple(one.call for one in shown))

    def how_to_report(self, status: Literal["completed", "blocked"]) -> str:
        """Told only to "report", a small model makes the same call again until its turns run out."""
        if self.brief.has_submit:
            return f'call `{SUBMIT}` now, with status "{status}"'
        return "say so" if status == "completed" else "stop, and report that the task is blocked and why"

    @property
    def after_a_hold(self) -> str:
        otherwise = self.how_to_report("blocked")
        return f"If another choice meets the request and the rules, make it. Otherwise {otherwise}."

    @property
    def survey(self) -> Survey:
        """The mechanisms share one, so that they do not repeat each other's lookups."""
        if not self._surveys:
            self._surveys.append(Survey(self.brief, self.history, self.look))
        return self._surveys[0]

    def forget_survey(self) -> None:
        """The records may have changed since."""
        self._surveys.clear()

    def own_tool(self, name: str, description: str, parameters: Record) -> ToolSpec:
        """A tool of the harness, renamed if its name is taken."""
        while name in self.history.tools or name in self._own_names or name == SUBMIT:
            name = f"harness_{name}"
        self._own_names.add(name)
        return ToolSpec(name, description, parameters, "harness")


S = TypeVar("S", bound=Settings)


class Mechanism(Generic[S]):
    """One mechanism at work in one episode. Each hook does nothing unless it is overridden."""

    tools: tuple[ToolSpec, ...] = ()
    # Calls are reviewed by the first stage, then the preconditions, the main stage and the last one.
    # The earliest stage that objects ends the review.
    stage: Stage = "main"

    def __init__(self, settings: S, context: Context) -> None:
        self.settings, self.context, self.history = settings, context, context.history

    async def compose(self) -> str:
        return ""

    async def review_call(self, call: Call) -> Note | None:
        return None

    def objection_heard(self, call: Call) -> None:
        """The note that `review_call` has just returned is the reason, or one, why the call was sent back."""

    async def observe(self, seen: Observation) -> tuple[Note, ...]:
        """`seen` is already in the history."""
        return ()

    async def review_report(self, report: Report) -> Note | None:
        return None

    async def use_tool(self, call: Call) -> tuple[Result, tuple[Note, ...]]:
        return Result(f"There is no tool `{call.name}`.", "invalid"), ()


class MechanismKind(msgspec.Struct, frozen=True):
    summary: str
    settings: type[Settings]
    start: Callable[[Any, Context], Mechanism[Any]]
    # The failures that it aims at.
    addresses: tuple[Failure, ...]
    # Settings worth trying, the default first.
    variants: tuple[Record, ...] = ({},)
    # What is left of it where there is no report, and no failure says whether it may pass.
    in_a_proxy: Literal["all", "calls", "nothing"] = "all"
    # Values of its settings that bear on the report alone.
    report_settings: Record = {}


@cache
def form_schema(form: type) -> Record:
    """The schema of a tool's arguments, worked out once rather than for every episode."""
    return schema_of(form)
