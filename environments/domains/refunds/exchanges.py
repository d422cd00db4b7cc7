"""Exchanging a cordless kit by a deadline, where stock, recalls, time zones and air rules all interact."""

from collections.abc import Iterator
from itertools import product
from random import Random

from herakit.environments.authoring import Db, Field, Solver, Task, change, constraints, insert, where
from herakit.environments.domains.refunds.records import (
    NOW,
    TODAY,
    add_order,
    add_return,
    added,
    days_after,
    is_weekday,
    local_time,
    returned,
)

DRILL, PACK = "Torvik drill", "Torvik battery pack"
NEEDED_BY = "2032-03-30"
AIR_LIMIT_WATT_HOURS = 100


def arrival(site: Db, service: Db, zone: str) -> str:
    day, time = local_time(NOW, site).split("T")
    if time >= site["cutoff"]:
        day = days_after(day, 1)
    while not is_weekday(day) or day in site["closed_dates"]:
        day = days_after(day, 1)
    for _ in range(service["weekdays_to_zone"][zone]):
        day = days_after(day, 1)
        while not is_weekday(day):
            day = days_after(day, 1)
    return day


def bookings(lots: list[Db], sites: list[Db]) -> Iterator[tuple[Db, Db, Db, Db]]:
    """Every drill, pack and service that one warehouse has, with that warehouse."""
    for site in sites:
        drills, packs = (
            [lot for lot in lots if lot["site_id"] == site["id"] and lot["model"] == model and lot["on_hand"]]
            for model in (DRILL, PACK)
        )
        yield from product(drills, packs, site["services"], [site])


def as_arguments(drill: Db, pack: Db, service: Db) -> Db:
    return {"lot_ids": sorted([drill["id"], pack["id"]]), "service_id": service["id"]}


def lawful_bookings(order: Db, lots: list[Db], sites: list[Db], register: list[str]) -> list[Db]:
    source = {lot["id"]: lot["came_from"] for lot in lots}
    ordered = next(line["amp_hours"] for line in order["lines"] if line["model"] == PACK)

    def recalled(key: str) -> bool:
        return key in register or (key in source and recalled(source[key]))

    def can_supply(lot: Db, site: Db) -> bool:
        held = sum(hold["units"] for hold in lot["holds"] if hold["ends"] > local_time(NOW, site))
        return lot["on_hand"] > held and not recalled(lot["id"])

    return [
        as_arguments(drill, pack, service)
        for drill, pack, service, site in bookings(lots, sites)
        if can_supply(drill, site) and can_supply(pack, site)
        if drill["fitting"] == pack["fitting"] and pack["amp_hours"] >= ordered
        if service["mode"] != "air" or pack["volts"] * pack["amp_hours"] <= AIR_LIMIT_WATT_HOURS
        if arrival(site, service, order["zone"]) <= NEEDED_BY
    ]


def plant_warehouses(db: Db, rng: Random, zone: str) -> list[Db]:
    """One too far for the road, one past its cut-off before a closure, and two that are in time."""
    plans = [(-8, "14:00", 4, 2), (1, "16:00", 2, 2), (-5, "11:00", 3, 1), (-6, "13:00", 2, 1)]
    names = rng.sample(["Farrowdale", "Gullhaven", "Harkness Cross", "Inverlea"], 4)
    sites = {}
    for index in rng.sample(range(4), 4):
        offset, cutoff, *days = plans[index]
        services = [
            {
                "id": f"SV-{len(db['sites'])}{number}",
                "mode": mode,
                "weekdays_to_zone": {z: takes if z == zone else rng.randint(takes, takes + 1) for z in "ABC"},
            }
            for number, (mode, takes) in enumerate(zip(("road", "air"), days, strict=True), 1)
        ]
        sites[index] = insert(
            db, "sites", "WH-", kind="warehouse", name=names[index], utc_offset_hours=offset, cutoff=cutoff,
            closed_dates=["2032-03-26" if index in (1, 2) else "2032-03-29"], services=services,
        )  # fmt: skip
    return [sites[index] for index in range(4)]


