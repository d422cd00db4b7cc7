"""A copy of an existing environment, to add to. Its files are read, and never run."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.engine.files import read_text
from herakit.environments.loading import ENTRY, MAX_SOURCE_BYTES
from herakit.environments.mutations import check_name
from herakit.evolution.generation.draft import Draft, Origin

_COPIED = (".py", ".json", ".jsonl", ".csv", ".md", ".txt")
_NOT_COPIED = ("certificates.json", "generation.json", "mutations.json")


def copy_of(folder: Path, name: str, seed: int = 0) -> Draft:
    """The copy has the parent's tools, and the very records that the parent has with `seed`.

    Only the entry is renamed. Were the parent put into a subfolder, a copy of a copy would lie deeper than
    the sandbox looks.
    """
    check_name(name, "an environment")
    if not (folder / ENTRY).is_file():
        raise InputError(f"{folder} is no environment: it has no {ENTRY}.")
    module = next(f"parent_{n}" for n in count(1) if not any(folder.glob(f"parent_{n}*")))
    base = {}
    for path in _files_of(folder):
        inner, text = path.relative_to(folder), read_text(path, limit=MAX_SOURCE_BYTES)
        if path.suffix == ".py":
            dots = "." * len(inner.parts)
            # A built-in environment imports its own files by full name, which would reach the original.
            own = rf"(?m)^from herakit\.environments\.\w+\.{re.escape(folder.name)}\b\.?"
            text = re.sub(own, f"from {dots}", text)
            text = re.sub(rf"\bfrom {re.escape(dots)}environment\b", f"from {dots}{module}", text)
        base[f"{module}.py" if inner == Path(ENTRY) else inner.as_posix()] = text
    return Draft(name, base, origin=Origin(module, seed))


def _files_of(folder: Path) -> Iterator[Path]:
    """Links, hidden files and other environments stay out: they could hold what a model must not see."""
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        foreign = path.parent != folder and (path.parent.is_symlink() or (path.parent / ENTRY).exists())
        wanted = path.suffix in _COPIED and path.name not in _NOT_COPIED and path.is_file()
        if wanted and not (hidden or foreign or path.is_symlink()):
            yield path
