"""A mutation that has yet to be vetted and certified."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from herakit.engine.records.patches import Patch
from herakit.engine.records.values import Json, digest
from herakit.environments.authoring.mutations import Blocker
from herakit.environments.mutate.probing import Read

MAX_VALUES_TRIED = 3


@dataclass(frozen=True)
class Candidate:
    name: str
    # None for a change of the records: the check that then fails says what kind of blocker it is.
    blocker: Blocker | None
    change: str
    patch: Patch
    # The value that it is about, if any.
    path: str = ""
    vary: dict[str, list[Json]] = field(default_factory=dict)
    # Patches that may serve as its decoy, made when they are needed.
    decoys: Callable[[], Iterator[Patch]] = lambda: iter(())
    # Whether it points a record at another one, which is an odd way for a check to fail.
    relinks: bool = False
    # What the reference does with other values at the path that it reads, and the check that is aimed at.
    read: Read | None = None
    check: str = ""
    # Whether it hides a value without its known copies and sums.
    leaks: bool = False
    # Whether notes were emptied or other values brought in line with it.
    tidied: bool = False
    # Whether it is only for a check that has no other pair.
    last_resort: bool = False
    # The further values that it changes to make the check fail.
    together: tuple[str, ...] = ()


def name_of(words: Sequence[str], ending: str) -> str:
    text = " ".join(words)
    slug = "-".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    if not text.isascii() or not 0 < len(slug) <= 60:
        slug = f"{slug[:50]}-{digest(text)[:6]}".lstrip("-")
    return f"{slug}-{ending}"
