import pytest

from .stage import blocked, call, done, only, play, questions, shop

TIED = "Refund 20 on ord-1 and close ticket t-1: both or neither."
REFUND, CLOSE = call("refund_order", order_id="ord-1", amount=20), call("close_ticket", ticket_id="t-1")
TAKES = {"refund_order": {"order_id": "string", "amount": "number"}, "close_ticket": {"ticket_id": "string"}}


def plan(*calls):
    return [{"calls": [{"name": one.name, "arguments": one.arguments} for one in calls]}]


def desk(request=TIED, **tools):
    return shop(request, takes=TAKES, close_ticket="Closed.", **tools)


def holding_the_close(reason):
    return only("steps").with_preconditions(f"def close_ticket(arguments, look):\n    return {reason!r}\n")


async def test_the_agent_is_told_the_next_step_and_an_early_report_is_sent_back():
    played = await play(
        only("steps"), REFUND, done(), CLOSE, done(), shop=desk(), answers=plan(REFUND, CLOSE)
    )
    for (note,) in (played.guidance, played.sent_back):
        assert note.text.endswith('The next step of the request is: close_ticket(ticket_id="t-1")')
    assert played.commits == [REFUND, CLOSE]


async def test_a_commit_outside_the_plan_is_sent_back_once():
    other = call("refund_order", order_id="ord-1", amount=21)
    played = await play(only("steps"), other, other, blocked(), shop=desk(), answers=plan(REFUND, CLOSE))
    assert played.sent_back[0].text.endswith("amount=20)") and played.commits == [other]


@pytest.mark.parametrize(
    ("request_", "reason", "first_runs"),
    [
        (TIED, "The ticket is locked.", False),
        (TIED, "The order has not had its refund.", True),
        ("Refund 20 on ord-1, then close ticket t-1.", "The ticket is locked.", True),
    ],
)
async def test_a_later_obstacle_holds_the_first_step_if_they_are_tied_and_it_would_remain(
    request_, reason, first_runs
):
    harness = holding_the_close(reason)
    played = await play(harness, REFUND, blocked(), shop=desk(request_), answers=plan(REFUND, CLOSE))
    assert played.commits == [REFUND] * first_runs
    assert all(reason in note.text for note in played.sent_back)


async def test_an_open_argument_is_picked_and_shown_so_that_it_is_no_guess():
    world = desk("Refund 20 on ord-1, then close its open ticket.", list_tickets=[{"id": "t-1"}])
    answers = plan(REFUND, call("close_ticket", ticket_id="open"))
    played = await play(
        only("steps").with_mechanism("lookahead"), REFUND, CLOSE, done(), shop=world, answers=answers
    )
    assert played.sent_back == [] and played.guidance[0].text.endswith('close_ticket(ticket_id="t-1")')


async def test_a_step_that_needs_the_id_of_a_new_record_is_neither_picked_nor_checked():
    tools = {"open_ticket": {"id": "t-2"}, "list_tickets": [{"id": "t-1"}]}
    opening, world = call("open_ticket"), desk("Open a ticket and close it: both or neither.", **tools)
    answers = plan(opening, call("close_ticket", ticket_id=None))
    played = await play(holding_the_close("No."), opening, blocked(), shop=world, answers=answers)
    assert played.commits == [opening] and played.guidance[0].text.endswith("close_ticket()")


@pytest.mark.parametrize(
    "request_", ["Refund 20 on ord-1.", "If ord-1 is late then refund 20, or else close t-1."]
)
async def test_a_single_step_or_a_branch_is_not_planned(request_):
    played = await play(only("steps"), REFUND, done(), shop=desk(request_))
    assert (questions(played), played.sent_back, played.commits) == ([], [], [REFUND])


@pytest.mark.parametrize("answers", [["Hm."], plan(CLOSE), plan(CLOSE, call("no_such_tool"))])
async def test_a_plan_that_cannot_be_used_changes_nothing(answers):
    played = await play(only("steps"), REFUND, done(), shop=desk(), answers=answers)
    assert (played.sent_back, played.commits) == ([], [REFUND])
