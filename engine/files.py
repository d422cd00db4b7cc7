"""Reading the files that users write, as they really save them, and writing files without ever losing one."""

import codecs
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.values import Json, Record, freeze

T = TypeVar("T")

MAX_TEXT_BYTES = 1 << 20


def read_text(path: Path, *, limit: int = MAX_TEXT_BYTES) -> str:
    """UTF-8, or UTF-16 with its byte order mark, with any line ending turned into a newline."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes. Shorten it.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str, source: object) -> Record:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply. Flatten it.") from error


def parse_json(text: str, source: object) -> Json:
    """The frozen value."""
    try:
        return freeze(msgspec.json.decode(text))
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply. Flatten it.") from error


def shaped(data: Json, form: type[T], source: object) -> T:
    """Parsed data as `form`, or an error that names the file and the key."""
    try:
        return msgspec.convert(data, form, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {str(error).replace('`$.', '`')}.") from error


def check_version(found: object, newest: int, source: object) -> None:
    if not isinstance(found, int) or isinstance(found, bool) or found < 1:
        raise InputError(f"{source}: `format` must be a whole number. Set it to {newest}.")
    if found > newest:
        raise InputError(f"{source} has format {found}, and this herakit reads up to {newest}. Upgrade it.")


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that a kill leaves the old content or the new."""
    scratch = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_text(text, encoding="utf-8", newline="\n")
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
