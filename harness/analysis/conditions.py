"""The conditions that instructions and a request state, found by their English wording."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from herakit.engine.records.values import Json, is_number
from herakit.harness.analysis.words import stems, words

_DATE = r"\d{4}-\d\d-\d\d"
_QUANTITY = rf"{_DATE}|\d\d:\d\d|\d+(?:,\d{{3}})*(?:\.\d\d?)?"
_TODAY = re.compile(rf"today(?:'s date)? is ({_DATE})\.?", re.IGNORECASE)
_ROLE = re.compile(
    r"You (?:are an?|work (?:at|for|in)|keep|run|manage)\b(?!.*(?:\d|\b(?:only|must|never|not?|unless|if)\b))"
)
_COMMAND = re.compile(r"\W*(never|do not|don't|always|before|you)\b", re.IGNORECASE)
_ENGLISH = re.compile(r"\b(the|and|is|are|its?|with|only|you|for|of|to)\b", re.IGNORECASE)
_QUALIFIES = re.compile(
    r"\b(exempt|except|overrid|waive|however|otherwise|not apply)|[.\n]\s*(but|this|that|these|it|they)\b",
    re.IGNORECASE,
)
_PROVISO = re.compile(
    r"\b(?:provided(?: that)?|only if|as long as|on condition that) (.+?)[.;]?$", re.IGNORECASE
)
_BOUND = re.compile(
    rf"\b(?:(at most|no more than|no later than|by(?= {_DATE}| \d\d:))|at least|no less than|no earlier than) "
    rf"[$£€]?({_QUANTITY})(?![\w:%-]|[.,]\d)(?= (\w+)|)",
    re.IGNORECASE,
)
_CONDITIONAL = re.compile(
    r"\b(if|unless|only|must|never|not|without|except|until|before|after|within|under|below|above|than"
    r"|at (most|least))\b",
    re.IGNORECASE,
)
_UNITS = frozenset(
    "g gram kg kilo lb pound oz tonne mm cm m metre meter km mile ml l litre liter kb mb gb tb second minute "  # noqa: SIM905
    "hour day week month year am pm cent pence percent thousand million".split()
)


class Bound(NamedTuple):
    """Such as "at most 36" or "by 11:00"."""

    text: str
    limit: float | str
    is_upper: bool
    # The word after it, which may be its unit.
    next_word: str

    def applies_to(self, value: Json) -> bool:
        if isinstance(self.limit, float):
            return is_number(value)
        return isinstance(value, str) and _form(value) == _form(self.limit)

    def admits(self, value: Json) -> bool:
        return self.applies_to(value) and (value <= self.limit if self.is_upper else value >= self.limit)

    def shares_units_with(self, field: str) -> bool:
        """The last word of `weight_g` is a unit, and the first of `day_rate` is none."""
        return _UNITS.intersection(words(self.next_word)) == _UNITS.intersection(words(field)[-1:])


def can_be_split(instructions: str, request: str) -> bool:
    """Whether they are in English, and no sentence of the instructions qualifies another."""
    return bool(_ENGLISH.search(f"{instructions} {request}")) and not _QUALIFIES.search(instructions)


def today(instructions: str) -> str | None:
    return found[1] if (found := _TODAY.search(instructions)) else None


def rules_for(instructions: str, tool: Sequence[str], others: Iterable[Sequence[str]]) -> list[str]:
    """The sentences that may bear on a tool. Each tool is given as its name, and then those of its arguments.

    A sentence is about another tool if it has all the words that it has of this one, and more: "A bill is paid
    only if approved" is about `pay_bill` and not `void_bill`. That is never so of a command, or of a sentence
    with the first word of the tool's name.
    """
    own, theirs = stems(" ".join(tool)), [stems(" ".join(names)) for names in others]
    verb = stems(" ".join(words(tool[0])[:1]))

    def is_for_another(sentence: str) -> bool:
        said = stems(sentence)
        return (
            not _COMMAND.match(sentence)
            and not verb & said
            and any(said & own < said & one for one in theirs)
        )

    stated = (one for one in _sentences(instructions) if not _ROLE.match(one) and not _TODAY.fullmatch(one))
    return [one for one in stated if not is_for_another(one)]


def provisos(request: str) -> Iterator[str]:
    """Each statement that must be true, such as the two of "provided it is open and nobody has paid"."""
    for sentence in _sentences(request):
        if found := _PROVISO.search(sentence):
            is_one = re.search(r"\b(or|between)\b", found[1])
            yield from [found[1]] if is_one else re.split(",? and ", found[1])


def bounds(request: str) -> Iterator[Bound]:
    for found in _BOUND.finditer(request):
        limit = found[2] if re.search("[-:]", found[2]) else float(found[2].replace(",", ""))
        yield Bound(found[0].lower(), limit, found[1] is not None, found[3] or "")


def has_other_conditions(request: str) -> bool:
    """Whether it sets one that is neither a proviso nor a bound."""
    return any(_CONDITIONAL.search(_BOUND.sub("", _PROVISO.sub("", one))) for one in _sentences(request))


def _sentences(text: str) -> list[str]:
    return [found.strip() for found in re.split(r"(?<=[.!?])\s+|\n", text) if found.strip()]


def _form(text: str) -> str:
    return re.sub(r"\d", "0", text)
