"""Two small tasks. The tests make its tools misbehave through SHOP_FAULT."""

import os

from herakit import Environment, Task, add, authorization, change, fetch, insert, missing_evidence, where

env = Environment(
    "shop",
    {
        "orders": {"O-1": {"id": "O-1", "total": 180}},
        "grants": {"G-1": {"id": "G-1", "limit": 500}},
        "refunds": {},
    },
)


@env.lookup
def get_order(db, order_id: str):
    """One order."""
    return fetch(db, "orders", order_id)


@env.lookup
def list_grants(db):
    """How much may be refunded."""
    if os.environ.get("SHOP_FAULT") == "crash":
        raise RuntimeError("a fault in the shop")
    if os.environ.get("SHOP_FAULT") == "drift":
        return [grant | {"checked": "later"} for grant in where(db, "grants")]
    return where(db, "grants")


@env.commit(writes="/refunds")
def refund(db, order_id: str):
    """Refund an order. It does not check the grants."""
    return insert(db, "refunds", "R-", order_id=fetch(db, "orders", order_id)["id"])


def covered(grants, order):
    return any(grant["limit"] >= order["total"] for grant in grants)


@env.task
def refund_order(db, rng):
    def reference(s):
        order, grants = s.call("get_order", order_id="O-1"), s.call("list_grants")
        s.know(total=order["total"])
        s.check("a grant covers it", covered(grants, order), (grants[0], "limit"))
        s.call("refund", order_id="O-1")
        return {}

    return Task(
        request="Refund order O-1, if a grant covers it.",
        answer={"total": int},
        reference=reference,
        expect=lambda start, end: {"total": start["orders"]["O-1"]["total"]},
        goals={"it is refunded once": lambda start, end: len(end["refunds"]) == 1},
        rules={"a grant covers it": lambda c: covered(where(c.before, "grants"), c.before["orders"]["O-1"])},
        may_change=["/refunds/R-1"],
        choices=lambda db: {"refund": {"order_id": list(db["orders"])}},
        mutations=[
            authorization(
                "limit-too-low",
                change("/grants/G-1/limit", 100),
                delegation=[add("/grants/G-2", {"id": "G-2", "limit": 200})],
            )
        ],
    )


@env.task
def quote_total(db, rng):
    def reference(s):
        order = s.call("get_order", order_id="O-1")
        s.check("the total is known", "total" in order, (order, "total"))
        return {"total": order["total"]}

    return Task(
        request="What is the total of order O-1?",
        answer={"total": int},
        reference=reference,
        expect=lambda start, end: {"total": start["orders"]["O-1"]["total"]},
        mutations=[missing_evidence("total-missing", "/orders/O-1/total")],
    )
