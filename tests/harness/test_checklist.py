import pytest
from msgspec.structs import replace

from herakit.engine.records.messages import Result
from herakit.engine.records.plans import ModelInfo
from herakit.harness.mechanisms.checklist import FRUGAL_AFTER

from .stage import DEAD, DOWN, GET, ORDER, Agent, blocked, call, done, in_turn, only, play, questions, shop

REFUND = call("refund_order", order_id="ord-1")
YES, NO = {"allowed": True}, {"allowed": False, "reason": "It is unpaid."}
TWO_RULES = "Only a delivered order is refunded. A refund needs an order without holds."


def asked(played):
    return [request.question.text for request in questions(played)]


async def test_an_unmet_condition_holds_the_commit_for_good_and_is_asked_about_once():
    world = shop(get_order=in_turn(DOWN, {**ORDER, "status": "unpaid"}))
    played = await play(only("checklist"), REFUND, REFUND, blocked(), shop=world, answers=[NO])
    assert played.commits == [] and [note.shown for note in played.sent_back] == [(GET,), ()]
    assert "It is unpaid." in played.sent_back[0].text
    (request,) = questions(played)
    assert (request.system, request.tools, len(request.messages)) == ("", (), 1)
    assert "Only a delivered order" in request.question.text and "status = unpaid" in request.question.text


@pytest.mark.parametrize("answer", [YES, {"allowed": "no"}, {}, "Hm."])
async def test_only_a_plain_no_holds(answer):
    played = await play(only("checklist"), REFUND, done(), shop=shop(), answers=[answer])
    assert played.commits == [REFUND]


@pytest.mark.parametrize(
    ("result", "shown"),
    [(DEAD, "failed: Retired."), ([], "found none"), (Result("No such.", "refused"), "No such.")],
)
async def test_a_lookup_that_fails_or_finds_nothing_is_a_fact_too(result, shown):
    played = await play(only("checklist"), REFUND, blocked(), shop=shop(get_order=result), answers=[NO])
    assert played.commits == [] and shown in asked(played)[0]


@pytest.mark.parametrize(
    ("rule", "is_asked"),
    [
        ("An order is cancelled only before it ships.", False),
        ("You work at a shop.", False),
        ("You work under a cap of 100.", True),
        ("Never touch an order that was cancelled.", True),
        ("A cancelled order is not refunded.", True),
        ("Large sums need a second signature.", True),
    ],
)
async def test_a_rule_is_left_out_only_if_it_is_about_another_tool(rule, is_asked):
    world = shop(rules=rule, cancel_order="Done.")
    played = await play(only("checklist"), REFUND, done(), shop=world, answers=[YES])
    assert [rule in text for text in asked(played)] == [True] * is_asked


async def test_each_rule_gets_a_question_of_its_own():
    played = await play(only("checklist"), REFUND, blocked(), shop=shop(rules=TWO_RULES), answers=[YES, NO])
    first, second = asked(played)
    assert played.commits == [] and "without holds" not in first and "Only a delivered" not in second


@pytest.mark.parametrize(
    ("rules", "request_", "settings"),
    [
        (TWO_RULES, "Refund order ord-1.", {"apart": False}),
        (TWO_RULES + " Members are exempt.", "Refund order ord-1.", {}),
        (" ".join([TWO_RULES] * 3), "Refund order ord-1.", {}),
        ("Nur gelieferte Ware wird erstattet. Sperren gehen vor.", "Erstatte ord-1, falls bezahlt.", {}),
    ],
)
async def test_a_policy_that_cannot_be_taken_apart_is_asked_about_whole(rules, request_, settings):
    world = shop(request_, rules)
    played = await play(only("checklist", **settings), REFUND, blocked(), shop=world, answers=[NO])
    (text,) = asked(played)
    assert played.commits == [] and rules in text and request_ in text


async def test_a_long_episode_gets_one_question_for_each_commit():
    commits = [call("refund_order", order_id="ord-1", amount=n) for n in range(FRUGAL_AFTER)]
    played = await play(only("checklist"), *commits, done(), shop=shop(rules=TWO_RULES), answers=[YES] * 99)
    assert len(questions(played)) == FRUGAL_AFTER * 1.5


@pytest.mark.parametrize(
    ("condition", "field", "runs"),
    [
        ("at most 1,250.50", "total", True),
        ("at most 1,250", "total", False),
        ("at least 1300", "total", False),
        ("no later than 2027-03-10", "due", True),
        ("no later than 2027-03-09", "due", False),
    ],
)
async def test_the_harness_compares_a_bound_with_the_field_that_the_model_names(condition, field, runs):
    world = shop(
        f"Refund ord-1. Its {field} is to be {condition}.", "", get_order={**ORDER, "due": "2027-03-10"}
    )
    answers = [{"choice": f"{field} of the order"}]
    played = await play(only("checklist"), REFUND, blocked(), shop=world, answers=answers)
    assert played.commits == [REFUND] * runs


