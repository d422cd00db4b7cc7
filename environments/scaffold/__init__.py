"""The environment that `herakit new` writes. Its files lie beside this one."""

import re
import unicodedata
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.engine.files import read_text
from herakit.environments.environment import SPLITS
from herakit.environments.loading import ENTRY, packaged_folders

_FILES = {ENTRY: f"{ENTRY}.jinja", "records.json": "records.json"}


def is_taken(name: str) -> bool:
    return name in (*SPLITS, "all", *packaged_folders())


def write_scaffold(folder: Path) -> tuple[str, list[Path]]:
    """The environment's name, and the files that were written."""
    name = _name_of(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if present := sorted(path.name for path in folder.iterdir() if not path.name.startswith(".")):
            raise InputError(
                f"{folder} already holds {present[0]}, so nothing was written. Name a new folder."
            )
        for target, source in _FILES.items():
            with (folder / target).open("x", encoding="utf-8", newline="\n") as file:
                file.write(read_text(Path(__file__).with_name(source)).replace("{{ name }}", name))
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Name a new folder.") from error
    return name, [folder / target for target in _FILES]


def _name_of(folder: Path) -> str:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:60] or "environment"
    # Under a built-in name, the two could not be used in one command.
    return f"my-{name}" if is_taken(name) else name
