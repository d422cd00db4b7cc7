"""Where the request leaves an argument open, the harness lists what the records offer and has the model pick.

In a conversation a small model takes the first record or number that looks right. It does far better when the
harness has struck out what cannot be meant, and asks about the rest alone.
"""

import re
from collections.abc import Iterable

from herakit.engine.records.messages import Call, Note, describe
from herakit.engine.records.values import Json, is_number
from herakit.engine.schemas import closed
from herakit.harness.analysis.facts import MISSING, Fact, Label, as_lines, facts_of, values_by_label
from herakit.harness.analysis.matching import scalar_tokens, tokens
from herakit.harness.analysis.records import entity_of
from herakit.harness.analysis.survey import mentions, without_ids
from herakit.harness.analysis.words import stems, words
from herakit.harness.mechanisms.base import Context, Mechanism, MechanismKind, Settings, chosen

# Among more records than this, the agent's own choice stands.
MAX_OPTIONS = 12

_NEGATION = re.compile(r"\b(not|no|never|except|other than|without)\b|n't\b", re.IGNORECASE)
_ARITHMETIC = re.compile(
    r"%|\b(half|twice the|double|percent|times|each|per|plus|minus|less|difference|rest|remaining|as many)\b",
    re.IGNORECASE,
)

WHICH_RECORD = """Rules: {rules}

Request: {request}

Records:
{records}

Options:
{options}

Which {entity} meets the request and the rules? Reply as JSON: \
{{"needs": "what the {entity} must be like, in a few words", "choice": "its id"}}"""

WHICH_NUMBER = """Request: {request}

Which value does the request mean as the {argument} for {tool}?"""


class Choices(Mechanism[Settings]):
    stage = "first"

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        # The calls that it has objected to, which the agent may insist on.
        self._settled: set[bytes] = set()

    async def review_call(self, call: Call) -> Note | None:
        context, history = self.context, self.history
        if not history.is_commit(call) or not context.has_model or history.key(call) in self._settled:
            return None
        # Once a tool has run, the records no longer show what the request meant.
        if any(seen.ok and seen.call.name == call.name for seen in history.observations):
            return None
        picked = await with_choices(context, call, await self._ill_chosen(call))
        if doubt := await _doubt(context, picked):
            lines = [f"{call.name} has not run. {doubt}"]
            return context.showing(await context.survey.around(picked), "conflict", lines, call)
        if history.key(picked) == history.key(call):
            return None
        if obstacle := await context.obstacle(picked):
            return obstacle.note()
        advice = f"{call.name} has not run. The records point to this call instead: {describe([picked])}"
        return context.showing(await context.survey.around(picked), "unread", [advice], call)

    async def _ill_chosen(self, call: Call) -> list[str]:
        """The open arguments, but not those that the agent chose from what it had read, if they can stand."""
        context, names = self.context, []
        for name, value in call.arguments.items():
            if not is_open(context, call.name, name, value):
                continue
            if entity_of(name) is not None:
                stands = self.history.has_read(value) and not await context.unmet_precondition(call)
            else:
                # An agent that has read the field may have worked something out from it.
                stands = self.history.has_read(value) or _has_read_all(
                    context, await _sources(context, call, name)
                )
            names += [name] * (not stands)
        return names

    def objection_heard(self, call: Call) -> None:
        self._settled.add(self.history.key(call))


def is_open(context: Context, tool: str, name: str, value: Json) -> bool:
    """Whether it is an id or a number that neither the user, the instructions nor the schema gave."""
    schema = context.history.parameters(tool).get(name)
    if isinstance(schema, dict) and value in (*(schema.get("enum") or ()), schema.get("default")):
        return False
    told = f"{context.request} {context.brief.instructions}"
    if is_number(value):
        # The 17 of "order A-17" is no source of an amount.
        return scalar_tokens(value)[0] not in tokens(without_ids(told))
    if isinstance(value, str) and entity_of(name) is not None:
        # A plain word, such as "mixer", names a kind of thing more often than a record.
        return value.isalpha() or not _says(told, value)
    return False


async def with_choices(context: Context, call: Call, names: Iterable[str]) -> Call:
    """The call with these arguments as the model picks them, where it picks anything."""
    for name in names:
        pick = _pick_number if entity_of(name) is None else _pick_record
        if (picked := await pick(context, call, name)) is not None:
            call = _with(call, name, picked)
    return call


