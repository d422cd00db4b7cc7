"""Settle the minimum area, choose the plot, check the mandate, and let."""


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


def plot_area(plot, surveys):
    sources = [plot, *[x for x in surveys if x.get("plot_id") == plot["id"]]]
    values = [r["area_sqm"] for r in sources if r.get("area_sqm") is not None]
    prevails = plot.get("remeasured") and plot.get("area_sqm") is not None
    return values[0] if prevails or len(set(values)) == 1 else None


def solve(s):
    s.call("list_policies")
    application = s.call("get_application", application_id="APP-1")
    referrals = s.call("list_referrals", application_id="APP-1")
    least = settle(s, "the minimum area", application, referrals, "min_area_sqm", "interviewed")
    s.know(min_area_sqm=least)

    tenancies = s.call("list_tenancies")
    s.check(
        "the application has no tenancy yet",
        not any(t.get("application_id") == "APP-1" for t in tenancies),
        tenancies,
    )
    taken = [t.get("plot_id") for t in tenancies]

    plots = s.call("list_plots", site=application.get("site"))
    surveys = s.call("list_surveys")
    evidence = [plots]
    able = []
    for plot in plots:
        if (
            not plot.get("vacant")
            or plot.get("site") != application.get("site")
            or plot.get("rent_cents") is None
        ):
            continue
        if application.get("needs_access") and not plot.get("accessible"):
            continue
        area = plot_area(plot, surveys)
        if area is None:
            evidence.extend((x, "area_sqm") for x in surveys if x.get("plot_id") == plot["id"])
        elif area >= least:
            if plot["id"] in taken:
                evidence.append(tenancies)
            else:
                able.append(plot)
    s.check("a plot qualifies", able, *evidence)
    plot = min(able, key=lambda p: (p["rent_cents"], number(p)))
    s.know(plot_id=plot["id"], rent_cents=plot["rent_cents"])

    check_authority(s, "tenancies", plot["rent_cents"])
    s.call("let_plot", application_id="APP-1", plot_id=plot["id"])
    return {"min_area_sqm": least, "plot_id": plot["id"], "rent_cents": plot["rent_cents"]}
