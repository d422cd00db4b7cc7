"""A request for several commits is planned in a side question, and the agent is kept to that plan.

If the request ties them together, the later ones are checked before the first is made.
"""

import re
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from herakit.engine.records.messages import Call, Note, describe
from herakit.engine.records.values import Record, is_number
from herakit.engine.schemas import closed
from herakit.engine.submit import Report
from herakit.harness.analysis.history import Observation
from herakit.harness.analysis.records import entity_of
from herakit.harness.analysis.words import topics
from herakit.harness.mechanisms.base import Context, Mechanism, MechanismKind, Settings
from herakit.harness.mechanisms.choices import is_open, with_choices

MAX_STEPS = 6

_TIED = r"both or neither|all or (?:none|nothing)|(?:do|make) (?:both|neither)"
_SEVERAL = re.compile(rf"\b(?:{_TIED}|then)\b", re.IGNORECASE)
_BRANCHES = re.compile(r"\b(if|otherwise|else|unless|either|depending)\b", re.IGNORECASE)

QUESTION = """Tools:
{tools}

Request: {request}

Which calls does the request ask for, in order? Give null for an argument that the request does not state. \
Reply as JSON: {{"calls": [{{"name": "...", "arguments": {{...}}}}]}}"""


class _Planned(msgspec.Struct, frozen=True):
    name: str
    arguments: Record


class _Plan(msgspec.Struct, frozen=True):
    calls: tuple[_Planned, ...]


class Steps(Mechanism[Settings]):
    stage = "first"

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        # The planned commits, with null for each open argument. None until the first commit.
        self._plan: list[Call] | None = None
        self._made: list[Call] = []
        self._heard: set[bytes] = set()

    @property
    def _left(self) -> list[Call]:
        """A plan no longer holds once the user has said more."""
        return [] if self.history.replies else [step for step in self._plan or () if step not in self._made]

    async def review_call(self, call: Call) -> Note | None:
        history = self.history
        if not history.is_commit(call) or not self.context.has_model or history.replies:
            return None
        if self._plan is None:
            self._plan = await self._ask_for_plan()
        if not self._left or history.key(call) in self._heard:
            return None
        if not history.era and (held := await self._held_later()):
            return held
        if any(_is_step(call, step) for step in self._left):
            return None
        return await self._next(f"{call.name} has not run. ")

    def objection_heard(self, call: Call) -> None:
        self._heard.add(self.history.key(call))

    async def observe(self, seen: Observation) -> tuple[Note, ...]:
        made = next((step for step in self._left if _is_step(seen.call, step)), None)
        if made is None or not seen.ok:
            return ()
        self._made.append(made)
        return (await self._next(),) if self._left else ()

    async def review_report(self, report: Report) -> Note | None:
        if report.status != "completed" or not self._left:
            return None
        return await self._next("The request is not finished. ")

    async def _ask_for_plan(self) -> list[Call]:
        request, history = self.context.request, self.history
        if not _SEVERAL.search(request) or _BRANCHES.search(request):
            return []
        tools = {name: _scalars(history.parameters(name)) for name in history.named("commit")}
        lines = (f"- {name}({', '.join(tools[name])}): {history.tools[name].description}" for name in tools)
        question = QUESTION.format(tools="\n".join(lines), request=request)
        try:
            plan = msgspec.convert(await self.context.check(question, _schema(tools)), _Plan)
        except msgspec.ValidationError:
            return []
        stated = (self._stated(one, tools[one.name]) for one in plan.calls if one.name in tools)
        steps = list({history.key(step): step for step in stated}.values())
        return steps if 1 < len(steps) <= MAX_STEPS else []

    def _stated(self, planned: _Planned, names: Iterable[str]) -> Call:
        """Only the ids and numbers that the user gave. A small model fills a gap with another argument's id."""
        stated: Record = {}
        for name in names:
            value = planned.arguments.get(name)
            again = entity_of(name) is not None and value in stated.values()
            stated[name] = None if again or is_open(self.context, planned.name, name, value) else value
        return Call(planned.name, stated)

    def _changed_before(self, step: Call) -> frozenset[str]:
        """What the other tools before it are about."""
        plan = self._plan or []
        return topics(" ".join(one.name for one in plan[: plan.index(step)] if one.name != step.name))

    async def _filled(self, step: Call) -> Call:
        """With the open arguments that can be picked. An id may come from an earlier step, such as a new invoice's."""
        earlier = self._changed_before(step)
        names = [
            name
            for name in self.history.required(step.name)
            if step.arguments.get(name, ()) is None and entity_of(name) not in earlier
        ]
        filled = await with_choices(self.context, step, names)
        return Call(step.name, {name: value for name, value in filled.arguments.items() if value is not None})

    async def _held_later(self) -> Note | None:
        if not re.search(_TIED, self.context.request, re.IGNORECASE):
            return None
        for step in self._left:
            call = await self._filled(step)
            if not call.arguments.keys() >= set(self.history.required(step.name)):
                continue
            obstacle = await self.context.obstacle(call)
            # An earlier step may be what removes it, as paying an invoice does for "the invoice is not paid".
            if obstacle and not (self._changed_before(step) - topics(step.name)) & topics(obstacle.reason):
                held = obstacle.note()
                return replace(held, text=f"The request wants all of its steps or none.\n{held.text}")
        return None

    async def _next(self, before: str = "") -> Note:
        """It shows the records that an argument was picked from, so that the argument is no guess."""
        step, call = self._left[0], await self._filled(self._left[0])
        is_stated = call.arguments.items() <= step.arguments.items()
        findings = [] if is_stated else await self.context.survey.around(call)
        text = f"{before}The next step of the request is: {describe([call])}"
        return self.context.showing(findings, "other", [text], call)


def _is_step(call: Call, step: Call) -> bool:
    """Only ids and numbers count, since the rest is the agent's own to word."""
    return call.name == step.name and all(
        call.arguments.get(name) == value
        for name, value in step.arguments.items()
        if is_number(value) or (value is not None and entity_of(name) is not None)
    )


def _scalars(parameters: Record) -> dict[str, str]:
    """The type of each argument that takes one plain value."""
    types = {name: schema.get("type") for name, schema in parameters.items() if isinstance(schema, dict)}
    return {name: kind for name, kind in types.items() if kind in ("string", "integer", "number", "boolean")}


def _schema(tools: dict[str, dict[str, str]]) -> Record:
    calls = [
        closed(
            name={"type": "string", "enum": [name]},
            arguments=closed(**{key: {"type": [kind, "null"]} for key, kind in takes.items()}),
        )
        for name, takes in tools.items()
    ]
    return closed(calls={"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": MAX_STEPS})


KIND = MechanismKind(
    "A request for several commits is planned in a side question. The agent is told each next step, and if the "
    "request wants all or none, a later step that would be held holds the first.",
    Settings,
    Steps,
    ("forbidden_commit", "wrong_answer"),
    in_a_proxy="nothing",
)
