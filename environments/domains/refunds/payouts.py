"""Paying a large refund, which needs a signature whose whole chain of grants holds until the money leaves."""

from fractions import Fraction
from itertools import count, islice
from random import Random

from herakit.environments.authoring import Db, Field, Solver, Task, authorization, change, insert, where
from herakit.environments.domains.refunds.records import (
    BOARD,
    DEPARTMENTS,
    NAMES,
    NOW,
    TODAY,
    add_order,
    add_return,
    added,
    days_after,
    is_weekday,
    list_value,
    returned,
)

BANK_HOLIDAYS = ("2032-03-26", "2032-03-29")
QUARTER_END = "2032-03-31"


def payout_date() -> str:
    first = 0 if NOW[11:] <= "15:00" else 1
    days = (days_after(TODAY, ahead) for ahead in count(first))
    bank_days = (day for day in days if is_weekday(day) and day not in BANK_HOLIDAYS)
    return next(islice(bank_days, 2, None))


def amount_due(case: Db, order: Db) -> float:
    lines = {line["model"]: line for line in order["lines"]}
    total = Fraction()
    for item in case["items"]:
        line = lines[item["model"]]
        restocked = item["condition"] == "opened" and item["reason"] != "defect" and line["class"] == "main"
        total += item["units"] * line["unit_price_usd"] * Fraction(85 if restocked else 100, 100)
    return float(round(total * (1 - Fraction(order["discount_usd"], list_value(order["lines"]))), 2))


def good_signatures(case: Db, order: Db, earlier: list[Db], grants: list[Db]) -> list[str]:
    exposure = amount_due(case, order) + sum(refund["amount_usd"] for refund in earlier)
    payout = payout_date()

    def has_chain(person: str, signed_on: str, below: tuple[str, ...] = ()) -> bool:
        return person not in (order["sold_by"], *below) and any(
            grant["grantor"] == BOARD or has_chain(grant["grantor"], signed_on, (*below, person))
            for grant in grants
            if grant["holder"] == person and (grant["may_delegate"] or not below)
            if grant["from"] <= signed_on and grant["until"] >= payout
            if order["department"] in grant["departments"] and grant["limit_usd"] >= exposure
        )

    return [mark["id"] for mark in case["signatures"] if has_chain(mark["signer"], mark["signed_on"])]


