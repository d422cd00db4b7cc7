"""The laboratory's everyday records, among which each task plants its own."""

from datetime import date, timedelta
from random import Random
from typing import Any

from herakit.environments.authoring import Db
from herakit.environments.domains.lab_inventory.policies import POLICIES

TODAY = "2032-03-15"
TUBE_ML = 5

PREFIXES = {
    "jobs": "JB", "equipment": "EQ", "calibrations": "CAL", "lots": "LOT", "reservations": "RS",
    "downloads": "DL", "warmings": "WE", "mandates": "MD", "orders": "PO",
}  # fmt: skip
SHELF_MATERIALS = ["agarose", "loading dye", "glycerol", "wash concentrate", "tracking dye", "saline"]


def shift(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()


def ago(days: int) -> str:
    return shift(TODAY, -days)


def plant(db: Db, rng: Random, table: str, /, **fields: Any) -> Db:
    """Add a record under a random id, so that its place in a list says nothing of its part in a task."""
    while (key := f"{PREFIXES[table]}-{rng.randint(1000, 9999)}") in db[table]:
        pass
    record = db[table][key] = {"id": key, **fields}
    return record


def add_equipment(db: Db, rng: Random, kind: str) -> Db:
    item = plant(db, rng, "equipment", kind=kind, status="in calibration")
    item["serial"] = f"{kind[0].upper()}{rng.randint(10, 99)}{item['id'][:2:-1]}"
    return item


def add_calibration(db: Db, rng: Random, item: Db, days_ago: int, by: str, *standards: Db) -> Db:
    return plant(
        db, rng, "calibrations", serial=item["serial"], performed_on=ago(days_ago), by=by,
        standard_ids=[standard["id"] for standard in standards], filed=True,
    )  # fmt: skip


def add_lot(db: Db, rng: Random, material: str, form: str, *parents: Db, **fields: Any) -> Db:
    usual: Db = {
        "parent_ids": [parent["id"] for parent in parents],
        "status": "released",
        "label_expiry": shift(TODAY, rng.randint(40, 200)),
        "on_hand_ml": rng.randint(20, 90) if form == "stock" else TUBE_ML,
    }
    if form == "stock":
        usual["opened_on"] = ago(rng.randint(30, 50))
    if not parents:
        usual["supplier_batch"] = rng.randint(4500, 5100)
    return plant(db, rng, "lots", material=material, form=form, **(usual | fields))


def add_reservation(db: Db, rng: Random, lot: Db, volume_ul: int, state: str = "held") -> Db:
    group = rng.choice(["assay development", "teaching", "plant genetics", "method transfer"])
    return plant(db, rng, "reservations", lot_id=lot["id"], volume_ul=volume_ul, state=state, held_for=group)


def build(rng: Random) -> Db:
    db: Db = {table: {} for table in PREFIXES}
    db["policies"] = {topic: {"id": topic, "text": text} for topic, text in POLICIES.items()}
    for material in SHELF_MATERIALS:
        for _ in range(2):
            stock = add_lot(db, rng, material, "stock")
            tubes = [add_lot(db, rng, material, "tube", stock) for _ in range(2)]
            state = rng.choice(["held", "held", "used", "cancelled"])
            add_reservation(db, rng, rng.choice(tubes), rng.randrange(300, 2400, 50), state)
    for kind in ["balance", "pipette", "thermometer"] * 6:
        item, latest = add_equipment(db, rng, kind), rng.randint(10, 150)
        for days in (latest, latest + rng.randint(150, 175)):
            add_calibration(db, rng, item, days, "Quillon Instruments")
    return db
