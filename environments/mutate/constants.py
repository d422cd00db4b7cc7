"""The numbers and words that are written in a task's code, at which its checks may turn."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType

from herakit.engine.records.patches import keys_of, resolve
from herakit.engine.records.values import Json, is_number, leaves
from herakit.environments.authoring.tables import Db
from herakit.environments.certification.features import LARGEST
from herakit.environments.certification.moves import distinct
from herakit.environments.certification.other_values import column, is_short
from herakit.environments.grading.evidence import is_id_field

MAX_CONSTANTS = 12

_PLAIN = (str, int, float, tuple, FunctionType)
_GROUPS = (dict, list, set, frozenset)


def constants_of(*functions: object) -> list[Json]:
    """The numbers and short texts in some code, in what it closes over, and in its own module's helpers."""
    found = _written_in(functions)
    return distinct(item for item in found if is_number(item) or (isinstance(item, str) and is_short(item)))


def listed_with(word: Json, *functions: object) -> list[str]:
    """The other words of each list or table in some code that has this one, as a scale has grades."""
    groups = (
        item for item in _written_in(functions) if isinstance(item, _GROUPS) and len(item) <= MAX_CONSTANTS
    )
    words = (sorted(one for one in group if isinstance(one, str)) for group in groups)
    return distinct(one for group in words if word in group for one in group if one != word)


def _written_in(functions: Sequence[object]) -> Iterator[object]:
    seen, waiting = set[int](), list(functions)
    for item in waiting:
        if id(item) in seen:
            continue
        seen.add(id(item))
        yield item
        if isinstance(item, FunctionType):
            waiting += _used_by(item)
        elif isinstance(item, CodeType):
            waiting += item.co_consts
        elif isinstance(item, set | frozenset) and len(item) <= MAX_CONSTANTS:
            waiting += sorted(item, key=repr)
        elif isinstance(item, tuple | list | dict) and len(item) <= MAX_CONSTANTS:
            waiting += (
                one for one in (item.values() if isinstance(item, dict) else item) if type(one) in _PLAIN
            )


def around_constants(db: Db, path: str, constants: Sequence[Json]) -> dict[float, list[float]]:
    """For each number, the values on either side of it, and last the number, which a limit may or may not allow."""
    value, peers = resolve(db, path), [peer for _, peer in leaves(column(db, path)) if is_number(peer)]
    if not is_number(value) or is_id_field(keys_of(path)[-1]):
        return {}
    lowest, whole = min([0, *peers]), all(isinstance(peer, int) for peer in (value, *peers))
    found = {}
    for constant in [c for c in constants if is_number(c) and abs(c) < LARGEST][:MAX_CONSTANTS]:
        step = 1 if whole or abs(constant) >= 10 else 0.1
        near = (round(constant + side, None if whole else 4) for side in (step, -step, 0))
        found[constant] = [one for one in near if one >= min(lowest, constant)]
    return found


def _used_by(function: FunctionType) -> Iterator[object]:
    yield function.__code__
    yield function.__defaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += (one for one in code.co_consts if isinstance(one, CodeType))
        for used in map(function.__globals__.get, code.co_names):
            if not isinstance(used, FunctionType) or not used.__module__.startswith("herakit."):
                yield used
