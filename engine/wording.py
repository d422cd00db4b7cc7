"""Phrases that messages in every layer share."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """As in "1 pair" and "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
