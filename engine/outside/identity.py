"""What makes an outside agent the same agent, so that a run resumes and an edit meets no stale verdict."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType

from herakit.engine.errors import InputError
from herakit.engine.plans import ModelInfo
from herakit.engine.values import digest

MAX_NAME = 100
DEFAULT_SECONDS = 600.0
# Fewer than for a model: each is a whole agent, and one that is starved of the machine runs out of time.
DEFAULT_CONCURRENCY = 4


def agent_info(name: str, seconds: float, content: object = None) -> ModelInfo:
    """The time limit counts, since an episode that ran out of time might pass with more."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise InputError(f"An agent's name must be 1 to {MAX_NAME} printable characters, such as support-v2.")
    return ModelInfo(f"agent:{name.strip()}", digest("agent", name.strip(), f"{seconds:g}", content))


def function_hash(function: object) -> str:
    """Its code, with the texts that it names and the functions of its own module that it calls.

    Numbers and containers that it names are left out: they are often counters, which would never match again.
    """
    return digest(list(_parts(function, None, set())))


def _parts(value: object, module: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str):
        yield ascii(value)
    elif isinstance(value, functools.partial):
        yield from _parts(value.func, module, seen)
        yield from _given((*value.args, *value.keywords.values()))
    elif inspect.ismethod(value):
        yield from _parts(value.__func__, module, seen)
        yield from _given(
            tuple(v for v in getattr(value.__self__, "__dict__", {}).values() if isinstance(v, str))
        )
    elif isinstance(value, FunctionType):
        if id(value) not in seen and module in (None, value.__module__):
            seen.add(id(value))
            yield from _function_parts(value, seen)
    elif module is None and callable(value) and inspect.ismethod(value.__call__):
        yield from _parts(value.__call__, None, seen)


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[str]:
    named: list[object] = []
    for code in _nested(function.__code__):
        yield code.co_code.hex() + ascii(code.co_names)
        # A set's order differs from process to process.
        constants = (c for c in code.co_consts if not isinstance(c, CodeType))
        yield from (ascii(sorted(map(ascii, c)) if isinstance(c, frozenset) else c) for c in constants)
        named += (function.__globals__.get(name) for name in code.co_names)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            named.append(cell.cell_contents)
    yield from _given((*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()))
    for value in named:
        yield from _parts(value, function.__module__, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _given(values: tuple[object, ...]) -> Iterator[str]:
    return (ascii(value) for value in values if isinstance(value, str | int | float))
