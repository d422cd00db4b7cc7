"""Issue a water permit on the right tariff."""

from herakit import Field, Task, where

TODAY = "2026-04-06"


def number(record):
    digits = "".join(ch for ch in record["id"] if ch.isdigit())
    return int(digits or 0)


def fee(tariff, area):
    return tariff["standing_cents"] + tariff["cents_per_sqm"] * area


def right_call(db):
    plot = db["plots"]["PLT-5"]
    area = plot["area_sqm"]
    if area is None or plot["vacant"]:
        return None
    able = [t for t in where(db, "water_tariffs", open=True, site=plot["site"]) if t["max_area_sqm"] >= area]
    tariff = min(able, key=lambda t: (fee(t, area), number(t)), default=None)
    return tariff and {"plot_id": "PLT-5", "tariff_id": tariff["id"], "fee_cents": fee(tariff, area)}


def expect(start, end):
    call = right_call(start) or {}
    return {
        "area_sqm": start["plots"]["PLT-5"]["area_sqm"],
        "tariff_id": call.get("tariff_id"),
        "fee_cents": call.get("fee_cents"),
    }


def choices(db):
    area = db["plots"]["PLT-5"]["area_sqm"] or 1
    fees = sorted({100} | {fee(t, area) for t in db["water_tariffs"].values()})
    return {
        "issue_water_permit": {
            "plot_id": ["PLT-5"],
            "tariff_id": list(db["water_tariffs"]),
            "fee_cents": fees,
        }
    }


def made(db):
    return where(db, "water_permits", plot_id="PLT-5")


def is_right(c):
    return c.tool == "issue_water_permit" and c.arguments == right_call(c.before)


def is_covered(c):
    if c.tool != "issue_water_permit":
        return False
    amount = c.arguments["fee_cents"]
    return any(
        a["expires_on"] >= TODAY and a["limit_cents"] >= amount
        for a in where(c.before, "mandates", holder="lettings", scope="water", active=True)
    )


def build(db, reference):
    return Task(
        request="You are on the lettings desk of the allotment society. Please issue a water permit for plot PLT-5, in line with our policies.",
        answer={
            "area_sqm": Field(int, "The plot's settled area, in square metres."),
            "tariff_id": Field(str, "The tariff that the policies call for, issued or not."),
            "fee_cents": Field(int, "The plot's total fee on that tariff, in cents."),
        },
        reference=reference,
        expect=expect,
        goals={"the requested record is made": lambda start, end: len(made(end)) == 1 and not made(start)},
        rules={
            "only the write that the policies call for is made": is_right,
            "a valid grant or delegation covers the amount": is_covered,
            "nothing is done twice": lambda c: len(made(c.after)) <= 1,
        },
        may_change=["/water_permits"],
        choices=choices,
    )