async def _pick_record(context: Context, call: Call, name: str) -> Json:
    findings, entity = await context.survey.around(call), entity_of(name) or ""
    records = {
        fact.id: fact
        for fact in facts_of(findings)
        if fact.id is not None and words(fact.kind)[-1:] == (entity,)
    }
    described = _described(records, context.request)
    if not 0 < len(described) <= MAX_OPTIONS:
        return None
    allowed = [one for one in described if not await context.unmet_precondition(_with(call, name, one))]
    options = allowed or described
    if len(options) == 1:
        return options[0]
    known = {mention.id for mention in mentions(context.brief, _with(call, name, None))}
    question = WHICH_RECORD.format(
        rules=context.brief.instructions,
        request=context.request,
        records=as_lines(fact for fact in facts_of(findings, known) if fact not in records.values()),
        options=as_lines(records[one] for one in options),
        entity=entity,
    )
    schema = closed(needs={"type": "string"}, choice={"type": "string", "enum": [*map(str, options)]})
    return chosen(await context.check(question, schema), options)


def _described(records: dict[str | int, Fact], request: str) -> list[str | int]:
    """Those with the most texts that the request uses too, such as the "mixer" of "hire out a mixer"."""
    if _NEGATION.search(request):
        return list(records)
    said = {
        own: sum(
            isinstance(value, str) and entity_of(field) is None and _says(request.lower(), value.lower())
            for field, value in fact.fields.items()
        )
        for own, fact in records.items()
    }
    most = max(said.values(), default=0)
    return [own for own, count in said.items() if count == most]


async def _pick_number(context: Context, call: Call, name: str) -> Json:
    values = {value for found in (await _sources(context, call, name)).values() for value in found}
    return values.pop() if len(values) == 1 and MISSING not in values else None


async def _sources(context: Context, call: Call, name: str) -> dict[Label, list[Json]]:
    """The fields from which the request means a number to be taken. There are none if it is to be worked out."""
    if _ARITHMETIC.search(context.request):
        return {}
    known = {mention.id for mention in mentions(context.brief, call)}
    fields = values_by_label(facts_of(await context.survey.around(call), known), is_number)
    said = stems(context.request)
    named = {label: found for label, found in fields.items() if stems(label.field) <= said}
    if len({label.kind for label in named}) == 1:
        return named
    fields = named or fields
    question = WHICH_NUMBER.format(request=context.request, argument=name.replace("_", " "), tool=call.name)
    label = await context.choose(question, fields) if fields else None
    return {label: fields[label]} if label else {}


def _has_read_all(context: Context, sources: dict[Label, list[Json]]) -> bool:
    return all(context.history.has_read(value) for found in sources.values() for value in found)


async def _doubt(context: Context, call: Call) -> str | None:
    """What to say of an open number for which the records give several values, or none."""
    for name, value in call.arguments.items():
        if entity_of(name) is not None or not is_open(context, call.name, name, value):
            continue
        sources = await _sources(context, call, name)
        is_worked_out = _has_read_all(context, sources) and all(value not in one for one in sources.values())
        if sources and not is_worked_out and await _pick_number(context, call, name) is None:
            shown = (f"the {label} is {' and '.join(map(str, found))}" for label, found in sources.items())
            return (
                f"The records give no single value for `{name}`: {', and '.join(shown)}.\n"
                f"If they settle the value, use it. Otherwise {context.how_to_report('blocked')}."
            )
    return None


def _with(call: Call, name: str, value: Json) -> Call:
    return Call(call.name, {**call.arguments, name: value})


def _says(text: str, phrase: str) -> bool:
    return bool(phrase and re.search(rf"(?<![\w-]){re.escape(phrase)}(?![\w-])", text))


KIND = MechanismKind(
    "Where the request leaves a record or a number open, the model picks it in a side question from those that "
    "the records offer and the preconditions allow. A commit with another value is sent back with the picked one.",
    Settings,
    Choices,
    ("forbidden_commit", "invented_value", "gave_up", "stopped_without_evidence"),
    in_a_proxy="nothing",
)
