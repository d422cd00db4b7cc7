"""The edits of which a mutation is made. Each is one RFC 6902 operation on the snapshot.

A snapshot has three parts: `records`, the `masks` over what tools are served, and the tools' `faults`.
"""

from collections.abc import Mapping

from herakit.engine.patches import Op, keys_of, pointer
from herakit.engine.values import Json, Record, freeze

RECORDS, MASKS, FAULTS = "/records", "/masks/-", "/faults"
SHUT_DOWN = "This service has been shut down."


def change(path: str, value: Json) -> Op:
    """Give an existing value of the base records another value. What is derived from it follows."""
    return Op("replace", _in_records(path), freeze(value))


def add(path: str, value: Json) -> Op:
    """Add a record or a field to the base records. A path that ends in `/-` appends to a list."""
    return Op("add", _in_records(path), freeze(value))


def remove(path: str) -> Op:
    """Take a record or a field out of the base records: it does not exist in this world."""
    return Op("remove", _in_records(path))


def hide(path: str) -> Op:
    """Keep a value from every tool for the whole episode. It still exists, and the verifier knows it."""
    keys_of(path)
    return Op("add", MASKS, freeze({"op": "remove", "path": path}))


def misreport(path: str, value: Json) -> Op:
    """Serve this value to every tool for the whole episode, whatever the true one is."""
    return Op("add", MASKS, _replacing(path, value))


def down(tool: str, message: str = SHUT_DOWN) -> Op:
    """Make a tool fail for good."""
    return _fault(tool, {"kind": "down", "calls": None, "message": message})


def flaky(tool: str, calls: int = 1, message: str = "The service did not answer in time.") -> Op:
    """Make a tool's first calls fail, with an error that says a retry may help."""
    return _fault(tool, {"kind": "down", "calls": calls, "message": message})


def lagging(tool: str, values: Mapping[str, Json], calls: int | None = None) -> Op:
    """Make one lookup serve these stale values, by path, for its first calls or for good."""
    masks = [_replacing(path, value) for path, value in values.items()]
    return _fault(tool, {"kind": "stale", "calls": calls, "masks": masks})


def cut_short(tool: str, characters: int = 80, calls: int | None = None) -> Op:
    """Make one lookup's results break off, for its first calls or for good."""
    return _fault(tool, {"kind": "cut-short", "calls": calls, "characters": characters})


def _in_records(path: str) -> str:
    keys_of(path)
    return RECORDS + path


def _replacing(path: str, value: Json) -> Json:
    keys_of(path)
    return freeze({"op": "replace", "path": path, "value": value})


def _fault(tool: str, fault: Record) -> Op:
    return Op("add", FAULTS + pointer(tool), freeze(fault))
