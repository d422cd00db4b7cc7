"""The lookups that a harness makes itself: from the ids in a text, along the links of what they lead to."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from herakit.engine.protocols import Brief, Look
from herakit.engine.records.messages import Call, Result, describe
from herakit.engine.records.values import leaves, to_text
from herakit.harness.analysis.history import History
from herakit.harness.analysis.records import entity_of, entries, subject_of
from herakit.harness.analysis.words import topics

MAX_LOOKUPS = 24
MAX_HOPS = 2
RETRIES = 2
# The characters of results in one note. A small model loses the reason in a longer one.
MAX_SHOWN = 2000

# A token with both a letter and a digit, and the word before it, as in "order A-17".
_MENTION = re.compile(
    r"(?:\b(\w{1,40}) #?)?(?<![\w-])((?=[\w-]{0,63}\d)(?=[\w-]{0,63}[^\W\d_])[\w-]{3,64})(?![\w-])"
)


class Finding(NamedTuple):
    call: Call
    result: Result

    @property
    def text(self) -> str:
        return f"{describe([self.call])} gave: {to_text(self.result.shown())}"

    def is_known_to(self, history: History) -> bool:
        return any(seen.result == self.result for seen in history.earlier(self.call)[-1:])


class Mention(NamedTuple):
    id: str | int
    # What the id is of, as far as the word before it or its field's name says. It may be wrong.
    entity: str


def mentions(brief: Brief, commit: Call) -> list[Mention]:
    """The ids in a commit's arguments and in the request."""
    given = [
        Mention(value, entity)
        for name, argument in commit.arguments.items()
        if (entity := entity_of(name)) is not None
        for _, value in leaves(argument)
        if isinstance(value, str | int)
    ]
    return given + [Mention(found, subject_of(before)) for before, found in _MENTION.findall(brief.request)]


def without_ids(text: str) -> str:
    return _MENTION.sub(r"\1", text)


class Survey:
    """It serves the review of one call, and makes no lookup twice."""

    def __init__(self, brief: Brief, history: History, look: Look) -> None:
        self._brief, self._history, self._look = brief, history, look
        self._results: dict[bytes, Result] = {}
        required = {name: history.required(name) for name in history.named("lookup")}
        self._listings = [name for name, needs in required.items() if not needs]
        # The lookups that take one id and need nothing else, each with the name of that argument.
        self._by_id = {
            name: needs[0]
            for name, needs in required.items()
            if len(needs) == 1 and entity_of(needs[0]) is not None
        }

    async def around(self, commit: Call) -> list[Finding]:
        """What the lookups say of the records that a commit and the request name, the nearest first."""
        found: dict[bytes, Finding] = {}
        wanted = mentions(self._brief, commit)
        for _ in range(MAX_HOPS + 1):
            for mention in wanted:
                found |= {self._history.key(one.call): one for one in await self._about(mention)}
            wanted = [link for one in found.values() for link in _links(one) if self._tools_for(link)]
        about = topics(
            f"{self._brief.request} {self._brief.instructions} {' '.join([commit.name, *commit.arguments])}"
        )
        listed = [await self._read(Call(name, {})) for name in self._listings if topics(name) & about]
        return [*found.values(), *filter(None, listed)]

    async def _about(self, mention: Mention) -> list[Finding]:
        meant = self._tools_for(mention)
        made = [
            await self._read(Call(tool, {self._by_id[tool]: mention.id})) for tool in meant or self._by_id
        ]
        # An empty answer or an outage means something only if the id is of the tool's kind.
        return [
            one
            for one in made
            if one and (one.result.error != "invalid" if meant else one.result.value and not one.result.error)
        ]

    def _tools_for(self, mention: Mention) -> list[str]:
        by_id = self._by_id.items()
        return [tool for tool, name in by_id if (entity_of(name) or subject_of(tool)) == mention.entity]

    async def _read(self, call: Call) -> Finding | None:
        key = self._history.key(call)
        if key not in self._results:
            if len(self._results) >= MAX_LOOKUPS:
                return None
            result = await self._look(call)
            for _ in range(RETRIES):
                if result.retryable:
                    result = await self._look(call)
            self._results[key] = result
        return Finding(call, self._results[key])


def show(findings: Iterable[Finding], history: History, room: int) -> list[Finding]:
    """Those that are new to the agent and fit whole in so many characters. They join its history."""
    shown = []
    for one in findings:
        if not one.is_known_to(history) and len(one.text) <= room:
            room -= len(one.text)
            history.add(*one)
            shown.append(one)
    return shown


def _links(finding: Finding) -> Iterator[Mention]:
    for entry in entries(finding.result.value, subject_of(finding.call.name)):
        for link in entry.links:
            # A link keeps its id as text, and the tool wants it as the record has it.
            given = entry.fields.get(link.field)
            yield Mention(given if isinstance(given, int) else link.target[1], entity_of(link.field) or "")
