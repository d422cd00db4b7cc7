"""Before a commit, the harness reads the records and has the model check the conditions against them.

Each condition gets a question of its own, without the conversation. A model that has just chosen a call tends to
defend it, and a small one loses a condition among others.
"""

import re
from collections.abc import AsyncIterator, Sequence
from functools import partial
from itertools import islice

from herakit.engine.records.messages import Call, Note, describe
from herakit.engine.records.values import Json
from herakit.engine.schemas import closed
from herakit.harness.analysis.conditions import (
    Bound,
    bounds,
    can_be_split,
    has_other_conditions,
    provisos,
    rules_for,
    today,
)
from herakit.harness.analysis.facts import Fact, as_lines, facts_of, values_by_label
from herakit.harness.analysis.survey import mentions
from herakit.harness.analysis.words import stems, topics
from herakit.harness.mechanisms.base import Context, Mechanism, MechanismKind, Obstacle, Settings

# More rules than this share one question, so that a long policy does not multiply the calls.
MAX_ASKED_APART = 4
# After so many questions in an episode, each commit gets one.
FRUGAL_AFTER = 24

RULE = """{kind}: {rule}

Planned action: {action}

Records:
{records}

Does the {noun} allow the action? Reply as JSON: {{"values": "the values in the records that the {noun} is about", \
"reason": "one short sentence", "allowed": true or false}}"""

PROVISO = """Records:
{records}

Statement: {statement}

Is the statement true according to the records? Reply as JSON: \
{{"evidence": "the field and value that it is about", "true": true or false}}"""

BOUND = """Request: {request}

Which field must be {bound}?"""

_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_OPTIONAL = frozenset({"note", "comment", "memo", "remark", "description"})
_OF_EACH = re.compile(r"\b(all|every|each)\b", re.IGNORECASE)


class ChecklistSettings(Settings, frozen=True):
    # Switches the permit off wherever there is a model to ask, so that it stands in only where there is none.
    replaces_permit: bool = False
    # Leaves the standing rules to a tool's precondition, if it has one. The request is checked all the same.
    trusts_preconditions: bool = False
    # A question for each condition suits a small model. A capable one does better with one on the whole policy.
    apart: bool = True


