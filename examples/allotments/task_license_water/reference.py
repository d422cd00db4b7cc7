"""Settle the area, choose the tariff, check the mandate, and issue."""


def number(record):
    digits = "".join(ch for ch in record["id"] if ch.isdigit())
    return int(digits or 0)


def settle(s, what, first, others, field, flag):
    sources = [first, *others]
    values = [r[field] for r in sources if r.get(field) is not None]
    s.check(what + " is recorded", values, (sources, field))
    prevails = first.get(flag) and first.get(field) is not None
    s.check("the sources agree on " + what, prevails or len(set(values)) == 1, (sources, field))
    return values[0]


def check_authority(s, scope, amount):
    records = s.call("list_mandates")
    covered = any(
        r.get("holder") == "lettings"
        and r.get("scope") == scope
        and r.get("active")
        and (r.get("expires_on") or "") >= "2026-04-06"
        and (r.get("limit_cents") or 0) >= amount
        for r in records
    )
    s.check("a grant or delegation covers the amount", covered, records)


def solve(s):
    s.call("list_policies")
    plot = s.call("get_plot", plot_id="PLT-5")
    surveys = s.call("list_surveys", plot_id="PLT-5")
    area = settle(s, "the plot area", plot, surveys, "area_sqm", "remeasured")
    s.know(area_sqm=area)

    s.check("the plot is not vacant", not plot.get("vacant"), (plot, "vacant"))
    permits = s.call("list_water_permits")
    s.check("the plot has no permit yet", not any(p.get("plot_id") == "PLT-5" for p in permits), permits)

    tariffs = s.call("list_water_tariffs")
    able = [
        t
        for t in tariffs
        if t.get("open")
        and t.get("site") == plot.get("site")
        and (t.get("max_area_sqm") or 0) >= area
        and t.get("standing_cents") is not None
        and t.get("cents_per_sqm") is not None
    ]
    s.check("a tariff qualifies", able, tariffs)

    def fee_of(t):
        return t["standing_cents"] + t["cents_per_sqm"] * area

    tariff = min(able, key=lambda t: (fee_of(t), number(t)))
    fee = fee_of(tariff)
    s.know(tariff_id=tariff["id"], fee_cents=fee)

    check_authority(s, "water", fee)
    s.call("issue_water_permit", plot_id="PLT-5", tariff_id=tariff["id"], fee_cents=fee)
    return {"area_sqm": area, "tariff_id": tariff["id"], "fee_cents": fee}
