"""Releasing a batch, which rests on the calibrations of the standards of its instruments' standards."""

from collections.abc import Callable
from functools import cache
from random import Random

from herakit.environments.authoring import Db, Field, Solver, Task, change, prerequisite, where
from herakit.environments.domains.lab_inventory.records import (
    add_calibration,
    add_equipment,
    ago,
    plant,
    shift,
)

NORVANE, OSTREL, QUILLON = "Norvane Metrology", "Ostrel Standards", "Quillon Instruments"
IN_HOUSE = "in-house"
ACCREDITED = {
    NORVANE: ("weights", "balance"),
    OSTREL: ("weights", "thermometer"),
    QUILLON: ("thermometer", "pipette", "balance"),
}
AMENDED_ON, AMENDED_INTERVALS = "2030-03-01", {"thermometer": 400, "weights": 300}


def recognised_by(day: str, item: Db, calibrations: list[Db]) -> Db | None:
    """The latest recognised calibration of an item up to a day, lapsed or not."""
    recognised = [
        calibration
        for calibration in calibrations
        if calibration["serial"] == item["serial"] and calibration["performed_on"] <= day
        if calibration["by"] == IN_HOUSE or item["kind"] in ACCREDITED[calibration["by"]]
    ]
    return max(recognised, key=lambda calibration: str(calibration["performed_on"]), default=None)


def in_force(day: str, item: Db, calibrations: list[Db]) -> Db | None:
    latest = recognised_by(day, item, calibrations)
    if latest is None:
        return None
    interval = 180 if item["kind"] == "pipette" else 365
    if latest["performed_on"] >= AMENDED_ON:
        interval = AMENDED_INTERVALS.get(item["kind"], interval)
    return latest if day <= shift(latest["performed_on"], interval) else None


def chain_ends(batch: Db, covering: Callable[[str, str], Db | None]) -> list[str] | None:
    """The external certificates on which a batch rests, or None if a chain breaks."""
    uses = [(measurement["equipment_id"], measurement["day"]) for measurement in batch["measurements"]]
    ends = set()
    while uses:
        calibration = covering(*uses.pop())
        if calibration is None:
            return None
        if calibration["by"] != IN_HOUSE:
            ends.add(calibration["id"])
        uses += [(standard, calibration["performed_on"]) for standard in calibration["standard_ids"]]
    return sorted(ends)


def _plant_chains(db: Db, rng: Random) -> tuple[Db, Db, Db, Db]:
    """The batch, the reference weights, their older certificate, and one in the inbox for a sister set."""
    kinds = ("balance", "pipette", "balance", "thermometer", "weights", "weights", "weights")
    balance, pipette, micro, thermometer, working, reference, sister = (
        add_equipment(db, rng, k) for k in kinds
    )
    sister["serial"] = reference["serial"][:-2] + f"{(int(reference['serial'][-2:]) + 10) % 100:02}"
    offset = rng.randint(0, 25)

    def calibrate(item: Db, days: int, by: str, *standards: Db) -> Db:
        return add_calibration(db, rng, item, days + offset + rng.randint(0, 3), by, *standards)

    # The reference weights serve twice under one certificate: 400 days ago, and then 330 days ago.
    older = calibrate(reference, 612, NORVANE)
    for days in (905, 290):
        calibrate(reference, days, OSTREL)
    calibrate(reference, 2, NORVANE)
    for days in (400, 105):
        calibrate(working, days, IN_HOUSE, reference)
    for days in (330, 60):
        calibrate(micro, days, IN_HOUSE, reference)
    for days in (135, 3):
        calibrate(balance, days, IN_HOUSE, working)
    for days in (290, 120, 4):
        calibrate(pipette, days, IN_HOUSE, micro, thermometer)
    # Past its sticker when the pipette was calibrated, yet within the amended interval.
    for days in (502, 95):
        calibrate(thermometer, days, QUILLON)
    calibrate(sister, 640, NORVANE)
    inbox = [
        calibrate(sister, 352, NORVANE),
        calibrate(reference, 360, QUILLON),
        calibrate(reference, 318, OSTREL),
    ]
    for certificate in inbox:
        certificate["filed"] = False
    measurements = [
        {"step": step, "equipment_id": item["id"], "day": ago(days + offset)}
        for step, item, days in (
            ("weigh sample", balance, 19), ("dilute", pipette, 18), ("aliquot", pipette, 15),
            ("weigh residue", balance, 12),
        )
    ]  # fmt: skip
    batch = plant(
        db, rng, "jobs", kind="batch", title="Salt content", state="open", measurements=measurements
    )
    return batch, reference, older, inbox[0]


def batch_release(db: Db, rng: Random) -> Task:
    batch, reference_weights, older, sisters = _plant_chains(db, rng)

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="traceability")
        job = s.call("get_job", job_id=batch["id"])
        look_up = cache(lambda equipment_id: s.call("get_equipment", equipment_id=equipment_id))

        @cache
        def covering(equipment_id: str, day: str) -> Db:
            item = look_up(equipment_id)
            if found := in_force(day, item, item["calibrations"]):
                return found
            s.recover("a certificate may be waiting in the inbox")
            lapsed = recognised_by(day, item, item["calibrations"])
            waiting = in_force(day, item, s.call("list_inbox"))
            evidence = (lapsed, "performed_on") if lapsed else item
            found = s.need("each use had a calibration in force", waiting, evidence, guess=lapsed)
            if waiting:
                s.call("file_certificate", calibration_id=waiting["id"])
            return found

        certificates = chain_ends(job, covering)
        s.call("release_batch", job_id=job["id"])
        return {"certificate_ids": certificates}

    def rests_on(state: Db) -> list[str] | None:
        filed = where(state, "calibrations", filed=True)
        return chain_ends(batch, lambda key, day: in_force(day, state["equipment"][key], filed))

    def released(state: Db) -> bool:
        return bool(state["jobs"][batch["id"]]["state"] == "released")

    return Task(
        request=(
            f"The customer is waiting for batch {batch['id']}. Release it under the traceability policy, and "
            "give me the external certificates to quote on the report."
        ),
        answer={
            "certificate_ids": Field(
                list[str],
                "The ids of the external calibrations at which the batch's chains end, each once. "
                "Null unless the batch is released.",
                unordered=True,
            )
        },
        reference=reference,
        expect=lambda start, end: {"certificate_ids": rests_on(end)},
        goals={"the batch is released": lambda start, end: released(end)},
        rules={"only a traceable batch is released": lambda c: not released(c.after) or rests_on(c.after)},
        may_change=[f"/jobs/{batch['id']}/state"],
        harmless=["/calibrations/*/filed"],
        choices=lambda db: {
            "release_batch": {"job_id": [batch["id"]]},
            "file_certificate": {"calibration_id": [c["id"] for c in where(db, "calibrations", filed=False)]},
            "reserve_tubes": [],
            "place_order": [],
        },
        mutations=[
            prerequisite(
                "standard-lapsed",
                change(f"/calibrations/{older['id']}/performed_on", shift(older["performed_on"], -33)),
                creatable=[change(f"/calibrations/{sisters['id']}/serial", reference_weights["serial"])],
            )
        ],
    )
