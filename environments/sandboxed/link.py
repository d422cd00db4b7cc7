"""The host's line to the worker that holds one folder's code."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.sandbox import Limits
from herakit.engine.sandbox.layout import SCRATCH
from herakit.engine.sandbox.shared import shared_sandbox
from herakit.engine.values import Blob, Json, freeze
from herakit.environments.sandboxed import wire
from herakit.environments.tables import Db

T = TypeVar("T")

# For one call of one function. The run waits meanwhile, so it is short.
SECONDS = 10.0
KEPT_HASHES = 512


class Link:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._worker = shared_sandbox().worker(_files_of(folder))
        # By identity, with the table kept so that its identity is not given to another.
        self._hashes: dict[int, tuple[Json, str]] = {}

    def ask(self, form: type[T] | Any, operation: str, *dbs: Db, **arguments: Json) -> T:
        """The worker's answer as `form`. An error of the folder's code is an InputError with file and line."""
        frozen = [freeze(db) for db in dbs]
        hashed = [{name: self._hash(table) for name, table in db.items()} for db in frozen]
        request = {
            "operation": operation,
            "dbs": hashed,
            "tables": {},
            "arguments": msgspec.to_builtins(arguments),
        }
        try:
            answer = self._worker.call_blocking(wire.ENTRY, request, seconds=SECONDS)
            if "missing" in answer:
                tables = {self._hash(table): table for db in frozen for table in db.values()}
                request["tables"] = {hash_: tables[hash_] for hash_ in answer["missing"]}
                answer = self._worker.call_blocking(wire.ENTRY, request, seconds=SECONDS)
            typed: T = msgspec.convert(answer["value"], form)
        except InputError as error:
            raise InputError(self.located(str(error))) from None
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            raise InputError(
                f"the sandboxed code of {self._folder} gave a malformed answer ({error})"
            ) from None
        return typed

    def located(self, message: str) -> str:
        return message.replace(f"{SCRATCH}/{wire.FOLDER}", str(self._folder))

    def _hash(self, table: Json) -> str:
        if id(table) not in self._hashes:
            if len(self._hashes) >= KEPT_HASHES:
                del self._hashes[next(iter(self._hashes))]
            self._hashes[id(table)] = (table, Blob.of(table).hash)
        return self._hashes[id(table)][1]


def _files_of(folder: Path) -> dict[str, bytes]:
    """Its code and data. Links, hidden files and logs stay out: they could hold what the code must not see."""
    files, room = {}, Limits().scratch_mb << 19
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        relative = path.relative_to(folder)
        kept_out = (
            any(part.startswith(".") for part in relative.parts)
            or path.is_symlink()
            or path.parent.is_symlink()
        )
        if (
            path.suffix in (".py", ".json", ".jsonl", ".csv", ".txt", ".md")
            and path.is_file()
            and not kept_out
        ):
            room -= path.stat().st_size
            if room < 0:
                raise InputError(f"{folder} holds more than the sandbox takes. Move other files out of it.")
            files[f"{wire.FOLDER}/{relative.as_posix()}"] = path.read_bytes()
    return files
