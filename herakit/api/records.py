"""The records that pass between herakit and a user's own agent loop."""

from dataclasses import dataclass
from typing import Any

import msgspec

from herakit.engine.messages import ToolMessage, ToolSpec


@dataclass(frozen=True)
class Tool:
    """A tool as a model is shown it."""

    name: str
    description: str
    # The JSON schema of its arguments.
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolResult:
    """The answer to one call. A model should be shown `text`, which holds all the rest."""

    text: str
    # What the tool returned, or None if it failed or was not run.
    value: Any = None
    # Why there is no value: the tool's own message, or the harness's objection.
    error: str | None = None
    # Whether the same call may work if it is made again.
    retryable: bool = False
    # The harness's guidance or objection.
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.error is None


def tool_of(spec: ToolSpec) -> Tool:
    return Tool(spec.name, spec.description, _own(spec.parameters))


def result_of(message: ToolMessage) -> ToolResult:
    result, notes = message.result, tuple(note.text for note in message.notes)
    if result is None:
        return ToolResult(message.text, error=" ".join(notes) or message.text, notes=notes)
    if result.error is not None:
        return ToolResult(message.text, error=str(result.value), retryable=result.retryable, notes=notes)
    return ToolResult(message.text, _own(result.value), notes=notes)


def _own(value: Any) -> Any:
    """A copy that the user may edit. The original is shared with other episodes."""
    return msgspec.json.decode(msgspec.json.encode(value))
