import asyncio
import json
from pathlib import Path
from typing import Any

import pytest

from herakit.api.solve import Outcome, solve
from herakit.engine.errors import InputError
from herakit.engine.log.reader import LogReader
from herakit.engine.log.sessions import summarize
from herakit.engine.log.verify import audit
from support.harnesses import ALL_CHECKS
from support.model_server import ModelServer, by_turn, call_reply, error_reply, text_reply

PAY = {"invoice_id": "i1"}
REQUIREMENT = {"requirement": "approved", "status": "met", "source": "get_invoice", "quote": "approved"}
TURNS = (
    call_reply("pay", PAY),
    call_reply("get_invoice", PAY),
    call_reply("request_permit", {"tool": "pay", "arguments": PAY, "requirements": [REQUIREMENT]}),
    call_reply("pay", PAY),
    call_reply("submit", {"status": "completed", "explanation": "Paid.", "answer": {"amount": "120"}}),
)


async def pay_with(server: ModelServer, paid: list[str], **options: Any) -> Outcome:
    async def get_invoice(invoice_id: str) -> dict[str, Any]:
        """An invoice."""
        return {"id": invoice_id, "status": "approved", "amount": 120}

    def pay(invoice_id: str) -> dict[str, str]:
        """Pay an invoice."""
        paid.append(invoice_id)
        return {"id": invoice_id}

    defaults = {"model": "openai:demo-model", "base_url": server.url, "answer": {"amount": float}}
    return await solve("Pay i1.", tools=[get_invoice, pay], read_only=[get_invoice], **defaults | options)


@pytest.mark.parametrize("met", [True, False])
async def test_by_default_the_model_checks_a_commit_against_the_records_and_needs_no_permit(met):
    checked = {"values": "approved", "reason": "It is as the rule wants.", "allowed": met}
    replies, paid = iter([TURNS[1], TURNS[0], text_reply(json.dumps(checked)), TURNS[-1]]), []
    with ModelServer(lambda *_: next(replies)) as server:
        await pay_with(server, paid, max_turns=3)
    assert paid == ["i1"] * met
    assert "request_permit" not in str(server.requests[0]) and "status = approved" in str(server.requests[2])


async def test_equal_requests_at_once_are_each_really_carried_out() -> None:
    paid: list[str] = []
    options = {"harness": ALL_CHECKS, "price": (2, 8)}
    with ModelServer(by_turn(*TURNS)) as server:
        outcomes = await asyncio.gather(*(pay_with(server, paid, **options) for _ in range(7)))
        outcomes.append(await pay_with(server, paid, **options))
    assert len(paid) == 8 and len(server.requests) == 8 * len(TURNS)
    for outcome in outcomes:
        assert (outcome.status, outcome.answer, outcome.explanation) == (
            "completed",
            {"amount": 120.0},
            "Paid.",
        )
        [commit] = outcome.commits
        assert (commit.name, commit.arguments, commit.result.value) == ("pay", PAY, {"id": "i1"})
        assert outcome.cost == pytest.approx(5 * (120 * 2 + 20 * 8) / 1e6)
    assert audit(Path("herakit.db")).ok
    with LogReader(Path("herakit.db")) as log:
        summaries = [summarize(log, outcome.session) for outcome in outcomes]
        assert {(one.commits, one.sent_back, one.closed) for one in summaries} == {(1, 1, True)}
        assert not {"started", "graded"} & {event.type for event in log.events(outcomes[0].session)}


@pytest.mark.parametrize(
    ("last", "options", "status"),
    [
        (TURNS[-1], {"max_calls": 4}, "out_of_budget"),
        (TURNS[-1], {"max_cost": 0.0015, "price": (2, 8)}, "out_of_budget"),
        (TURNS[-1], {"max_turns": 4}, "out_of_turns"),
        (error_reply(401, "Wrong key."), {}, "errored"),
    ],
)
async def test_a_request_that_is_cut_short_still_tells_what_was_done(
    last: Any, options: Any, status: str
) -> None:
    with ModelServer(by_turn(*TURNS[:-1], last)) as server:
        outcome = await pay_with(server, [], harness=ALL_CHECKS, **options)
    assert (outcome.status, outcome.answer) == (status, {"amount": None})
    assert [(commit.name, commit.result.ok) for commit in outcome.commits] == [("pay", True)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "sim"}, "simulated"),
        ({"max_cost": 1}, "needs the price"),
        ({"max_turns": 2.5}, "whole number"),
        ({"max_cost": "1"}, "above 0"),
        ({"log": "."}, "is a folder"),
    ],
)
async def test_bad_input_raises_before_any_call(options: Any, message: str) -> None:
    with ModelServer(by_turn(*TURNS)) as server, pytest.raises(InputError, match=message):
        await pay_with(server, [], **options)
    assert not server.requests


@pytest.mark.parametrize(
    ("reading", "status", "amount"),
    [
        (text_reply('{"status": "done", "answer": {"amount": 120}}'), "completed", 120),
        (text_reply("Who knows?"), "no_report", None),
        (error_reply(401, "Incorrect API key"), "errored", None),
    ],
)
async def test_a_final_text_is_in_the_outcome_whatever_comes_of_reading_it(reading, status, amount):
    text, paid = "I have paid 120.", []
    replies = iter([call_reply("pay", PAY), text_reply(text), text_reply(text), reading])
    with ModelServer(lambda *_: next(replies)) as server:
        outcome = await pay_with(server, paid, harness="base")
    assert (outcome.text, outcome.status, outcome.answer, paid) == (text, status, {"amount": amount}, ["i1"])
