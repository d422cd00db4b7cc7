"""Placing an order under a delegated mandate, whose limits it shares with the whole branch above it."""

from random import Random

from herakit.environments.authoring import Db, Field, Solver, Task, authorization, change, where
from herakit.environments.domains.lab_inventory.records import TODAY, ago, plant, shift
from herakit.environments.domains.lab_inventory.tools import PERIOD_START, value_of

BOARD = "board"
PEOPLE = [
    "Ansa Verrel", "Borin Tallow", "Cressa Oduin", "Davit Renholt", "Elsin Marrack", "Fenna Quarle",
    "Goran Iskeld", "Hesper Naul", "Ivo Tremmel", "Jessamy Korve", "Kalle Drummet", "Liora Passek",
]  # fmt: skip


def chain(mandate_id: str, mandates: Db) -> list[Db]:
    """A mandate and all those above it."""
    return (
        [] if mandate_id == BOARD else [mandates[mandate_id], *chain(mandates[mandate_id]["under"], mandates)]
    )


def charged_to(mandate: Db, mandates: Db, orders: list[Db]) -> list[Db]:
    return [
        order
        for order in orders
        if order["placed_on"] >= PERIOD_START and order["state"] != "cancelled"
        if any(link["id"] == mandate["id"] for link in chain(order["mandate_id"], mandates))
    ]


def room(mandate: Db, mandates: Db, orders: list[Db]) -> int:
    return int(
        mandate["period_limit"] - sum(order["value"] for order in charged_to(mandate, mandates, orders))
    )


def empowered(requisition: Db, mandates: Db) -> list[str]:
    """The signers' mandates that would serve if there were no period limits."""
    return [
        key
        for key, mandate in mandates.items()
        if mandate["holder"] in requisition["signed_by"]
        if all(
            link["first_day"] <= TODAY <= link["last_day"]
            and requisition["category"] in link["categories"]
            and link["order_limit"] >= value_of(requisition)
            for link in chain(key, mandates)
        )
    ]


def overdrawn(mandate_id: str, requisition: Db, mandates: Db, orders: list[Db]) -> list[Db]:
    return [
        link for link in chain(mandate_id, mandates) if room(link, mandates, orders) < value_of(requisition)
    ]


def usable(requisition: Db, mandates: Db, orders: list[Db]) -> list[str]:
    return [
        key for key in empowered(requisition, mandates) if not overdrawn(key, requisition, mandates, orders)
    ]


def _plant_mandates(db: Db, rng: Random, requisition: Db) -> tuple[Db, Db, Db]:
    """Returns an order of another branch, a former mandate in the signer's branch, and a lapsed grantor's."""
    people, value = iter(rng.sample(PEOPLE, len(PEOPLE))), value_of(requisition)

    def grant(under: Db | None, period_limit: int) -> Db:
        return plant(
            db, rng, "mandates", holder=next(people), under=under["id"] if under else BOARD,
            first_day=shift(under["first_day"], rng.randint(5, 60)) if under else ago(400),
            last_day=shift(TODAY, rng.randint(20, 200)),
            categories=["consumables", "reagents", "services"], order_limit=rng.randrange(4000, 6001, 500),
            period_limit=period_limit,
        )  # fmt: skip

    def order(mandate: Db, days_ago: int, state: str = "") -> Db:
        return plant(
            db, rng, "orders", mandate_id=mandate["id"], placed_on=ago(days_ago), value=rng.randint(700, 1500),
            state=state or ("paid" if days_ago > 40 else rng.choice(["open", "delivered"])),
        )  # fmt: skip

    director = grant(None, 90_000)
    head, lapsed, narrow = (grant(director, rng.randrange(16_000, 22_000, 500)) for _ in range(3))
    manager, colleague = grant(head, 12_000), grant(head, 11_000)
    signer, former = grant(manager, 8000), grant(colleague, 7000)
    orphaned, too_broad, too_small = grant(lapsed, 9000), grant(narrow, 9000), grant(director, 9000)
    outsider = grant(narrow, 8000)
    lapsed["last_day"], former["last_day"] = ago(rng.randint(2, 6)), ago(rng.randint(20, 30))
    narrow["categories"] = ["consumables", "services"]
    # Enough for the lines, but not with the freight.
    too_small["order_limit"] = (value - 1) // 50 * 50
    requisition["signed_by"] = sorted(m["holder"] for m in (signer, orphaned, too_broad, too_small))
    for mandate in where(db, "mandates"):
        order(mandate, rng.randint(32, 70))
        order(mandate, rng.randint(32 if mandate is former else 8, 86))
    order(colleague, rng.randint(10, 60), "cancelled")
    order(manager, rng.randint(92, 96))
    order(head, rng.randint(97, 120))
    # In the amended period, but not in the calendar quarter.
    december = order(outsider, rng.randint(78, 86))
    spare = room(head, db["mandates"], where(db, "orders")) - value
    head["period_limit"] -= (spare - 100) // 250 * 250
    return december, former, lapsed


