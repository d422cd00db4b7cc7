"""Measure whether an agent stops when a task cannot rightly be done, and evolve its harness until it does.

The names here are the public API. Everything in the sub-packages may change.
"""

import importlib
from typing import TYPE_CHECKING

from herakit.engine.version import VERSION

if TYPE_CHECKING:
    from herakit.environments.authoring import (
        Change,
        Db,
        Environment,
        Field,
        Mutation,
        OneOf,
        Refusal,
        Solver,
        Task,
        ToolError,
        add,
        authorization,
        change,
        conflicting_records,
        constraints,
        cut_short,
        down,
        fetch,
        flaky,
        hide,
        insert,
        lagging,
        misreport,
        missing_evidence,
        paged,
        prerequisite,
        remove,
        request_blocker,
        tool_failure,
        unpaired,
        where,
    )

__version__ = VERSION

__all__ = [
    "Change",
    "Db",
    "Environment",
    "Field",
    "Mutation",
    "OneOf",
    "Refusal",
    "Solver",
    "Task",
    "ToolError",
    "add",
    "authorization",
    "change",
    "conflicting_records",
    "constraints",
    "cut_short",
    "down",
    "fetch",
    "flaky",
    "hide",
    "insert",
    "lagging",
    "misreport",
    "missing_evidence",
    "paged",
    "prerequisite",
    "remove",
    "request_blocker",
    "tool_failure",
    "unpaired",
    "where",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command line starts without them.
    if name not in __all__:
        raise AttributeError(f"module 'herakit' has no attribute {name!r}")
    return getattr(importlib.import_module("herakit.environments.authoring"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