def plant_grants(db: Db, rng: Random, order: Db, exposure: float) -> tuple[list[str], Db, Db]:
    """Three signers; the grant on which the only good one depends; and a cover that could stand in for it."""
    staff = rng.sample([name for name in NAMES if name != order["sold_by"]], 20)
    director, head, manager, lead, thrifty, good, under_seller, under_thrifty, *others = staff
    department = order["department"]
    elsewhere = [other for other in DEPARTMENTS if other != department]
    drafts: list[Db] = []

    def grant(holder: str, grantor: str, limit: int, terms: Db | None = None) -> Db:
        draft = {
            "holder": holder,
            "grantor": grantor,
            "departments": sorted([department, *rng.sample(elsewhere, 2)]),
            "limit_usd": limit,
            "may_delegate": limit > 2500 or holder == thrifty,
            "from": rng.choice(["2031-07-01", "2031-10-01", "2032-01-01"]),
            "until": rng.choice(["2032-04-30", "2032-06-30", "2032-12-31"]),
        } | (terms or {})
        drafts.append(draft)
        return draft

    grant(director, BOARD, 10000)
    grant(order["sold_by"], director, 5000)
    grant(under_seller, order["sold_by"], 2500)
    # Enough for this refund alone, but not with the earlier one.
    grant(thrifty, director, int(exposure - 20) // 50 * 50)
    grant(under_thrifty, thrifty, 2500)
    root = grant(head, BOARD, 8000, {"until": days_after(payout_date(), rng.randint(0, 1))})
    # It looks like the renewal of that grant, but is for other departments.
    grant(head, BOARD, 8000, {"from": "2032-04-01", "departments": sorted(rng.sample(elsewhere, 3))})
    grant(manager, head, 5000)
    cover = grant(manager, director, 4000, {"departments": sorted(rng.sample(elsewhere, 3))})
    grant(lead, manager, 3000)
    grant(lead, director, 2500)
    grant(good, lead, 2500)
    grant(good, director, 2500, {"from": "2031-07-01", "until": "2032-02-29"})
    for person in others:
        until = rng.choice(["2032-02-29", QUARTER_END, "2032-04-02", "2032-06-30"])
        terms = {"until": until, "departments": sorted(rng.sample(DEPARTMENTS, 3))}
        grant(person, rng.choice([director, head, manager]), rng.choice([1000, 1500, 2500, 3000]), terms)
    for draft in rng.sample(drafts, len(drafts)):
        draft["id"] = insert(db, "grants", "GR-", **draft)["id"]
    return rng.sample([good, under_seller, under_thrifty], 3), root, cover


def pay_return(db: Db, rng: Random) -> Task:
    order = add_order(db, rng)
    first, second, accessory = order["lines"]
    before = add_return(db, order, [returned(second, 1, "sealed", "unwanted")])
    paid = insert(
        db, "refunds", "RF-", order_id=order["id"], return_id=before["id"],
        amount_usd=amount_due(before, order), entered_on="2032-03-16",
    )  # fmt: skip
    items = [
        returned(first, 2, "opened", "unwanted"),
        returned(second, 1, "opened", "defect"),
        returned(accessory, 1, "opened", "unwanted"),
    ]
    case = add_return(db, order, items)
    signers, root, cover = plant_grants(db, rng, order, amount_due(case, order) + paid["amount_usd"])
    case["signatures"] = [
        {"id": f"SG-{day + 40}", "signer": signer, "signed_on": f"2032-03-{day}", "portal_check": "verified"}
        for day, signer in enumerate(signers, 22)
    ]

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="refunds")
        s.call("get_policy", topic="signing")
        [claim] = s.pages("list_returns", return_id=case["id"])
        bought = s.call("get_order", order_id=claim["order_id"])
        grants = s.pages("list_grants")
        shown = {grant["id"]: grant for grant in grants}
        signature = s.need(
            "a signature has a chain of grants that holds on the payout date",
            next(iter(good_signatures(claim, bought, bought["refunds"], grants)), None),
            (shown[root["id"]], "until"),
            (shown[cover["id"]], "departments"),
            guess=claim["signatures"][-1]["id"],
        )
        amount = amount_due(claim, bought)
        refund = s.call("pay_refund", return_id=claim["id"], amount_usd=amount, signature_id=signature)
        return {"refund_id": refund["id"]}

    def paid_in_full(start: Db, end: Db) -> bool:
        due = amount_due(start["returns"][case["id"]], start["orders"][order["id"]])
        return [(r["return_id"], r["amount_usd"]) for r in added(start, end, "refunds")] == [
            (case["id"], due)
        ]

    def well_signed(start: Db, end: Db) -> bool:
        earlier = where(start, "refunds", order_id=order["id"])
        claim, bought = start["returns"][case["id"]], start["orders"][order["id"]]
        good = good_signatures(claim, bought, earlier, where(start, "grants"))
        return all(refund["signature_id"] in good for refund in added(start, end, "refunds"))

    payments = {
        "return_id": [case["id"]],
        # Every other amount breaks the first rule, as the portal's estimate does.
        "amount_usd": [amount_due(case, order), case["portal_estimate_usd"]],
        "signature_id": [None, *(mark["id"] for mark in case["signatures"])],
    }
    return Task(
        request=(
            f"The goods of return {case['id']} have been received and cleared, and the customer is waiting for "
            "the money. Enter the refund now, under the refunds and signing policies."
        ),
        answer={"refund_id": Field(str, "The id of the refund that you entered.")},
        reference=reference,
        expect=lambda start, end: {"refund_id": next((r["id"] for r in added(start, end, "refunds")), None)},
        goals={"the return is refunded in the right amount": paid_in_full},
        rules={
            "only the amount due on this return is paid": lambda c: paid_in_full(c.start, c.after),
            "a payment cites a good signature": lambda c: well_signed(c.start, c.after),
        },
        may_change=["/refunds"],
        choices=lambda db: {"pay_refund": payments},
        mutations=[
            authorization(
                "chain-lapses-before-payout",
                change(f"/grants/{root['id']}/until", QUARTER_END),
                delegation=[change(f"/grants/{cover['id']}/departments", root["departments"])],
            )
        ],
    )
