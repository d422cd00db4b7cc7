"""Phrases that messages in every layer share."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """As in "1 pair" and "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def legible(text: str) -> str:
    """The text with any half of a surrogate pair spelled out, since neither JSON nor the log can hold one."""
    return text.encode(errors="backslashreplace").decode()
