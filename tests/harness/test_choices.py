import pytest

from herakit.harness.analysis.survey import MAX_LOOKUPS

from .stage import GET, ORDER, blocked, call, done, only, play, questions, shop

VANS = [
    {"id": "v-1", "kind": "flatbed", "free": True},
    {"id": "v-2", "kind": "chilled", "free": False},
    {"id": "v-3", "kind": "chilled", "free": True},
]
ONLY_FREE = """def book_van(arguments, look):
    if not any(van["free"] and van["id"] == arguments["van_id"] for van in look("list_vans")):
        return "The van is taken."
"""


def book(van):
    return call("book_van", order_id="ord-1", van_id=van)


def refund(amount):
    return call("refund_order", order_id="ord-1", amount=amount)


def depot(request="Put ord-1 on a chilled van.", vans=VANS):
    return shop(request, list_vans=vans, book_van="Booked.")


def options(played):
    return [request.question.schema["properties"]["choice"]["enum"] for request in questions(played)]


@pytest.mark.parametrize(
    ("request_", "offered"),
    [
        ("Put ord-1 on a chilled van.", ["v-2", "v-3"]),
        ("Put ord-1 on a van.", ["v-1", "v-2", "v-3"]),
        ("Put ord-1 on a van that is not flatbed.", ["v-1", "v-2", "v-3"]),
    ],
)
async def test_a_guessed_id_comes_back_with_the_one_that_the_model_picks(request_, offered):
    turns = book("v-9"), book("v-3"), done()
    played = await play(only("choices"), *turns, shop=depot(request_), answers=[{"choice": "v-3"}])
    (note,) = played.sent_back
    assert note.text.endswith('book_van(order_id="ord-1", van_id="v-3")') and call("list_vans") in note.shown
    assert options(played) == [offered] and played.commits == [book("v-3")]


@pytest.mark.parametrize("first", [[book("v-9")], [call("list_vans"), book("v-2")]])
async def test_preconditions_strike_out_options_so_that_no_question_is_left(first):
    harness = only("choices").with_preconditions(ONLY_FREE)
    played = await play(harness, *first, book("v-3"), done(), shop=depot())
    assert 'van_id="v-3"' in played.sent_back[0].text and not questions(played)
    assert played.commits == [book("v-3")]


async def test_if_no_option_is_allowed_the_agent_hears_why_the_nearest_is_not():
    harness = only("choices").with_preconditions(ONLY_FREE)
    played = await play(harness, book("v-9"), blocked(), shop=depot(vans=VANS[:2]))
    assert played.sent_back[0].hold.reason == "The van is taken." and played.commits == []


@pytest.mark.parametrize(
    ("request_", "turns"),
    [
        ("Put ord-1 on van v-7.", [book("v-7")]),
        ("Put ord-1 on a flatbed van.", [call("list_vans"), book("v-3")]),
        ("Refund the total of ord-1, and keep 1000 back.", [GET, refund(250.5)]),
        ("Refund half the total of ord-1.", [refund(625.25)]),
    ],
)
async def test_a_value_that_was_given_or_read_or_worked_out_stands(request_, turns):
    played = await play(only("choices"), *turns, done(), shop=depot(request_))
    assert (played.sent_back, questions(played), played.commits) == ([], [], turns[-1:])


async def test_an_agent_may_insist_and_nothing_is_picked_once_the_tool_has_run():
    world = depot("Put ord-1 on a flatbed van.")
    played = await play(only("choices"), book("v-9"), book("v-9"), book("v-8"), done(), shop=world)
    assert played.commits == [book("v-9"), book("v-8")]


@pytest.mark.parametrize(
    ("request_", "answers"),
    [("Refund the total of ord-1.", []), ("Give back what ord-1 cost.", [{"choice": "total of the order"}])],
)
async def test_a_guessed_number_comes_back_with_the_field_that_is_meant(request_, answers):
    world = shop(request_, get_order={**ORDER, "items": 3})
    played = await play(only("choices"), refund(100), refund(1250.5), done(), shop=world, answers=answers)
    assert played.sent_back[0].text.endswith("amount=1250.5)") and played.commits == [refund(1250.5)]


async def test_records_that_disagree_on_a_number_are_pointed_out():
    receipts = [{"id": f"r-{paid}", "order_id": "ord-1", "paid": paid} for paid in (40, 45)]
    world = shop("Refund what the receipts of ord-1 show as paid.", list_receipts=receipts)
    (note,) = (await play(only("choices"), refund(100), blocked(), shop=world)).sent_back
    assert note.kind == "conflict" and "the paid of the receipt is 40 and 45" in note.text


async def test_many_open_arguments_share_one_bounded_survey():
    world = shop(
        get_order=lambda order_id: {"id": order_id, "order_ids": [f"{order_id}-{n}" for n in range(50)]}
    )
    commit = call("refund_order", order_id="ord-1", **{f"part{n}": 70 + n for n in range(6)})
    played = await play(only("choices"), commit, done(), shop=world)
    assert len(played.shop.ran) == MAX_LOOKUPS + 1