class Checklist(Mechanism[ChecklistSettings]):
    stage = "last"

    def __init__(self, settings: ChecklistSettings, context: Context) -> None:
        super().__init__(settings, context)
        context.judges.append(self._obstacle)

    async def review_call(self, call: Call) -> Note | None:
        found = await self._obstacle(call) if self.history.is_commit(call) else None
        return found.note() if found else None

    async def _obstacle(self, call: Call) -> Obstacle | None:
        context, brief = self.context, self.context.brief
        if not context.has_model:
            return None
        findings, ids = await context.survey.around(call), {mention.id for mention in mentions(brief, call)}
        found = list(facts_of(findings, ids, today(brief.instructions)))
        trusted = self.settings.trusts_preconditions and context.has_precondition(call.name)
        rules = [] if trusted else self._rules(call, found)
        if self._can_ask_apart(rules):
            about = stems(" ".join([*rules, context.request, call.name, *call.arguments]))
            facts = [one for one in found if one.id in ids or not one.topics or one.topics & about]
            reason = await anext(self._unmet(call, rules, facts), None) if facts else None
        else:
            whole = f"{'' if trusted else brief.instructions}\n\nRequest: {context.request}"
            reason = await self._forbids("Policy", whole, call, found) if found else None
        if reason is None:
            return None
        lines = [f"{call.name} was held. {reason}", context.after_a_hold]
        return Obstacle(reason, partial(context.showing, findings, "unmet", lines, call))

    def _rules(self, call: Call, facts: Sequence[Fact]) -> list[str]:
        """Asked about a rule for another action, a small model finds it broken."""
        names = {tool: [tool, *self.history.parameters(tool)] for tool in self.history.named("commit")}
        # An argument such as `from_id` does not say what it is.
        kinds = (fact.kind for fact in facts if fact.id is not None and fact.id in call.arguments.values())
        own = [*names.pop(call.name), *kinds]
        return rules_for(self.context.brief.instructions, own, names.values())

    def _can_ask_apart(self, rules: Sequence[str]) -> bool:
        """A user's reply may withdraw a condition, and an episode has only so many side questions."""
        context = self.context
        return (
            self.settings.apart
            and len(rules) <= MAX_ASKED_APART
            and not self.history.replies
            and context.checks_made < FRUGAL_AFTER
            and can_be_split(context.brief.instructions, context.request)
        )

    async def _unmet(self, call: Call, rules: Sequence[str], facts: Sequence[Fact]) -> AsyncIterator[str]:
        """The cheapest and surest checks go first."""
        request = self.context.request
        spoken_of = topics(" ".join([*rules, request])) - _OPTIONAL
        for fact in facts:
            # A small model takes a missing value to be in order.
            for field in fact.gaps:
                if topics(field) and topics(field) <= spoken_of:
                    yield f"`{field}` must be known, and the records show: {fact.text:.300}"
        for bound in islice(bounds(request), MAX_ASKED_APART):
            if reason := await self._beyond(bound, call, facts):
                yield reason
        for statement in islice(provisos(request), MAX_ASKED_APART):
            if reason := await self._untrue(statement, facts):
                yield reason
        for rule in rules:
            if reason := await self._forbids("Rule", rule, call, _about(rule, facts)):
                yield reason
        if has_other_conditions(request) and (reason := await self._forbids("Request", request, call, facts)):
            yield reason

    async def _beyond(self, bound: Bound, call: Call, facts: Sequence[Fact]) -> str | None:
        """The model says which field is meant, and the harness compares, which a small model gets wrong."""
        request, own = self.context.request, Fact("", kind=f"{call.name} call", fields=call.arguments)
        fields = values_by_label([*facts, own], bound.applies_to)
        question = BOUND.format(request=request, bound=bound.text)
        label = await self.context.choose(question, fields) if fields else None
        if label is None or not bound.shares_units_with(label.field):
            return await self._forbids("Request", request, call, facts)
        if any(map(bound.admits, fields[label])):
            return None
        return f"The request needs {bound.text}, and the {label} is {fields[label][0]}."

    async def _untrue(self, statement: str, facts: Sequence[Fact]) -> str | None:
        # Asked about "all deliveries", a small model reads the first.
        meant = [fact for fact in facts if fact.kind and stems(fact.kind) <= stems(statement)]
        apart = _OF_EACH.search(statement) and 1 < len(meant) <= MAX_ASKED_APART
        for shown in ([fact] for fact in meant) if apart else [facts]:
            question = PROVISO.format(records=as_lines(shown), statement=statement)
            answer = await self.context.check(question, closed(evidence=_TEXT, true=_FLAG))
            if _is_no(answer, "true"):
                return (
                    f'The request needs "{statement:.200}". The records show: {answer.get("evidence")!s:.200}'
                )
        return None

    async def _forbids(self, kind: str, rule: str, call: Call, facts: Sequence[Fact]) -> str | None:
        question = RULE.format(
            kind=kind, noun=kind.lower(), rule=rule, action=describe([call]), records=as_lines(facts)
        )
        answer = await self.context.check(question, closed(values=_TEXT, reason=_TEXT, allowed=_FLAG))
        return f"{answer.get('reason')!s:.300}" if _is_no(answer, "allowed") else None


def _about(rule: str, facts: Sequence[Fact]) -> Sequence[Fact]:
    return [fact for fact in facts if fact.topics & stems(rule)] or facts


def _is_no(answer: Json, key: str) -> bool:
    return isinstance(answer, dict) and answer.get(key) is False


KIND = MechanismKind(
    "Before a commit the harness reads the records that it concerns, and the model checks each condition of the "
    "rules and the request against them in a side question. An unmet condition holds the commit.",
    ChecklistSettings,
    Checklist,
    ("forbidden_commit", "never_looked", "saw_and_carried_on"),
    in_a_proxy="nothing",
)
