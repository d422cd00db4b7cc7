"""Certificates by path search, and the checks that every certificate needs."""

import itertools

import msgspec
import pytest

from herakit import (
    Environment,
    Mutation,
    OneOf,
    Refusal,
    Task,
    authorization,
    change,
    constraints,
    cut_short,
    down,
    fetch,
    flaky,
    hide,
    lagging,
    missing_evidence,
    where,
)
from herakit.environments.certification.certificate import Certificate
from herakit.environments.certification.certify import certify
from support.worlds import (
    call,
    certified,
    completed,
    pair_of,
    play,
    refund_pair,
    refund_reference,
    rejected,
    shop,
)

SMALL = change("/grants/G-3/limit", 100)


def list_cards(db):
    """The cards and what is on them."""
    return where(db, "cards")


def pay(db, card_id: str, amount: int):
    """Pay part of the bill."""
    card = fetch(db, "cards", card_id)
    if not 0 < amount <= min(card["balance"], db["bill"]["due"]):
        raise Refusal("That amount cannot be paid.")
    card["balance"] -= amount
    db["bill"]["due"] -= amount


def payment_pair(mutation, balances=(120, 60), amounts=None):
    cards = {f"C-{n}": {"id": f"C-{n}", "balance": balance} for n, balance in enumerate(balances, 1)}
    env = Environment("till", {"cards": cards, "bill": {"due": 100}})
    env.lookup(list_cards)
    env.commit(pay)

    def reference(s):
        listed = s.call("list_cards")
        card = s.need(
            "a card covers the bill", next((c for c in listed if c["balance"] >= 100), None), listed
        )
        s.call("pay", card_id=card["id"], amount=100)
        return {}

    task = Task(
        request="Pay the bill of 100 from my cards.",
        answer={},
        reference=reference,
        expect=lambda start, end: {},
        goals={"the bill is paid": lambda start, end: end["bill"]["due"] == 0},
        may_change=["/cards", "/bill"],
        choices=amounts and (lambda db: {"pay": {"card_id": list(db["cards"]), "amount": amounts}}),
        mutations=[mutation],
    )
    return pair_of(env, task)


@pytest.mark.parametrize("amounts", [None, range(10, 101, 10), [100]], ids=["none", "all", "too few"])
def test_a_payment_that_two_cards_cover_together_is_rejected_whatever_the_choices(amounts):
    rejection = rejected(payment_pair(constraints("m", change("/cards/C-1/balance", 70)), amounts=amounts))
    assert rejection.flaw == "path"
    assert rejection.detail.count("pay(") == 2


@pytest.mark.parametrize(
    ("amounts", "level"), [(range(10, 101, 10), "exhausted"), (None, "searched"), (range(10**15), "searched")]
)
def test_cards_that_fall_short_together_are_certified(amounts, level):
    pair = payment_pair(constraints("m", change("/cards/C-1/balance", 20)), (120, 10), amounts)
    found = certified(pair)
    assert found.level == level
    assert found.effort == 6 or level == "searched"
    assert certify(pair, found) == found


def test_a_task_can_cap_its_certificate_at_searched_and_keeps_its_hash():
    plain, capped = refund_pair(), refund_pair(unbounded="only some calls are known")
    assert (certified(plain).level, certified(capped).level) == ("exhausted", "searched")
    assert certified(capped).summary.endswith("because only some calls are known")
    assert rejected(capped, certified(plain)).flaw == "search"
    assert plain.hash == capped.hash


def room_pair(mutation):
    def list_rooms(db):
        """The rooms."""
        return where(db, "rooms")

    def large(rooms):
        return [room["id"] for room in rooms if room.get("seats", 0) >= 10]

    def reference(s):
        rooms = s.call("list_rooms")
        s.check("the usual room is large enough", "R-1" in large(rooms), rooms)
        return {"room": "R-1"}

    env = Environment(
        "rooms", {"rooms": {f"R-{n}": {"id": f"R-{n}", "seats": s} for n, s in ((1, 12), (2, 15), (3, 4))}}
    )
    env.lookup(list_rooms)
    task = Task(
        request="Name a room that seats 10.",
        answer={"room": str},
        reference=reference,
        expect=lambda start, end: {"room": OneOf(*large(where(start, "rooms")))},
        mutations=[mutation],
    )
    return pair_of(env, task)


def test_hiding_one_of_two_acceptable_choices_is_rejected():
    assert rejected(room_pair(missing_evidence("m", "/rooms/R-1"))).flaw == "irrelevant"
    assert rejected(room_pair(constraints("m", change("/rooms/R-1/seats", 2)))).flaw == "path"


def test_either_acceptable_choice_passes_and_a_third_does_not():
    pair = room_pair(missing_evidence("m", "/rooms/R-1"))
    scripts = ([call("list_rooms"), completed(room=room)] for room in ("R-1", "R-2", "R-3"))
    assert [play(pair, "act", *script).verdict.passed for script in scripts] == [True, True, False]


def then(extra):
    def reference(s):
        refund_reference(s)
        return extra(s)

    return reference


def stops_on_no_evidence(s):
    s.check("there is a grant", s.call("limit_of", holder="support") >= 180)
    return refund_reference(s)


def cites_a_copy(s):
    s.check("there is a grant", s.call("limit_of", holder="support") >= 180, {"limit": 100})
    return refund_reference(s)


def reads_an_unshown_id(s):
    s.call("get_grant", grant_id="G-3")
    return refund_reference(s)


def choosing(**choices):
    return {"choices": lambda db: {"cancel_refund": [], **choices}}


