"""What is scored is what ships."""

from functools import partial
from pathlib import Path

import anyio
import msgspec
import pytest
from mcp import types

from herakit.engine.errors import InputError
from herakit.engine.log.reader import LogReader
from herakit.engine.log.sessions import open_session
from herakit.engine.mcp.servers import Servers
from herakit.engine.mcp.upstream import UpstreamError
from herakit.engine.protocols import Brief
from herakit.engine.records import events
from herakit.engine.records.messages import Call, ToolSpec
from herakit.engine.records.values import to_text
from herakit.evolution.roles.harness_text import edited
from herakit.evolution.screening import Screen
from herakit.harness.files import HarnessFiles, load_harness
from herakit.harness.guard.limits import ENDING
from herakit.harness.guard.marks import Marks
from herakit.harness.guard.mcp import GuardedTools
from herakit.harness.guard.session import IN_DOUBT, Guarding
from herakit.harness.mechanisms.base import no_answer
from herakit.harness.runtime import open_harness
from support.cli import herakit


def test_the_restriction_is_content_and_moves_no_other_hash() -> None:
    plain = load_harness("guarded")
    assert b"as_guard" not in plain.content.data
    plain.restricted().write("mine")
    assert "as_guard = true" in Path("mine/harness.toml").read_text()
    restricted = load_harness("mine")
    assert restricted.content == plain.restricted().content != plain.content
    assert HarnessFiles.from_content(msgspec.json.decode(restricted.content.data), "x").as_guard
    Path("mine/harness.toml").write_text("format = 1\n[permit]\nas_guard = true\n")
    with pytest.raises(InputError, match="Move it up"):
        load_harness("mine")


def _decisions(logged: list[events.Event]) -> list[object]:
    """Each call, whether it ran, and what the harness said."""
    return [
        (event.call.name, event.call.arguments, event.type, getattr(event, "note", None) or event.notes)
        for event in logged
        if isinstance(event, events.Observed | events.SentBack)
    ]


async def _as_mcp(observed: events.Observed) -> types.CallToolResult:
    value, failed = observed.result.value, observed.result.error is not None
    content = [types.TextContent(text=value if failed else to_text(value))]
    return types.CallToolResult(content=content, structured_content={"result": value}, is_error=failed)


async def _through_the_proxy(log: LogReader, logged: list[events.Event]) -> str:
    """Make an episode's calls again, with its results as an MCP server would send them."""
    briefed = next(event for event in logged if isinstance(event, events.Briefed))
    shown = msgspec.convert(log.blob(briefed.tools), list[ToolSpec])
    tools = tuple(tool for tool in shown if tool.kind in ("lookup", "commit"))
    async with (
        open_harness(load_harness("guarded").restricted()) as harness,
        open_session(log.path, "proxy", "test", harness) as journal,
    ):
        guarding = Guarding(harness, Brief("", "", tools, {}), no_answer, journal)
        await guarding.open()
        proxy = GuardedTools(Servers([]), guarding, Marks())
        for event in logged:
            if isinstance(event, events.Observed | events.SentBack):
                await proxy.call_tool(Call(event.call.name, event.call.arguments), partial(_as_mcp, event))
    assert to_text(guarding.tools) == to_text(shown[:-1])
    assert log.blob(briefed.system).endswith(f"{guarding.instructions}\n\n{ENDING}")
    return journal.stream


async def test_a_commit_that_gets_no_answer_is_said_to_be_in_doubt() -> None:
    async def stall() -> types.CallToolResult:
        raise UpstreamError("It timed out.")

    brief = Brief("", "", (ToolSpec("pay", "", {}, "commit"), ToolSpec("look", "", {}, "lookup")), {})
    async with (
        open_harness(load_harness("base")) as harness,
        open_session(None, "proxy", "", harness) as journal,
    ):
        guarding = Guarding(harness, brief, no_answer, journal)
        proxy = GuardedTools(Servers([]), guarding, Marks())
        answers = [await proxy.call_tool(Call(name, {}), stall) for name in ("pay", "look")]
    assert [IN_DOUBT in answer.content[0].text for answer in answers] == [True, False]


def test_a_restricted_run_and_the_proxy_decide_alike() -> None:
    load_harness("guarded").restricted().write("mine")
    assert herakit("run", "weather", "--harness", "mine").code == 0
    kinds, faults = set(), 0
    with LogReader(Path("herakit.db")) as log:
        for episode in log.streams("e"):
            scored = log.events(episode)
            shipped = log.events(anyio.run(_through_the_proxy, log, scored))
            assert _decisions(shipped) == _decisions(scored)
            kinds |= {event.note.kind for event in scored if isinstance(event, events.SentBack)}
            faults += any(isinstance(event, events.Observed) and event.result.retryable for event in scored)
    assert "permit" in kinds and faults


@pytest.mark.parametrize(
    ("reply", "objection"),
    [
        ("````toml harness.toml\n[links]\n````", "lacks [permit]"),
        ("````toml harness.toml\n[permit]\nexempt = ['pay']\n````", "exempts more"),
        ("````toml harness.toml\n[permit]\nreports = true\n[tracing]\n````", "[tracing], permit.reports"),
        (
            "````python hooks.py\ndef review_report(episode, report):\n    return episode.ask('?')\n````",
            "ask",
        ),
        ("````toml harness.toml\nas_guard = false\n[permit]\n[links]\n````", None),
    ],
)
async def test_a_model_cannot_edit_its_way_out_of_the_terms(reply: str, objection: str | None) -> None:
    start = load_harness("base").with_mechanism("permit").restricted()
    candidate = edited(start, reply)
    found = await Screen(start, (), 8000, ("permit",)).objection_to(candidate)
    assert candidate.as_guard
    assert found is None if objection is None else objection in found


@pytest.mark.slow
def test_an_evolution_stays_restricted_and_keeps_what_is_required() -> None:
    options = ["--rounds", 1, "--trials", 1, "--test-trials", 1, "--setting", "harness-only", "--json"]
    evolved = herakit("evolve", "weather", "--as-guard", "--require", "permit", *options).json
    hashes = [evolved["harness_hash"], *(one["harness"] for one in evolved["rounds"][0]["candidates"])]
    assert len(hashes) > 1 and load_harness("evolved/harness").as_guard
    with LogReader(Path("herakit.db")) as log:
        for harness in (HarnessFiles.from_content(log.blob(hash_), "x") for hash_ in hashes):
            assert harness.as_guard and "permit" in harness.mechanisms
            assert not {"recovery", "tracing"} & set(harness.mechanisms)
    refused = herakit("evolve", "--harness", "guarded", "--as-guard", "--require", "tracing")
    assert refused.code == 2 and "--require tracing: a proxy cannot apply it" in refused.err
    assert "leaves out: [steps], [choices], [lookahead], [sequence], [checklist]" in refused.err
