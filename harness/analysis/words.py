"""Words: comparing names whatever their style, and listing things in a note."""

import re
from collections.abc import Iterable
from functools import lru_cache

from herakit.engine.records.messages import Note, NoteKind
from herakit.engine.records.values import Json, to_text

# A longer list points at nothing.
MAX_ABOUT = 8

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_ENDING = re.compile(r"(?<=...)(ed|ing|e)$")
_IRREGULAR = {"paid": "pay", "sent": "send", "held": "hold", "sold": "sell"}
_FILLER = frozenset(
    "a about all an and any are as at be but by can cannot could do fetch find for from get has have if in "  # noqa: SIM905
    "id is it its list look lookup my no not of on one or our read return search show so that the their "
    "there this to tool up was we were what when which will with you your".split()
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The singular, lower-case words of a name: `lineItems` and `line_item` give the same."""
    return tuple(_singular(word.lower()) for word in _WORD.findall(name))


def topics(text: str) -> frozenset[str]:
    """The words of a name or a sentence that say what it is about."""
    found = (word.lower() for word in _WORD.findall(text))
    return frozenset(_singular(word) for word in found if word not in _FILLER and len(word) > 1) - _FILLER


def stems(text: str) -> frozenset[str]:
    """Its topics, cut so that "approved" meets "approval" and "paid" meets "pay"."""
    return frozenset(_ENDING.sub("", _IRREGULAR.get(word, word))[:5] for word in topics(text))


def _singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    if word.endswith("s") and len(word) > 2 and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return word


def short(value: Json, limit: int = 80) -> str:
    text = to_text(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def ticked(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def note(kind: NoteKind, text: str, about: Iterable[str] = ()) -> Note:
    return Note(kind, text, tuple(dict.fromkeys(about))[:MAX_ABOUT])
