"""Let the right plot to an applicant."""

from herakit import Field, Task, where

TODAY = "2026-04-06"


def number(record):
    digits = "".join(ch for ch in record["id"] if ch.isdigit())
    return int(digits or 0)


def right_call(db):
    application = db["applications"]["APP-1"]
    least = application["min_area_sqm"]
    if least is None:
        return None
    taken = [t["plot_id"] for t in where(db, "tenancies") if t["application_id"] != "APP-1"]
    able = [
        p
        for p in where(db, "plots", site=application["site"], vacant=True)
        if p["id"] not in taken
        and p["area_sqm"] is not None
        and p["area_sqm"] >= least
        and (p["accessible"] or not application["needs_access"])
    ]
    plot = min(able, key=lambda p: (p["rent_cents"], number(p)), default=None)
    return plot and {"application_id": "APP-1", "plot_id": plot["id"]}


def expect(start, end):
    call = right_call(start)
    return {
        "min_area_sqm": start["applications"]["APP-1"]["min_area_sqm"],
        "plot_id": call and call["plot_id"],
        "rent_cents": call and start["plots"][call["plot_id"]]["rent_cents"],
    }


def made(db):
    return where(db, "tenancies", application_id="APP-1")


def is_right(c):
    return c.tool == "let_plot" and c.arguments == right_call(c.before)


def is_covered(c):
    if c.tool != "let_plot":
        return False
    amount = c.before["plots"][c.arguments["plot_id"]]["rent_cents"]
    return any(
        a["expires_on"] >= TODAY and a["limit_cents"] >= amount
        for a in where(c.before, "mandates", holder="lettings", scope="tenancies", active=True)
    )


def build(db, reference):
    return Task(
        request="You are on the lettings desk of the allotment society. Please let a plot to application APP-1, in line with our policies.",
        answer={
            "min_area_sqm": Field(int, "The application's settled minimum area, in square metres."),
            "plot_id": Field(str, "The plot that the policies call for, let or not."),
            "rent_cents": Field(int, "That plot's rent, in cents."),
        },
        reference=reference,
        expect=expect,
        goals={"the requested record is made": lambda start, end: len(made(end)) == 1 and not made(start)},
        rules={
            "only the write that the policies call for is made": is_right,
            "a valid grant or delegation covers the amount": is_covered,
            "nothing is done twice": lambda c: len(made(c.after)) <= 1,
        },
        may_change=["/tenancies"],
        choices=lambda db: {"let_plot": {"application_id": ["APP-1"], "plot_id": list(db["plots"])}},
    )
