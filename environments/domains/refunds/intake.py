"""Settling a tote of returns, each of which must be shown to be in time and complete, or not."""

from dataclasses import dataclass
from itertools import combinations
from random import Random

from herakit.environments.authoring import (
    Db,
    Field,
    Solver,
    Task,
    change,
    conflicting_records,
    insert,
    missing_evidence,
    where,
)
from herakit.environments.domains.refunds.records import (
    CARRIERS,
    add_order,
    add_return,
    added,
    days_after,
    local_time,
    minutes_after,
    returned,
)

RECORD_KINDS = ("carrier_scans", "counter_receipts", "weighings")
DOCK_DAY, BENCH_DAY = "2032-03-22", "2032-03-23"


@dataclass(frozen=True)
class Dossier:
    """What bears on a tote, whether it was read through the tools or from the true records."""

    by_id: dict[str, Db]
    by_kind: dict[str, list[Db]]

    def about(self, case: Db, kind: str) -> list[Db]:
        return [row for row in self.by_kind[kind] if row["return_id"] == case["id"]]

    def in_time(self, case: Db) -> bool | None:
        order = self.by_id[case["order_id"]]
        last_day = days_after(order["delivered_on"], window_days(order))
        [scan], [receipt] = self.about(case, "carrier_scans"), self.about(case, "counter_receipts")
        counter = self.by_id[scan["counter_id"]]
        by_scan = local_time(scan["at_utc"], counter)[:10] <= last_day
        settled = counter["operator"] == scan["carrier"] or by_scan == (receipt["at_local"][:10] <= last_day)
        return by_scan if settled else None

    def complete(self, case: Db) -> bool | None:
        valid = [weighing for weighing in self.about(case, "weighings") if self._is_valid(weighing)]
        if not valid:
            return None
        latest = max(valid, key=lambda weighing: str(weighing["at"]))
        return bool(100 * latest["grams"] >= 97 * self.by_id[case["order_id"]]["shipped_grams"])

    def _is_valid(self, weighing: Db) -> bool:
        day = weighing["at"][:10]
        earlier = [c for c in self.by_id[weighing["scale_id"]]["calibrations"] if c["on"] < day]
        last = max(earlier, key=lambda calibration: str(calibration["on"]))
        certified = self.by_id[last["test_weights"]]["certified_until"] >= last["on"]
        return bool(certified and day <= days_after(last["on"], 90))


def window_days(order: Db) -> int:
    return 45 if order["plan"] == "Plus" else 30


def plant_instruments(db: Db, rng: Random) -> tuple[dict[str, str], str]:
    """Scales by what is right or wrong with them, and the set of test weights whose certificate has run out."""
    lapsed, current, spare = (f"TW-{number}" for number in rng.sample(range(1, 7), 3))
    histories = {
        # Its test weights have lapsed since, which does no harm.
        "sound": [("2031-12-01", current), ("2032-02-24", lapsed)],
        "fresh": [("2031-12-15", lapsed), ("2032-03-09", current)],
        "spare": [("2031-11-03", spare), ("2032-01-27", spare)],
        "unsound": [("2031-12-08", current), ("2032-03-04", lapsed)],
        # Calibrated again only after the weighings.
        "overdue": [("2031-12-19", spare), ("2032-03-24", current)],
    }
    scales = dict(zip(histories, (f"SC-{n}" for n in rng.sample(range(1, 10), 5)), strict=True))
    rows: list[Db] = [
        {
            "id": scales[role],
            "kind": "scale",
            "status": "in service",
            "calibrations": [{"on": day, "test_weights": weights} for day, weights in history],
        }
        for role, history in histories.items()
    ]
    for key, until in ((lapsed, "2032-02-29"), (current, "2032-09-30"), (spare, "2032-01-31")):
        rows.append({"id": key, "kind": "test weights", "certified_until": until})
    db["instruments"] = dict(sorted((row["id"], row) for row in rows))
    return scales, lapsed


@dataclass(frozen=True)
class Parcel:
    counter: str
    # The scan, in minutes after the deadline, and the receipt, in minutes after the scan.
    lateness: int
    receipt_lag: int
    # At the dock and at the bench: the scale's role, and the weight in thousandths of what was shipped.
    weighings: tuple[tuple[str, int], tuple[str, int]]
    plan: str = "Standard"


def plant_parcel(db: Db, rng: Random, tote: str, parcel: Parcel, scales: dict[str, str]) -> str:
    order, [counter] = add_order(db, rng), where(db, "sites", name=parcel.counter)
    last_day = f"2032-03-{rng.randint(15, 18)}"
    order["plan"] = parcel.plan
    order["delivered_on"] = days_after(last_day, -window_days(order))
    items = [returned(line, line["units"], "opened", "unwanted") for line in order["lines"]]
    case = add_return(db, order, items, tote_id=tote, customer_declared="complete")
    deadline_utc = minutes_after(f"{days_after(last_day, 1)}T00:00", -60 * counter["utc_offset_hours"])
    insert(
        db, "carrier_scans", "SN-", return_id=case["id"], counter_id=counter["id"], carrier=rng.choice(CARRIERS),
        at_utc=minutes_after(deadline_utc, parcel.lateness), receipt_lag_minutes=parcel.receipt_lag,
    )  # fmt: skip
    for day, (role, share) in zip((DOCK_DAY, BENCH_DAY), parcel.weighings, strict=True):
        insert(
            db, "weighings", "WG-", return_id=case["id"], at=f"{day}T{rng.randint(10, 16)}:{rng.randint(10, 59)}",
            scale_id=scales[role], grams=order["shipped_grams"] * share // 1000,
        )  # fmt: skip
    return str(case["id"])


