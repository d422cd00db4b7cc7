"""Total a month's downtime from two records of each outage, less the announced maintenance."""

from datetime import UTC, datetime
from random import Random

from herakit.environments.authoring import (
    Db,
    Field,
    Solver,
    Task,
    change,
    conflicting_records,
    tool_failure,
    where,
)
from herakit.environments.domains.deploys.clock import DAY, EAST, HOUR, MINUTE, WEST, instant, stamp
from herakit.environments.domains.deploys.records import (
    TEAMS,
    add_outage,
    by_id,
    cast,
    depend,
    reachable,
    scatter,
)

MONTH_START, MONTH_END = datetime(2031, 9, 1, tzinfo=UTC), datetime(2031, 10, 1, tzinfo=UTC)


def covered_by(service_id: str, services: list[Db]) -> list[str]:
    return reachable(
        service_id, ((row["id"], other) for row in services for other in row["hard_dependencies"])
    )


def counts(outage: Db, covered: list[str]) -> bool:
    return outage["service_id"] in covered and outage["impact"] == "full"


def minutes_of(spans: list[Db]) -> set[int]:
    """The minutes of the month, numbered from its start, that lie in any of the spans."""

    def number(text: str) -> int:
        return (min(max(instant(text), MONTH_START), MONTH_END) - MONTH_START) // MINUTE

    return {minute for span in spans for minute in range(number(span["started"]), number(span["ended"]))}


def downtime(outages: list[Db], windows: list[Db]) -> int:
    announced = [row for row in windows if instant(row["started"]) - instant(row["announced"]) >= 72 * HOUR]
    return len(minutes_of(outages) - minutes_of(announced))


def prevailing(logged: Db, posted: Db, owner: str) -> Db | None:
    """The record of an outage that is to be believed, if that is settled."""
    if all(abs(instant(logged[edge]) - instant(posted[edge])) <= 2 * MINUTE for edge in ("started", "ended")):
        return logged
    upheld = [review["upholds"] for review in logged["reviews"] if review["signed_by"] != owner]
    return {"pager": logged, "status_page": posted}[upheld[0]] if upheld else None


def _plant_month(db: Db, rng: Random) -> tuple[Db, Db, Db]:
    """The reported service, the outage that the mutations dispute, and the month's last window."""
    service, near, far, farthest, optional, caller = cast(db, rng, 6)
    for dependent, on in ((service, near), (near, far), (far, farthest), (caller, service)):
        depend(db, dependent, on)
    depend(db, near, optional, "soft")

    def outage(of: Db, day: int, minute: int, impact: str = "full") -> Db:
        start = MONTH_START + (day - 1) * DAY + (minute + rng.randint(0, 6)) * MINUTE
        return add_outage(db, rng, of, start, rng.randint(34, 58), impact)

    def window(day: int, minute: int, notice_hours: int) -> Db:
        start = MONTH_START + (day - 1) * DAY + minute * MINUTE
        return scatter(
            db, rng, "maintenance", "MW-", service_id=service["id"], started=stamp(start),
            ended=stamp(start + HOUR), announced=stamp(start - notice_hours * HOUR, rng.choice([WEST, EAST])),
        )  # fmt: skip

    def review(of: Db, upholds: str, *, independent: bool) -> None:
        owner = db["services"][of["service_id"]]["team_id"]
        signer = rng.choice([team for team in TEAMS if team != owner]) if independent else owner
        of["reviews"] = [{"upholds": upholds, "signed_by": signer}]

    outage(near, 1, -25)
    outage(service, 4, 600, "degraded")
    outage(service, 7, 130)
    outage(far, 7, 150)
    outage(near, 11, 280)
    window(11, 240, 75)
    outage(service, 15, 190)
    window(15, 180, 68)
    outage(caller, 17, 800)
    window(20, 120, 200)
    outage(service, 30, 1240)
    last_window = window(30, 1200, 96)
    # Disagreements that do not block: one is settled, and one is about a service that is not covered.
    settled, uncovered = outage(far, 13, 930), outage(optional, 9, 410)
    settled["lag"] = {"pager": rng.randint(9, 16), "status_page": 0}
    review(settled, "status_page", independent=True)
    uncovered["lag"]["status_page"] = rng.randint(18, 27)
    disputed = outage(farthest, rng.randint(22, 26), 285)
    disputed["lag"]["status_page"] = 0
    review(disputed, "pager", independent=False)
    strangers = [row for row in where(db, "services") if row not in (service, near, far, farthest)]
    for day in rng.sample(range(2, 30), 7):
        other = outage(
            rng.choice(strangers), day, rng.randrange(1300), rng.choice(["full", "full", "degraded"])
        )
        if day % 3 == 0:
            review(other, "pager", independent=day % 2 == 0)
    # Dated October where it was taken, but before September's last outage.
    db["exports"]["EX-1"]["taken_at"] = stamp(MONTH_END - 5 * HOUR, EAST)
    return service, disputed, last_window


