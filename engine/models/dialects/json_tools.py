"""Tool use for a model with no tool template: tools in the prompt, replies held to a JSON schema."""

from collections.abc import Iterable

from msgspec.structs import replace

from herakit.engine.models.dialects.chat import ChatCompletions
from herakit.engine.models.dialects.replies import first_json, read_call
from herakit.engine.models.dialects.wire import as_record, as_text, parse_body
from herakit.engine.records.messages import Message, Reply, Request, ToolMessage, ToolSpec, UserMessage
from herakit.engine.records.values import Json, Record, to_text
from herakit.engine.schemas import closed

_HOW_TO_CALL = (
    'Reply with one tool call as JSON, and nothing else: {"call":{"name":"...","arguments":{...}}}\n'
    "Its result comes in the next message."
)


class JsonTools(ChatCompletions):
    def encode(self, request: Request) -> Record:
        if not request.tools and request.question is None:
            return super().encode(request)
        system = "\n\n".join(part for part in (request.system, describe_tools(request.tools)) if part)
        body = super().encode(replace(request, system=system, tools=(), messages=_plain(request.messages)))
        schema = request.question.schema if request.question else _call_schema(request.tools)
        form = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return body | {"response_format": form}

    def decode(self, body: Record, request: Request) -> Reply:
        reply = super().decode(body, request)
        if request.question or not request.tools or reply.calls or reply.stop != "done":
            return reply
        written = as_record(first_json(reply.text))
        # A server that ignores the schema leaves the model free to drop the wrapper.
        call = as_record(written.get("call", written))
        if as_text(call.get("name")):
            text = "" if parse_body(reply.text.encode()) == written else reply.text
            return replace(reply, text=text, calls=(read_call(call["name"], call.get("arguments"), ""),))
        return replace(reply, stop="bad_call") if "{" in reply.text else reply


def describe_tools(tools: tuple[ToolSpec, ...]) -> str:
    """One line a tool, written as a signature, which takes far fewer tokens than its schema."""
    lines = [
        f"- {tool.name}({_fields(tool.parameters)}): {' '.join(tool.description.split())}" for tool in tools
    ]
    return "\n".join(["Tools (? marks an optional argument):", *lines, "", _HOW_TO_CALL]) if tools else ""


def _fields(schema: Record) -> str:
    fields = []
    for name, field in as_record(schema.get("properties")).items():
        mark = "" if name in schema.get("required", ()) else "?"
        about = " ".join(as_text(as_record(field).get("description")).split())
        fields.append(f"{name}{mark}: {_type(field)}{f' ({about})' if about else ''}")
    return ", ".join(fields)


def _type(schema: Json) -> str:
    schema = as_record(schema)
    if "const" in schema or "enum" in schema:
        return "|".join(map(to_text, schema.get("enum") or [schema.get("const")]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(map(_type, options))
    kind = schema.get("type", "any")
    if isinstance(kind, list):
        return "|".join(_type(schema | {"type": one}) for one in kind)
    if kind == "array":
        return f"[{', '.join(map(_type, schema.get('prefixItems') or [schema.get('items')]))}]"
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"{{string: {_type(schema['additionalProperties'])}}}"
    return str(schema.get("format", kind))


def _call_schema(tools: Iterable[ToolSpec]) -> Record:
    calls = [
        closed(name={"type": "string", "enum": [tool.name]}, arguments=tool.parameters) for tool in tools
    ]
    # The choice sits one level down because some servers want a plain object at the root.
    return closed(call={"anyOf": calls})


def _plain(messages: Iterable[Message]) -> tuple[Message, ...]:
    """The history as strictly alternating turns of text, which every chat template accepts."""
    turns: list[Message] = []
    for message in messages:
        if isinstance(message, Reply):
            calls = [to_text({"call": {"name": c.name, "arguments": c.arguments}}) for c in message.calls]
            turns.append(replace(message, text="\n".join(calls) or message.text, calls=()))
            continue
        text = message.text
        if isinstance(message, ToolMessage):
            text = f"Result of {message.call.name}: {text}"
        if turns and isinstance(turns[-1], UserMessage):
            text = f"{turns.pop().text}\n\n{text}"
        turns.append(UserMessage(text))
    return tuple(turns)
