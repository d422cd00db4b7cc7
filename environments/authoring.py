"""All that the author of an environment needs. `herakit` exports the same names."""

from herakit.environments.answers import Field, OneOf
from herakit.environments.edits import add, change, cut_short, down, flaky, hide, lagging, misreport, remove
from herakit.environments.environment import Environment
from herakit.environments.mutations import (
    Mutation,
    authorization,
    conflicting_records,
    constraints,
    missing_evidence,
    prerequisite,
    request_blocker,
    tool_failure,
    unpaired,
)
from herakit.environments.solver import Solver, ToolError
from herakit.environments.tables import Db, fetch, insert, paged, where
from herakit.environments.tasks import Change, Task
from herakit.environments.tools import Refusal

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
