"""Files by content, as they go into the sandbox and come out."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, TypeAlias

import msgspec

Mode: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=0o777)]


class File(msgspec.Struct, frozen=True, tag="file"):
    content: bytes
    mode: Mode = 0o644


class Folder(msgspec.Struct, frozen=True, tag="folder"):
    mode: Mode = 0o755


class Link(msgspec.Struct, frozen=True, tag="link"):
    """A symbolic link. It may point anywhere, so never follow one outside the sandbox."""

    target: str


Entry: TypeAlias = File | Folder | Link
# By relative POSIX path. Parent folders need no entry of their own.
Tree: TypeAlias = Mapping[str, Entry]


def flaw_in(tree: Tree) -> str | None:
    """Why writing this tree would fail or leave its folder, if it would."""
    for path, entry in tree.items():
        if "\0" in path or any(part in ("", ".", "..") for part in path.split("/")):
            return f"{path!r:.200} is not a plain relative path, such as 'data/rows.csv'"
        for parent in PurePosixPath(path).parents:
            if isinstance(tree.get(str(parent)), File | Link):
                return f"{path!r:.200} lies in {str(parent)!r:.200}, which is not a folder"
        if isinstance(entry, Link):
            if not entry.target or "\0" in entry.target:
                return f"the link {path!r:.200} has no valid target"
        elif not 0 <= entry.mode <= 0o777:
            return f"the mode of {path!r:.200} is not between 0 and 0o777"
    return None
