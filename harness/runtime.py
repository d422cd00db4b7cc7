"""A harness at work: its mechanisms, hooks.py and preconditions.py, composed behind the engine's hooks."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeAlias, TypeVar

from msgspec.structs import replace

from herakit.engine.errors import HarnessCrash, HerakitError
from herakit.engine.protocols import Ask, Brief, Harness, Hooks, Look
from herakit.engine.records.messages import Call, Note, NoteKind, Result
from herakit.engine.submit import Report
from herakit.harness.analysis.history import REQUEST, History
from herakit.harness.analysis.words import note
from herakit.harness.files import HOOKS, HarnessFiles
from herakit.harness.guard.limits import restricted
from herakit.harness.mechanisms.base import Checks, Context, HookFailed, Mechanism, Stage
from herakit.harness.preconditions.outline import PRECONDITIONS

T = TypeVar("T")
StartScript: TypeAlias = Callable[[Context], Mechanism[Any]]

# When several notes object at once, the first of these kinds speaks for all.
MOST_SPECIFIC_FIRST: tuple[NoteKind, ...] = (
    "hook-failed",
    "precondition",
    "permit",
    "conflict",
    "unmet",
    "untraced",
    "recover",
    "unread",
    "effect",
    "repeat",
    "other",
)


@asynccontextmanager
async def open_harness(files: HarnessFiles, *, scored: bool = False) -> AsyncIterator[Harness]:
    """The harness, ready for any number of episodes at once. Code that does not load raises InputError here.

    A hook or mechanism that crashes says nothing about the agent, so if the episode is `scored` it raises
    HarnessCrash. In front of real tools it holds every later commit instead.
    """
    script: StartScript | None = None
    checks: Checks | None = None
    # The sandbox is slow to import, and most harnesses have no code.
    async with AsyncExitStack() as stack:
        if files.hooks:
            from herakit.harness.script.hooks import open_script

            script = await stack.enter_async_context(open_script(files.hooks, f"{files.name}/{HOOKS}"))
        if files.preconditions:
            from herakit.harness.preconditions.checks import open_preconditions
            from herakit.harness.preconditions.holding import Holding

            opening = open_preconditions(files.preconditions, f"{files.name}/{PRECONDITIONS}")
            checks = Holding(await stack.enter_async_context(opening))
        yield _OpenHarness(files, script, checks, scored)


class _OpenHarness:
    def __init__(
        self,
        files: HarnessFiles,
        script: StartScript | None,
        checks: Checks | None,
        scored: bool,
    ) -> None:
        self._scored = scored
        self.name, self.content = files.name, files.content
        self._files, self._script, self._checks = files, script, checks

    def begin(self, brief: Brief, ask: Ask, look: Look) -> Hooks:
        return restricted(self._begin, brief, look) if self._files.as_guard else self._begin(brief, ask, look)

    def _begin(self, brief: Brief, ask: Ask, look: Look) -> Hooks:
        if not self._files.switched_on and not self._script and not self._checks:
            return _OnlyInstructions(self._files.instructions)
        history = History(brief, real_tools=not self._scored)
        files = self._files
        context = Context(brief, history, ask, files.playbook, not files.as_guard, look, self._checks)
        parts = files.started(context)
        if self._script:
            parts.append(self._script(context))
        return _ComposedHooks(files, context, parts, self._scored)


class _OnlyInstructions:
    """A harness without checks keeps no history."""

    tools = ()

    def __init__(self, instructions: str) -> None:
        self._instructions = instructions

    async def compose(self) -> str:
        return self._instructions

    def next_turn(self) -> None:
        pass

    async def review_call(self, call: Call) -> Note | None:
        return None

    async def observe(self, call: Call, result: Result) -> tuple[Note, ...]:
        return ()

    async def review_report(self, report: Report) -> Note | None:
        return None

    async def use_tool(self, call: Call) -> tuple[Result, tuple[Note, ...]]:
        raise KeyError(call.name)


class _ComposedHooks:
    def __init__(
        self,
        files: HarnessFiles,
        context: Context,
        parts: Sequence[Mechanism[Any]],
        scored: bool,
    ) -> None:
        self._files, self._history, self._parts = files, context.history, list(parts)
        self._context, self._scored = context, scored
        self._owners = {tool.name: part for part in parts for tool in part.tools}
        self.tools = tuple(tool for part in parts for tool in part.tools)
        self._failure: Note | None = None

    async def compose(self) -> str:
        texts = [text for _, text in await self._each(lambda part: part.compose())]
        return "\n\n".join(filter(None, [self._files.instructions, *texts]))

    def next_turn(self) -> None:
        self._history.turn += 1

    def hear(self, text: str) -> None:
        """What the user says later can be quoted and traced like the request."""
        self._history.sources[REQUEST].add(text)
        self._history.replies.append(text)

    async def review_call(self, call: Call) -> Note | None:
        self._context.forget_survey()
        objection = await self._review("first", call)
        # A held commit is not worth a permit or any other objection.
        if not objection and self._history.is_commit(call):
            unmet = await self._context.unmet_precondition(call)
            objection = unmet.note() if unmet else None
        return objection or await self._review("main", call) or await self._review("last", call)

    async def _review(self, stage: Stage, call: Call) -> Note | None:
        objections = await self._each(lambda part: part.review_call(call), stage)
        if self._failure and self._history.is_commit(call):
            return self._failure
        merged = _merge([objection for _, objection in objections])
        # Beside a demand for a permit the other objections are only a warning, which the agent can heed
        # before it asks. They still stand if it does not.
        if merged and merged.kind != "permit":
            for part, _ in objections:
                part.objection_heard(call)
        return merged

    async def observe(self, call: Call, result: Result) -> tuple[Note, ...]:
        self._context.forget_survey()
        seen = self._history.add(call, result)
        return tuple(one for _, notes in await self._each(lambda part: part.observe(seen)) for one in notes)

    async def review_report(self, report: Report) -> Note | None:
        return _merge([one for _, one in await self._each(lambda part: part.review_report(report))])

    async def use_tool(self, call: Call) -> tuple[Result, tuple[Note, ...]]:
        owner = self._owners[call.name]
        used = await self._attempt(owner, owner.use_tool(call)) if owner in self._parts else None
        if used is None:
            return Result("This tool has failed.", "unavailable"), (self._failure,) if self._failure else ()
        if used[0].error is None:
            # What a solver found can be quoted and reported like any other result.
            self._history.sources[call.name].add(used[0].value)
        return used

    async def _each(
        self, hook: Callable[[Mechanism[Any]], Awaitable[T | None]], stage: Stage | None = None
    ) -> list[tuple[Mechanism[Any], T]]:
        """The answers of the parts that have something to say."""
        asked = [part for part in self._parts if stage in (None, part.stage)]
        return [(part, said) for part in asked if (said := await self._attempt(part, hook(part)))]

    async def _attempt(self, part: Mechanism[Any], running: Awaitable[T]) -> T | None:
        try:
            return await running
        except HerakitError:
            # An outage or a spent budget under a side question is no fault of the hook's.
            raise
        except Exception as error:
            # A part that failed has lost track of the episode, so it is not asked again.
            self._parts.remove(part)
            crash = f"{type(part).__name__}: {type(error).__name__}: {error}"
            reason = str(error) if isinstance(error, HookFailed) else crash
            if self._scored:
                raise HarnessCrash(f"The harness {self._files.name} crashed: {reason}") from error
            text = f"A check failed ({reason}), so nothing more may be changed. Lookups still work."
            self._failure = self._failure or note("hook-failed", text)
            return None


def _merge(objections: list[Note]) -> Note | None:
    if not objections:
        return None
    ranked = sorted(objections, key=lambda one: MOST_SPECIFIC_FIRST.index(one.kind))
    return replace(ranked[0], text="\n\n".join(one.text for one in ranked))