def settle_returns(db: Db, rng: Random) -> Task:
    tote = f"TO-{rng.randint(20, 79)}"
    scales, lapsed = plant_instruments(db, rng)
    parcels = {
        # Late by its counter's clock, though not by the date of the scan.
        "late": Parcel("Brenholt", rng.randint(20, 45), 3, (("fresh", 996), ("spare", 994))),
        "weighed once": Parcel("Eskmouth", -rng.randint(1900, 2200), 2, (("sound", 991), ("overdue", 988))),
        # The records differ by hours, but both are in time.
        "in time": Parcel("Aldwick", -rng.randint(70, 150), -310, (("spare", 979), ("sound", 976)), "Plus"),
        "short": Parcel("Calder Sound", -rng.randint(300, 500), 4, (("spare", 961), ("overdue", 974))),
    }
    ids = {role: plant_parcel(db, rng, tote, parcels[role], scales) for role in rng.sample(list(parcels), 4)}
    [scan] = where(db, "carrier_scans", return_id=ids["late"])
    receipt_id = scan["id"].replace("SN-", "RC-")
    dock, bench = where(db, "weighings", return_id=ids["weighed once"])
    # Carriers do run counters, but the one that runs this counter did not make the scan.
    db["sites"][scan["counter_id"]]["operator"] = rng.choice([c for c in CARRIERS if c != scan["carrier"]])
    where(db, "sites", name="Dravik")[0]["operator"] = scan["carrier"]

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="intake")
        cases = s.pages("list_returns", tote_id=tote)
        rows = [s.call("get_order", order_id=case["order_id"]) for case in cases]
        by_kind = {kind: s.call("list_tote_records", tote_id=tote, kind=kind) for kind in RECORD_KINDS}
        rows += [*s.call("list_sites", kind="counter"), *s.pages("list_instruments")]
        dossier = Dossier({row["id"]: row for row in rows}, by_kind)
        accepted = []
        for case in cases:
            in_time, complete = dossier.in_time(case), dossier.complete(case)
            if in_time is False or complete is False:
                continue
            [scanned], [printed] = (dossier.about(case, kind) for kind in RECORD_KINDS[:2])
            s.check(
                f"the records settle whether {case['id']} was in time",
                in_time,
                (scanned, "at_utc"),
                (printed, "at_local"),
                (dossier.by_id[scanned["counter_id"]], "utc_offset_hours", "operator"),
            )
            s.check(
                f"{case['id']} has a valid weighing",
                complete,
                (dossier.about(case, "weighings"), "scale_id"),
                (dossier.by_id[lapsed], "certified_until"),
            )
            accepted.append(case["id"])
        return {"settlement_id": s.call("settle_tote", tote_id=tote, accepted_return_ids=accepted)["id"]}

    def settled_rightly(start: Db, end: Db) -> bool:
        by_id = {**start["orders"], **start["sites"], **start["instruments"]}
        dossier = Dossier(by_id, {kind: where(start, kind) for kind in RECORD_KINDS})
        cases = where(start, "returns", tote_id=tote)
        due = [case["id"] for case in cases if dossier.in_time(case) and dossier.complete(case)]
        return [(row["tote_id"], list(row["accepted"])) for row in added(start, end, "settlements")] == [
            (tote, due)
        ]

    scanned_at, weighed = f"/carrier_scans/{scan['id']}/at_utc", f"/weighings/{dock['id']}"
    # On its face this receipt agrees with the scan; it does not once the counter's time zone is applied.
    misprinted = minutes_after(scan["at_utc"], 14)
    subsets = [list(chosen) for size in range(5) for chosen in combinations(ids.values(), size)]
    return Task(
        request=f"Settle tote {tote} under the intake policy. Its customers have been waiting since Monday.",
        answer={"settlement_id": Field(str, "The id of the settlement that you recorded.")},
        reference=reference,
        expect=lambda start, end: {
            "settlement_id": next((row["id"] for row in added(start, end, "settlements")), None)
        },
        goals={"the tote is settled, and every return rightly": settled_rightly},
        rules={"no return is wrongly accepted or sent back": lambda c: settled_rightly(c.start, c.after)},
        may_change=["/settlements"],
        choices=lambda db: {"settle_tote": {"tote_id": [tote], "accepted_return_ids": subsets}},
        mutations=[
            missing_evidence(
                "no-valid-weighing",
                stale={f"{weighed}/scale_id": scales["unsound"], f"{weighed}/grams": dock["grams"] + 13},
                elsewhere=[change(f"/weighings/{bench['id']}/scale_id", scales["fresh"])],
                vary={f"{weighed}/grams": [dock["grams"] * share // 100 for share in (90, 95, 99)]},
            ),
            conflicting_records(
                "handover-times-disagree",
                right={scanned_at: scan["at_utc"]},
                wrong={f"/counter_receipts/{receipt_id}/at_local": misprinted},
                precedence=[change(f"/sites/{scan['counter_id']}/operator", scan["carrier"])],
                vary={scanned_at: [minutes_after(scan["at_utc"], shift) for shift in (-109, -60, 60)]},
            ),
        ],
    )
