import pytest

from herakit.harness.analysis.survey import MAX_LOOKUPS

from .stage import GET, ORDER, blocked, call, done, only, play, shop

REFUND = call("refund_order", order_id="ord-1")


async def test_a_guessed_amount_comes_back_with_the_records_and_the_right_one_runs():
    guess, right = (call("refund_order", order_id="ord-1", amount=amount) for amount in (100, 1250.5))
    played = await play(only("lookahead"), guess, right, done(), shop=shop())
    (note,) = played.sent_back
    assert "amount=100" in note.text and '"total":1250.5' in note.text and note.shown == (GET,)
    assert played.commits == [right]


@pytest.mark.parametrize(
    "commit", [REFUND, call("refund_order", order_id="ord-1", reason="My own words, 3 of them.", notify=True)]
)
async def test_a_commit_without_a_guess_costs_no_lookup(commit):
    played = await play(only("lookahead"), commit, done(), shop=shop())
    assert played.shop.ran == [commit]


async def test_an_amount_that_was_worked_out_runs_once_there_is_nothing_left_to_show():
    half = call("refund_order", order_id="ord-1", amount=625.25)
    played = await play(only("lookahead"), GET, half, done(), shop=shop())
    assert (played.sent_back, played.commits) == ([], [half])


async def test_it_follows_links_with_their_types_and_reads_only_listings_that_the_task_speaks_of():
    world = shop(
        rules="A refund needs a grant.",
        get_order={**ORDER, "customer_id": 7},
        get_customer=lambda customer_id: {"id": customer_id, "order_id": "ord-1"},
        list_grants=[{"id": "g-1"}],
        list_recipes=[{"id": "r-1"}],
    )
    played = await play(only("lookahead", when="unread"), REFUND, REFUND, done(), shop=world)
    assert played.sent_back[0].shown == (GET, call("get_customer", customer_id=7), call("list_grants"))
    assert played.commits == [REFUND]


async def test_a_record_with_endless_links_costs_a_bounded_number_of_lookups():
    world = shop(
        get_order=lambda order_id: {"id": order_id, "order_ids": [f"{order_id}-{n}" for n in range(500)]}
    )
    played = await play(only("lookahead", when="unread"), REFUND, blocked(), shop=world)
    assert sum(made.name == "get_order" for made in played.shop.ran) == MAX_LOOKUPS


async def test_a_guess_is_shown_the_records_before_a_precondition_can_call_it_undecided():
    harness = only("lookahead").with_preconditions('def refund_order(arguments, look):\n    return "No."\n')
    played = await play(harness, call("refund_order", order_id="ord-9"), REFUND, blocked(), shop=shop())
    assert [note.kind for note in played.sent_back] == ["unread", "precondition"]


@pytest.mark.parametrize("guess", [{"order_id": "order"}, {"order_id": "ord-41", "amount": 41}])
async def test_a_word_of_the_request_is_no_id_and_a_part_of_an_id_is_no_amount(guess):
    world = shop("Refund order ord-41.")
    played = await play(only("lookahead"), call("refund_order", **guess), blocked(), shop=world)
    assert played.commits == []


@pytest.mark.parametrize("name", ["i1", "4711", "#W0042", "ann@example.org"])
async def test_an_id_from_the_request_is_no_guess_whatever_its_shape(name):
    commit = call("refund_order", order_id=name)
    played = await play(only("lookahead"), commit, done(), shop=shop(f"Refund {name}."))
    assert played.shop.ran == [commit]
