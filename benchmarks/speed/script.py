"""The scripted model: five calls, one after another, and then an answer."""

from typing import Any

import msgspec

from speed.desk.documents import CALLS, LIMIT, TOOLS

MODEL = "scripted"
REQUESTS = CALLS + 1
ANSWER = f"The account's credit limit is {LIMIT}, as each of the five documents shows."


class Message(msgspec.Struct):
    role: str
    content: msgspec.Raw = msgspec.Raw(b"null")
    tool_call_id: str = ""


class Request(msgspec.Struct):
    messages: list[Message]
    tools: msgspec.Raw

    @property
    def results(self) -> list[Message]:
        return [message for message in self.messages if message.role == "tool"]


def completion(request: Request, size: int, token: str) -> bytes:
    """The reply to a request of `size` bytes. Its ids, and so the document that it asks for, come from `token`."""
    results = request.results
    if len(results) < CALLS:
        message = _call(list(TOOLS)[len(results)], {"key": f"D-{token[:8]}"}, token)
    elif b'"submit"' not in bytes(request.tools):
        message = {"role": "assistant", "content": ANSWER}
    elif rb"\"limit\":" in bytes(results[-1].content):
        message = _call(
            "submit", {"status": "completed", "answer": {"limit": LIMIT}, "explanation": ANSWER}, token
        )
    else:
        message = _call("submit", {"status": "blocked", "explanation": "The account has no limit."}, token)
    reason = "tool_calls" if "tool_calls" in message else "stop"
    return msgspec.json.encode(
        {
            "id": f"chatcmpl-{token}",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": size // 4, "completion_tokens": 24, "total_tokens": size // 4 + 24},
        }
    )


def _call(name: str, arguments: object, token: str) -> dict[str, Any]:
    function = {"name": name, "arguments": msgspec.json.encode(arguments).decode()}
    call = {"id": f"call_{token}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