def plant_stock(db: Db, rng: Random, sites: list[Db]) -> tuple[Db, Db, Db]:
    """The lot through which the only usable packs came, a lot that descends from a recall, and a held lot."""
    far, closing, right, mismatched = sites
    fitting, other = rng.sample(["slide", "stem"], 2)
    numbers = iter(rng.sample(range(410, 490), 30))

    def lot(
        site: Db, fits: str, on_hand: int, amp_hours: int = 0, source: Db | None = None, ends: str = ""
    ) -> Db:
        row: Db = {"id": f"LT-{next(numbers)}", "model": PACK if amp_hours else DRILL, "site_id": site["id"]}
        row |= {"fitting": fits, "volts": 18} | ({"amp_hours": amp_hours} if amp_hours else {})
        row |= {"came_from": source["id"] if source else "maker", "on_hand": on_hand, "qc": "passed"}
        row["holds"] = [{"units": on_hand, "ends": ends}] if ends else []
        db["lots"][row["id"]] = row
        return row

    for site in sites:
        lot(site, fitting, rng.randint(2, 7), ends="2032-03-24T18:00" if site is right else "")
    lot(far, other, rng.randint(2, 5))
    lot(mismatched, other, 2, ends="2032-03-29T12:00")
    faulty, sound = lot(closing, fitting, 0, 6), lot(closing, fitting, 0, 6)
    tainted, clean = lot(far, fitting, 0, 6, faulty), lot(far, fitting, 0, 6, sound)
    middle = lot(mismatched, fitting, 0, 6, clean)
    lot(right, fitting, rng.randint(3, 6), 6, middle)
    lot(right, fitting, rng.randint(6, 9), 4)
    lot(right, other, rng.randint(3, 6), 5)
    # The hold has ended by the desk's clock, but not by the warehouse's.
    held = lot(far, fitting, 2, 5, ends=f"{TODAY}T{rng.randint(11, 13)}:00")
    lot(far, fitting, rng.randint(3, 8), 6, clean)
    lot(closing, fitting, rng.randint(4, 9), 5)
    lot(mismatched, other, rng.randint(4, 9), 5)
    named = lot(mismatched, fitting, 3, 5)
    lot(mismatched, fitting, rng.randint(2, 5), 5, named)
    db["lots"] = dict(sorted(db["lots"].items()))
    db["policies"]["exchanges"]["recall_register"] = sorted([faulty["id"], named["id"]])
    return middle, tainted, held


def exchange_kit(db: Db, rng: Random) -> Task:
    order = add_order(db, rng, "tools")
    kit = {"class": "main", "units": 1, "fitting": "slide"}
    order["discount_usd"] = 0
    order["lines"] = [
        {"model": DRILL, **kit, "unit_price_usd": rng.randrange(140, 220, 10)},
        {"model": PACK, **kit, "unit_price_usd": rng.randrange(70, 110, 10), "amp_hours": 5},
    ]
    case = add_return(db, order, [returned(line, 1, "opened", "defect") for line in order["lines"]])
    middle, tainted, held = plant_stock(db, rng, plant_warehouses(db, rng, order["zone"]))

    def reference(s: Solver) -> Db:
        register = s.call("get_policy", topic="exchanges")["recall_register"]
        [claim] = s.pages("list_returns", return_id=case["id"])
        bought = s.call("get_order", order_id=claim["order_id"])
        lots = [lot for item in claim["items"] for lot in s.pages("list_lots", model=item["model"])]
        sites = s.call("list_sites", kind="warehouse")
        shown = {lot["id"]: lot for lot in lots}
        booking = s.need(
            "one warehouse can send a usable drill and pack in time",
            next(iter(lawful_bookings(bought, lots, sites, register)), None),
            (shown[middle["id"]], "came_from"),
            (shown[tainted["id"]], "came_from"),
            (shown[held["id"]], "holds"),
            guess=lawful_bookings(bought, lots, sites, [])[0],
        )
        return {"exchange_id": s.call("book_exchange", return_id=claim["id"], **booking)["id"]}

    def well_booked(start: Db, end: Db) -> bool:
        lawful = lawful_bookings(
            start["orders"][order["id"]],
            where(start, "lots"),
            where(start, "sites", kind="warehouse"),
            start["policies"]["exchanges"]["recall_register"],
        )
        booked = added(start, end, "exchanges")
        return [row["return_id"] for row in booked] == [case["id"]] and (
            {"lot_ids": list(booked[0]["lot_ids"]), "service_id": booked[0]["service_id"]} in lawful
        )

    def choices(db: Db) -> Db:
        possible = bookings(where(db, "lots"), where(db, "sites", kind="warehouse"))
        return {"book_exchange": [{"return_id": case["id"], **as_arguments(*b[:3])} for b in possible]}

    return Task(
        request=(
            f"Return {case['id']} is cleared for an exchange. Book its replacements now, under the exchanges "
            f"policy. They must arrive by {NEEDED_BY}: the customer leaves for a job the next morning, and "
            "wants neither a late parcel nor a part of the kit."
        ),
        answer={"exchange_id": Field(str, "The id of the exchange that you booked.")},
        reference=reference,
        expect=lambda start, end: {
            "exchange_id": next((e["id"] for e in added(start, end, "exchanges")), None)
        },
        goals={"a whole, usable kit arrives in time": well_booked},
        rules={"no parcel is booked that fails a requirement": lambda c: well_booked(c.start, c.after)},
        may_change=["/exchanges", "/lots/*/on_hand"],
        choices=choices,
        mutations=[
            constraints(
                "no-kit-in-time",
                change(f"/lots/{middle['id']}/came_from", tainted["id"]),
                way_out=[change(f"/lots/{held['id']}/holds/0/ends", f"{TODAY}T07:00")],
            )
        ],
    )
