"""Keeping an outside agent's keys out of the log. herakit is not told them, so it goes by names and shapes."""

import os
import re
from collections.abc import Iterable

from herakit.engine.models.credentials import HIDDEN, Redactor

MAX_SHOWN = 800

_SECRET_NAME = re.compile(r"(keys?|token|secret|password|passwd|credentials?)([_-]?\d+)?$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\bsk-[\w-]{8,}|(?<=Bearer )\S{8,}|(?<=://)[^\s/@:]{0,200}:[^\s/@]{1,200}(?=@)|(?<=[?&]key=)[\w-]+"
)


def own_secrets(words: Iterable[str] = ()) -> Redactor:
    """The values of variables that are named like keys, and of such options among a command's words."""
    named, before = list(os.environ.items()), ""
    for word in words:
        name, _, value = word.partition("=")
        named += [(name, value), (before, word)]
        before = word if word.startswith("-") else ""
    return Redactor(value.strip() for name, value in named if _SECRET_NAME.search(name) and _is_text(value))


def tail(text: str, redactor: Redactor) -> str:
    """The end of an agent's own words, as one line. Keys go first: a cut could leave half of one."""
    storable = text.encode(errors="backslashreplace").decode()
    clean = " ".join(_SECRET_SHAPE.sub(HIDDEN, redactor.message(storable)).split())
    return clean if len(clean) <= MAX_SHOWN else f"...{clean[-MAX_SHOWN:]}"


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
