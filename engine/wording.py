"""Phrases that messages in every layer share."""

import re

# Control and direction characters would be invisible, or would reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def counted(number: int, noun: str, plural: str = "") -> str:
    """As in "1 pair" and "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def legible(text: str) -> str:
    """The text with any half of a surrogate pair spelled out, since neither JSON nor the log can hold one."""
    return text.encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def dollars(value: float) -> str:
    return "under $0.0001" if 0 < value < 0.0001 else f"${value:,.{4 if 0 < value < 0.1 else 2}f}"
