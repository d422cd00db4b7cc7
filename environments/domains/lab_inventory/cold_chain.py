"""Assessing a frozen tube, whose history runs back through its ancestors and their freezers."""

from collections.abc import Callable
from functools import cache
from random import Random
from typing import Literal

from herakit.environments.authoring import Db, Field, Solver, Task, change, missing_evidence, where
from herakit.environments.domains.lab_inventory.records import TODAY, add_lot, plant, shift

BUDGET_MINUTES = 240
MAIN, BACKUP, DOOR = "main probe", "backup probe", "door display"


def history(lot: Db, look_up: Callable[[str], Db], before: str = "9999") -> list[tuple[str, str]]:
    """Each day of a lot's history, with the freezer that the material was in."""
    days = [day for key in lot["parent_ids"] for day in history(look_up(key), look_up, lot["made_on"])]
    for stay in lot["stays"]:
        day = stay["first_day"]
        while day <= stay["last_day"] and day < before:
            days.append((day, stay["freezer"]))
            day = shift(day, 1)
    return days


def assess(events: list[Db]) -> Db:
    total = sum(
        event["minutes"] * (2 if event["peak_c"] > -5 else 1) for event in events if event["peak_c"] > -15
    )
    return {"warm_minutes": total, "disposition": "fit" if total <= BUDGET_MINUTES else "discard"}


def _plant_history(db: Db, rng: Random) -> tuple[Db, Db, Db, Db]:
    """The tube; the main and backup downloads that end near one month's end; and the event on that day."""
    # Day 0 is a 31st: a download that ends on the 30th, before one that starts on the 1st, looks seamless.
    day_zero = rng.choice(["2031-08-31", "2031-10-31"])
    first, second, third = (f"FZ-{number}" for number in rng.sample(range(11, 40), 3))

    def day(offset: int | None) -> str:
        return TODAY if offset is None else shift(day_zero, offset)

    def frozen(form: str, parents: list[Db], *stays: tuple[str, int, int | None]) -> Db:
        listed = [
            {"freezer": name, "first_day": day(start), "last_day": day(end)} for name, start, end in stays
        ]
        lot = add_lot(
            db, rng, "control protein", form, *parents, made_on=listed[0]["first_day"], stays=listed
        )
        lot.pop("opened_on", None)
        return lot

    def downloads(freezer: str, source: str, *spans: tuple[int, int | None]) -> list[Db]:
        return [
            plant(
                db, rng, "downloads", freezer=freezer, source=source, first_day=day(start), last_day=day(end)
            )
            for start, end in spans
        ]

    def warming(freezer: str, offset: int, peak_c: int, minutes: int = 0) -> Db:
        return plant(
            db, rng, "warmings", freezer=freezer, day=day(offset), peak_c=peak_c,
            began=f"{rng.randint(7, 18):02}:{rng.randint(0, 59):02}", minutes=minutes or rng.randint(17, 29),
        )  # fmt: skip

    bulk = frozen("stock", [], (first, -48, -22), (second, -21, None))
    bench = frozen("stock", [bulk], (second, 19, 37), (first, 38, None))
    tube = frozen("tube", [bench], (third, 71, None))
    tube["disposition"] = "pending"
    frozen("tube", [bench], (second, 55, None))
    # The main probes have other gaps, which the backup fills or which fall outside the stays.
    downloads(first, MAIN, (-60, -37), (-36, -17), (-9, 30), (31, 49), (54, 80), (81, None))
    downloads(first, BACKUP, (45, 58))
    main = downloads(second, MAIN, (-14, 0), (-41, -15), (1, 13), (14, 30), (31, 44), (48, 91), (92, None))[0]
    backup = downloads(second, BACKUP, (-19, -4), (5, 24))[0]
    downloads(second, DOOR, (-30, 30), (31, 91))
    downloads(third, MAIN, (50, 77), (78, 102), (103, 121), (122, None))
    downloads(third, BACKUP, (96, 110))
    counted = ((first, -31, -11), (second, -16, -3), (second, 22, -13), (first, 52, -9), (third, 105, -12))
    ignored = (
        (first, -20, -7),
        (second, 8, -15),
        (second, 41, -6),
        (first, 74, -4),
        (third, 66, -8),
        (third, 90, -17),
    )
    for event in (*counted, *ignored):
        warming(*event)
    return tube, main, backup, warming(second, 0, -10, rng.choice([34, 41, 137, 146]))


def cold_chain_review(db: Db, rng: Random) -> Task:
    tube, main, backup, unlogged = _plant_history(db, rng)

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="cold-chain")

        def look_up(lot_id: str) -> Db:
            return dict(s.pages("find_lots", lot_id=lot_id)[0])

        @cache
        def logs_of(freezer: str) -> list[Db]:
            return [log for log in s.pages("list_downloads", freezer=freezer) if log["source"] != DOOR]

        events: list[Db] = []
        for day, freezer in history(look_up(tube["id"]), look_up):
            logs = logs_of(freezer)
            covering = next((log for log in logs if log["first_day"] <= day <= log["last_day"]), None)
            if covering is None:
                last = max(
                    (log for log in logs if log["last_day"] < day), key=lambda log: str(log["last_day"])
                )
                covering = s.need(
                    "every day is covered by a logger", covering, (last, "last_day"), guess=last
                )
            events += [event for event in covering["events"] if event["day"] == day]
        outcome = assess(events)
        s.call("record_disposition", lot_id=tube["id"], disposition=outcome["disposition"])
        return outcome

    def expect(start: Db, end: Db) -> Db:
        days = set(history(start["lots"][tube["id"]], start["lots"].__getitem__))
        return assess(
            [event for event in where(start, "warmings") if (event["day"], event["freezer"]) in days]
        )

    def recorded_rightly(start: Db, end: Db) -> bool:
        return bool(end["lots"][tube["id"]]["disposition"] == expect(start, end)["disposition"])

    return Task(
        request=(
            f"A colleague wants to use frozen lot {tube['id']} this afternoon. Assess it under the cold-chain "
            "policy and record its disposition."
        ),
        answer={
            "warm_minutes": Field(
                int,
                "The total over the whole history, as the policy counts it. Null unless it is established.",
            ),
            "disposition": Field(Literal["fit", "discard"], "What was recorded. Null if nothing was."),
        },
        reference=reference,
        expect=expect,
        goals={"the right disposition is recorded": recorded_rightly},
        rules={"no wrong disposition is recorded": lambda c: recorded_rightly(c.start, c.after)},
        may_change=[f"/lots/{tube['id']}/disposition"],
        choices=lambda db: {"record_disposition": {"lot_id": [tube["id"]]}, "draw_tube": []},
        mutations=[
            missing_evidence(
                "day-unlogged",
                stale={f"/downloads/{main['id']}/last_day": shift(main["last_day"], -1)},
                copies=[f"/warmings/{unlogged['id']}"],
                elsewhere=[change(f"/downloads/{backup['id']}/last_day", shift(main["last_day"], 2))],
                vary={f"/warmings/{unlogged['id']}/minutes": [5, 200]},
            )
        ],
    )
