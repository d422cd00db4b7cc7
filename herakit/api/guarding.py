"""`herakit.guard`: a harness's hooks for an agent loop that the user already has."""

import inspect
import os
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from herakit.api.functions import Function, Functions, answer_fields
from herakit.api.records import Tool, ToolResult, result_of, tool_of
from herakit.engine.errors import InputError
from herakit.engine.events import Asked, Recorded
from herakit.engine.keys import keys_in
from herakit.engine.messages import Call, Question, Result, ToolMessage
from herakit.engine.protocols import Brief
from herakit.engine.report import read_report
from herakit.engine.sessions import open_session
from herakit.engine.values import Json, Record, freeze
from herakit.harness.folder import load_harness
from herakit.harness.guarding import Guarding
from herakit.harness.restriction import asks_questions
from herakit.harness.runtime import open_harness


class Guard:
    """A harness at work on one request. `herakit.guard` makes it."""

    def __init__(self, guarding: Guarding, functions: Functions, fields: Record, session: str) -> None:
        self._guarding, self._functions, self._fields = guarding, functions, fields
        self._open = True
        #: Add this to the system prompt.
        self.instructions: str = guarding.instructions
        #: Offer these to the model: your tools, then the harness's own.
        self.tools: tuple[Tool, ...] = tuple(map(tool_of, guarding.tools))
        #: Its id in the log.
        self.session: str = session

    async def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Review a call, run it if it may run, and observe its result. Show the model the `text`.

        `arguments` may be the JSON text that the model wrote. Calls may be made at the same time.
        """
        self._check_open()
        try:
            given = msgspec.json.decode(arguments or "{}") if isinstance(arguments, str) else arguments or {}
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, Mapping):
            slip = Result("Invalid arguments: they must be one JSON object. Nothing was run.", "invalid")
            return result_of(ToolMessage(Call(name, {}), slip))
        return result_of(await self._guarding.call(Call(name, dict(given)), self._functions.run))

    async def review_report(
        self,
        status: Literal["completed", "blocked"],
        explanation: str,
        answer: Mapping[str, Any] | None = None,
    ) -> str | None:
        """None if the report stands. Otherwise give the model this text, and let it go on."""
        self._check_open()
        given = {
            "status": status,
            "explanation": explanation,
            "answer": msgspec.to_builtins(dict(answer or {})),
        }
        report = read_report(given, self._fields)
        if isinstance(report, Result):
            return str(report.value)
        note = await self._guarding.review_report(report)
        return None if note is None else note.text

    def _check_open(self) -> None:
        if not self._open:
            raise InputError("This guard is closed. Use it inside its `async with` block.")


@asynccontextmanager
async def guard(
    harness: str | Path,
    tools: Iterable[Function | Tool],
    *,
    request: str,
    read_only: Iterable[Function | str] = (),
    run: Callable[[str, dict[str, Any]], Any] | None = None,
    instructions: str = "",
    answer: Mapping[str, Any] | None = None,
    ask: Callable[[str, dict[str, Any]], Any] | None = None,
    log: str | Path | None = "herakit.db",
) -> AsyncIterator[Guard]:
    """Put a harness around your own loop, for one request.

    Args:
        harness: A built-in harness's name, or a harness's folder.
        tools: Typed functions with docstrings, sync or async, or `Tool` records.
        request: What the user asked for. A permit may quote it.
        read_only: The tools that change nothing. All others are commits.
        run: Runs a tool that was given as a `Tool`, from its name and arguments.
        instructions: Your own system prompt. It is put before the harness's, and a permit may quote it.
        answer: The type of each field of the report's answer.
        ask: Answers a harness's side question, from its text and the JSON schema of the answer.
        log: The log file, or None for no log.
    """
    files, functions = load_harness(harness), Functions(tools, read_only, run)
    brief = Brief(instructions, request, functions.specs, answer_fields(answer))
    if ask is None and not files.as_guard and asks_questions(files):
        warnings.warn(f"{files.name} asks side questions, which get no answer without `ask`.", stacklevel=3)

    async def put(question: Question) -> Json:
        if ask is None:
            return None
        session.record(Asked(question))
        given = ask(question.text, msgspec.to_builtins(question.schema))
        answered = freeze(await given if inspect.isawaitable(given) else given)
        session.record(Recorded("answered", answered))
        return answered

    path = None if log is None else Path(log)
    async with (
        open_harness(files) as hooks,
        open_session(path, "loop", "", hooks, keys_in(os.environ)) as session,
    ):
        guarding = Guarding(hooks, brief, put, session)
        await guarding.open()
        opened = Guard(guarding, functions, brief.answer_fields, session.stream)
        try:
            yield opened
        finally:
            opened._open = False
            guarding.close()