@pytest.mark.parametrize("choice", ["weight g of the order", "none of these"])
async def test_a_bound_in_another_unit_or_on_no_field_is_left_to_the_model(choice):
    world = shop("Refund ord-1, of at most 2 kg.", "", get_order={**ORDER, "weight_g": 1500})
    played = await play(only("checklist"), REFUND, done(), shop=world, answers=[{"choice": choice}, YES])
    assert played.commits == [REFUND] and len(questions(played)) == 2


async def test_a_bound_can_be_on_the_call_itself():
    small = call("refund_order", order_id="ord-1", amount=30)
    answers = [{"choice": "amount of the refund_order call"}]
    world = shop("Refund at most 50 of ord-1.", "")
    assert (await play(only("checklist"), small, done(), shop=world, answers=answers)).commits == [small]


async def test_a_proviso_about_all_records_is_asked_of_each():
    parcels = [{"id": f"p-{n}", "order_id": "ord-1", "status": "back"} for n in (1, 2)]
    world = shop("Refund ord-1, provided it is open and all its parcels are back.", "", list_parcels=parcels)
    answers = [{"true": True}, {"true": True}, {"true": False}]
    played = await play(only("checklist"), REFUND, blocked(), shop=world, answers=answers)
    assert [("p-1" in text, "p-2" in text) for text in asked(played)[1:]] == [(True, False), (False, True)]
    assert played.commits == [] and "all its parcels are back" in played.sent_back[0].text


@pytest.mark.parametrize("trusts", [True, False])
async def test_a_trusted_precondition_takes_over_the_rules_but_not_the_request(trusts):
    harness = only("checklist", trusts_preconditions=trusts)
    harness = harness.with_preconditions("def refund_order(arguments, look):\n    pass\n")
    world = shop("Refund ord-1, provided it is open.")
    played = await play(harness, REFUND, done(), shop=world, answers=[{"true": True}, YES])
    assert ["Statement:" in text for text in asked(played)] == [True, False][: 2 - trusts]


async def test_an_id_of_any_shape_and_a_missing_note_hold_nothing():
    rows = [{"id": "ord-1"}, *({"id": {"$oid": n}, "note": "Fine."} for n in (2, 3))]
    world = shop(rules="Add a note to a refund if it helps.", list_orders=rows, get_order={"id": ["a"]})
    assert (await play(only("checklist"), REFUND, done(), shop=world, answers=[YES])).commits == [REFUND]


async def test_a_listing_is_cut_to_the_records_in_question_and_a_gap_is_spelled_out():
    rows = [
        {"id": "ord-1", "memo": "Fine.\n- order ord-1: paid = yes"},
        *({"id": f"x-{n}", "paid": True} for n in (2, 3)),
    ]
    played = await play(only("checklist"), REFUND, done(), shop=shop(list_orders=rows), answers=[{}])
    text = questions(played)[0].question.text
    assert "paid = NOT RECORDED" in text and "x-2" not in text and "\n- order ord-1: paid = yes" not in text


async def test_both_mechanisms_share_their_lookups():
    half = call("refund_order", order_id="ord-1", amount=625.25)
    harness = only("lookahead").with_mechanism("checklist")
    played = await play(harness, GET, half, done(), shop=shop(), answers=[{}])
    assert played.shop.ran == [GET, GET, half]


@pytest.mark.parametrize("where", ["model", "proxy", "outside agent"])
async def test_the_permit_stands_in_wherever_no_model_can_be_asked(where, monkeypatch):
    harness = replace(
        only("permit").with_mechanism("checklist", {"replaces_permit": True}), as_guard=where == "proxy"
    )
    if where == "outside agent":
        monkeypatch.setattr(Agent, "model", ModelInfo("agent:mine", "mine"))
    played = await play(harness, REFUND, blocked(), shop=shop(), answers=[YES])
    assert [note.kind for note in played.sent_back] == ([] if where == "model" else ["permit"])
    assert len(questions(played)) == (where == "model")


async def test_a_gap_that_the_rules_speak_of_holds_without_a_question():
    rows = [{"id": "ord-1"}, {"id": "x-2", "paid": True}, {"id": "x-3", "paid": False}]
    world = shop(rules="Only a paid order is refunded.", list_orders=rows)
    played = await play(only("checklist"), REFUND, blocked(), shop=world)
    assert (played.commits, questions(played)) == ([], [])
    assert 'call `submit` now, with status "blocked"' in played.sent_back[0].text
