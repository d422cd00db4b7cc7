"""The numbers that a text states, and the forms in which code may hold the same limit."""

import re

from herakit.environments.certification.moves import numbers_in
from herakit.environments.mutate.blockers import spaced

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 1_000_000}
_COUNTS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
NUMBER_WORDS: dict[str, float] = _COUNTS | _SCALES | {"twice": 2, "half": 0.5, "week": 7, "fortnight": 14}
_SHARES = {"quarter": 0.25, "fifth": 0.2, "tenth": 0.1, "double": 2, "triple": 3}
# Each span in the smaller units that code may count it in.
_SPANS = {"hour": (60,), "day": (24,), "week": (7,), "month": (30, 31, 30.5), "year": (12, 365, 366)}
# By the unit in a field's name, how many of it make the unit that people speak in.
_SMALL_UNITS = {
    **dict.fromkeys(("cents", "pence", "minor", "cm"), 100),
    **dict.fromkeys(("g", "grams", "kg", "mg", "ml", "mm", "ms"), 1000),
    **dict.fromkeys(("mins", "minutes", "secs", "seconds"), 60),
}


def figures_in(text: str) -> set[float]:
    """In digits or in words, and each span of time also in smaller units."""
    found: set[float] = set(numbers_in(re.sub(r"\b(under|over)-", " ", text, flags=re.I)))
    count: float = 0
    for word in re.findall(r"\d[\d,]*(?:\.\d+)?|[a-z]+", text.lower()):
        if word in _SCALES:
            count = (count or 1) * _SCALES[word]
        elif word in _COUNTS:
            count = _COUNTS[word] + (count if count % 10 == 0 else 0)
            found.add(_COUNTS[word])
        elif word[0].isdigit():
            count = next(iter(numbers_in(word)), 0)
            continue  # it may be part of an id or a date
        else:
            spans = _SPANS.get(word.removesuffix("s"), ()) if count else ()
            found.update(round(count * span) for span in spans)
            found.update(table[word] for table in (NUMBER_WORDS, _SHARES) if word in table)
            count = int(word in ("a", "an", "last", "past", "next"))
            continue
        found.add(count)
    return found


def in_larger_units(number: float, field: str) -> list[float]:
    """The 750 euros that a limit of 75000 on `total_cents` stands for."""
    return [number / _SMALL_UNITS[word] for word in spaced(field).lower().split() if word in _SMALL_UNITS]


def forms_of(number: float) -> set[float]:
    """Also as a percentage, a markup, cents, tonnes or hours. "Fewer than three" gives the 2 of `<= 2`."""
    forms = {number, round(100 * number, 6), number / 100, number / 1000, number / 60}
    return forms | ({number - 1, number + 1} if number % 1 == 0 else {round(100 * number - 100, 6)})