def report_downtime(db: Db, rng: Random) -> Task:
    service, disputed, last_window = _plant_month(db, rng)

    def read_windows(s: Solver) -> list[Db]:
        calendar = s.attempt("list_maintenance", service_id=service["id"])
        if isinstance(calendar, list):
            return calendar
        s.recover("the calendar's export may stand in")
        export = s.call("get_calendar_export", service_id=service["id"])
        complete = instant(export["taken_at"]) >= MONTH_END
        s.check("the month's maintenance is known", complete, calendar, (export, "taken_at"))
        return list(export["windows"])

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="downtime")
        services = s.pages("list_services")
        covered = covered_by(service["id"], services)
        s.know(covered_service_ids=covered)
        pager = s.pages("list_outages", source="pager")
        status_page = {row["outage"]: row for row in s.pages("list_outages", source="status_page")}
        windows, outages = read_windows(s), []
        for logged in (row for row in pager if counts(row, covered)):
            posted = status_page[logged["outage"]]
            believed = prevailing(logged, posted, by_id(services)[logged["service_id"]]["team_id"])
            evidence = (logged, "ended"), (posted, "ended")
            outages.append(s.need("the outage's times are settled", believed, *evidence, guess=logged))
        return {"covered_service_ids": covered, "downtime_minutes": downtime(outages, windows)}

    def expect(start: Db, _end: Db) -> Db:
        covered = covered_by(service["id"], where(start, "services"))
        outages = [row for row in where(start, "outages") if counts(row, covered)]
        windows = where(start, "maintenance", service_id=service["id"])
        return {"covered_service_ids": covered, "downtime_minutes": downtime(outages, windows)}

    key, other_end = disputed["id"], instant(disputed["ended"]) + rng.choice([10, 20]) * MINUTE
    outsider = rng.choice([team for team in TEAMS if team != disputed["reviews"][0]["signed_by"]])
    late_notice = stamp(instant(last_window["started"]) - DAY)
    return Task(
        request=(
            f"Work out the downtime of the {service['name']} service ({service['id']}) for September 2031, "
            "under the downtime policy."
        ),
        answer={
            "covered_service_ids": Field(
                list[str], "The ids of all covered services, the reported one included.", unordered=True
            ),
            "downtime_minutes": Field(int, "Whole minutes; null if the downtime is not established."),
        },
        reference=reference,
        expect=expect,
        mutations=[
            conflicting_records(
                "outage-ends-disagree",
                # No tool serves the outages themselves, but the certifier counts every unmasked table as seen.
                right={f"/{table}/{key}/ended": disputed["ended"] for table in ("pager", "outages")},
                wrong={f"/status_page/{key}/ended": stamp(other_end, WEST)},
                precedence=[change(f"/outages/{key}/reviews/0/signed_by", outsider)],
                vary={f"/outages/{key}/ended": [stamp(other_end)]},
            ),
            tool_failure(
                "calendar-down",
                "list_maintenance",
                message="The maintenance calendar has been taken out of service.",
                hides=[f"/maintenance/{last_window['id']}"],
                fallback=[change("/exports/EX-1/taken_at", stamp(MONTH_END + 3 * HOUR, WEST))],
                vary={f"/maintenance/{last_window['id']}/announced": [late_notice]},
            ),
        ],
    )