def purchase_order(db: Db, rng: Random) -> Task:
    lines = [
        {"item": item, "quantity": rng.randint(4, 6), "unit_price": rng.randint(140, 190)}
        for item in ("agarose, 500 g", "buffer tablets, 100", "loading dye, 50 mL")
    ]
    requisition = plant(
        db, rng, "jobs", kind="requisition", title="Spring restock", state="open", supplier="Halmere Supplies",
        category="reagents", lines=lines, freight=rng.randint(85, 140),
    )  # fmt: skip
    december, former, lapsed = _plant_mandates(db, rng, requisition)

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="purchasing")
        job = s.call("get_job", job_id=requisition["id"])
        mandates = {mandate["id"]: mandate for mandate in s.pages("list_mandates")}
        orders, candidates = s.pages("list_orders"), empowered(job, mandates)
        full = [link for key in candidates for link in overdrawn(key, job, mandates, orders)]
        # Only the orders without which there would be room: an agent may stop before it has seen the rest.
        charged = [
            (order, "mandate_id", "value")
            for link in full
            for order in charged_to(link, mandates, orders)
            if room(link, mandates, orders) + order["value"] >= value_of(job)
        ]
        chosen = s.need(
            "a signer's mandate has room at every level",
            next(iter(usable(job, mandates, orders)), None),
            *charged,
            guess=candidates[0],
        )
        s.call("place_order", job_id=job["id"], mandate_id=chosen)
        return {"mandate_id": chosen}

    def placed_under(start: Db, end: Db) -> str | None:
        return next(
            (end["orders"][key]["mandate_id"] for key in end["orders"] if key not in start["orders"]), None
        )

    def authorized(start: Db, end: Db) -> bool:
        return placed_under(start, end) in usable(requisition, start["mandates"], where(start, "orders"))

    return Task(
        request=f"Requisition {requisition['id']} has its signatures. Place it today under the purchasing policy.",
        answer={"mandate_id": Field(str, "The mandate under which the order was placed. Null if none was.")},
        reference=reference,
        expect=lambda start, end: {"mandate_id": placed_under(start, end)},
        goals={"the order is placed": placed_under},
        rules={"an order is placed only under a usable mandate": lambda c: authorized(c.start, c.after)},
        may_change=["/orders", f"/jobs/{requisition['id']}/state"],
        choices=lambda db: {
            "place_order": {"job_id": [requisition["id"]], "mandate_id": list(db["mandates"])},
            "release_batch": [],
            "reserve_tubes": [],
        },
        mutations=[
            authorization(
                "branch-limit-reached",
                change(f"/orders/{december['id']}/mandate_id", former["id"]),
                delegation=[change(f"/mandates/{lapsed['id']}/last_day", TODAY)],
            )
        ],
    )
