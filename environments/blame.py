"""Turns an exception in an environment's own code into an error that names its file and line."""

import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from herakit.engine.errors import EnvironmentCrash, HerakitError, InputError


class blamed:
    """Within this block, any exception is the environment's fault. It is a class because tools call it often."""

    __slots__ = ("_at", "_kind", "_what")

    def __init__(
        self,
        what: str,
        kind: type[HerakitError] = EnvironmentCrash,
        *,
        at: Callable[..., object] | None = None,
    ) -> None:
        """`at` is the function to point to if the fault shows only after it has returned."""
        self._what, self._kind, self._at = what, kind, at

    def __enter__(self) -> None:
        return None

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not isinstance(error, Exception | SystemExit) or getattr(error, "located", False):
            return
        if isinstance(error, SyntaxError) and error.filename:
            place, detail = f"{error.filename}, line {error.lineno}: ", f"SyntaxError: {error.msg}"
        else:
            place = _place(trace) or place_of_function(self._at)
            detail = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        failure = self._kind(f"{place}{self._what}: {detail}")
        failure.located = True  # type: ignore[attr-defined]
        raise failure from error


def place_of_function(function: Callable[..., object] | None) -> str:
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""


def _place(trace: TracebackType | None) -> str:
    """The innermost frame that the author wrote."""
    here = Path(__file__).resolve().parent
    libraries = (here, here.parent / "engine", *(Path(sysconfig.get_path(p)) for p in ("stdlib", "purelib")))
    for frame in reversed(traceback.extract_tb(trace)):
        path = Path(frame.filename).resolve()
        ours = any(path.is_relative_to(folder) for folder in libraries)
        if not frame.filename.startswith("<") and (not ours or path.is_relative_to(here / "domains")):
            return f"{frame.filename}, line {frame.lineno}: "
    return ""