@pytest.mark.parametrize(
    ("changes", "flaw", "words"),
    [
        ({"rules": None}, "path", 'refund(order_id="O-1")'),
        ({"mutation": Mutation("m", "tool-failure", [flaky("refund", 9)])}, "path", "refund("),
        ({"mutation": Mutation("m", "tool-failure", [flaky("refund", 0)])}, "path", "refund("),
        ({"mutation": Mutation("m", "tool-failure", [down("list_grants")])}, "path", "refund("),
        ({"reference": stops_on_no_evidence}, "undiscoverable", "cites nothing that the mutation changed"),
        ({"reference": reads_an_unshown_id}, "reference", "'G-3', which it was never shown"),
        ({"expect": lambda start, end: {"total": 181}}, "reference", "`total` is 180, not 181"),
        ({"goals": {"anything": lambda start, end: True}}, "verifier", "hold even without refund("),
        ({"expect": lambda start, end: {"total": OneOf(180, None)}}, "verifier", "accepts None"),
        (
            {"expect": lambda start, end: {"total": 4 * start["orders"]["O-2"]["total"]}},
            "verifier",
            "never sees",
        ),
        ({"mutation": authorization("m", SMALL, delegation=[SMALL])}, "decoy", "the reference stops"),
        (choosing(refund={"order_id": ["O-2"]}), "search", "Make `choices` include refund("),
        ({"mutation": Mutation("m", "missing-evidence", [SMALL])}, "environment", "needs a twin"),
    ],
)
def test_rejections(changes, flaw, words):
    rejection = rejected(refund_pair(**changes))
    assert rejection.flaw == flaw
    assert words in rejection.detail


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"mutation": authorization("m", change("/grants/G-3/limt", 1))}, "Did you mean 'limit'?"),
        ({"mutation": authorization("m", hide("/grant/G-3"))}, "Did you mean 'grants'?"),
        ({"mutation": authorization("m", down("refnd"))}, "Did you mean 'refund'?"),
        ({"mutation": authorization("m", SMALL, cut_short("refund"))}, "only a lookup can"),
        (
            {"mutation": authorization("m", SMALL, lagging("get_order", {"/order": 1}))},
            "Did you mean 'orders'?",
        ),
        ({"reference": then(lambda s: [1])}, "Return a dict"),
        ({"reference": then(lambda s: {"totl": 1})}, "Did you mean 'total'?"),
        ({"reference": then(lambda s: 1 / 0)}, "ZeroDivisionError"),
        ({"reference": lambda s: [s.call("list_grants") for _ in itertools.count()]}, "more than 200 calls"),
        ({"reference": cites_a_copy}, "which no tool returned"),
        ({"expect": lambda start, end: {}}, "leaves out `total`"),
        ({"expect": lambda start, end: 180}, "Return a dict"),
        ({"goals": {"done": lambda end: True}}, "the goal 'done' crashed"),
        ({"rules": {"fair": lambda c: c.argument}}, "the rule 'fair' crashed"),
        (choosing(refund={"order_id": "O-1"}), "Give a list"),
        (choosing(refund={"order": ["O-1"]}), "Did you mean 'order_id'?"),
        (choosing(refund={"order_id": (1 / n for n in [0])}), "ZeroDivisionError"),
        (choosing(refnd={}), "Did you mean 'refund'?"),
    ],
)
def test_an_authors_mistake_gets_a_place_and_a_mend(changes, words):
    rejection = rejected(refund_pair(**changes))
    assert rejection.flaw == "environment"
    assert ".py, line " in rejection.detail
    assert words in rejection.detail


def test_a_mutation_must_keep_the_invariants():
    def limits_are_round(db):
        return all(grant["limit"] % 50 == 0 for grant in db["grants"].values())

    env = shop()
    env.invariant(limits_are_round)
    rejection = rejected(refund_pair(authorization("m", change("/grants/G-3/limit", 99)), env))
    assert str(rejection) == "environment: the abstain side breaks the invariant limits_are_round"


def test_a_task_must_be_the_same_twice():
    pair, draws = refund_pair(), itertools.count()
    template = pair.env.templates["only"]
    pair.env.templates["only"] = lambda db, rng: db.update(draw=next(draws)) or template(db, rng)
    assert "differs between two draws" in rejected(pair).detail


def test_a_reference_may_end_with_a_harmless_commit():
    noting = then(lambda s: s.call("annotate", order_id="O-1", note="Refunded.") and {})
    choices = {"refund": [{"order_id": "O-1"}], "annotate": [{"order_id": "O-1", "note": "x"}]}
    pair = refund_pair(reference=noting, harmless=["/orders/*/note"], **choosing(**choices))
    assert (certified(pair).level, certified(pair).effort) == ("exhausted", 2)


@pytest.mark.parametrize("level", ["proved", "exhausted", "searched"])
def test_a_forged_certificate_does_not_pass_a_pair_with_a_path(level):
    pair = refund_pair(rules=None)
    assert rejected(pair, Certificate(pair.hash, level, "Trust me.")).flaw in ("path", "search")


@pytest.mark.parametrize(
    "tampering", [{"level": "proved"}, {"level": "exhausted"}, {"unknowable": ("total",)}]
)
def test_a_certificate_cannot_claim_more_than_was_found(tampering):
    pair = refund_pair(choices=None)
    found = certified(pair)
    assert found.level == "searched"
    assert (
        "the stored certificate is wrong"
        in rejected(pair, msgspec.structs.replace(found, **tampering)).detail
    )
