"""Supplying a run from tubes whose dates and supplier batches are inherited from their ancestors."""

from dataclasses import dataclass
from itertools import product
from random import Random

from herakit.environments.authoring import (
    Change,
    Db,
    Field,
    Solver,
    Task,
    change,
    constraints,
    prerequisite,
    where,
)
from herakit.environments.domains.lab_inventory.records import (
    TODAY,
    TUBE_ML,
    add_lot,
    add_reservation,
    plant,
    shift,
)
from herakit.environments.domains.lab_inventory.tools import need_ul

ENZYME, BUFFER, DILUENT, WATER = "enzyme mix", "reaction buffer", "diluent", "purified water"
DAYS_OPEN = 90


def withdrawn(lot: Db) -> bool:
    batch = lot.get("supplier_batch", 0)
    return bool(4410 <= batch <= 4490 or 5140 <= batch <= 5160)


@dataclass(frozen=True)
class Shelf:
    """The supply policy, applied to the lots and reservations that are known."""

    run: Db
    lots: dict[str, Db]
    reservations: list[Db]

    def lineage(self, lot: Db) -> list[Db]:
        return [lot, *(older for key in lot["parent_ids"] for older in self.lineage(self.lots[key]))]

    def sound(self, lot: Db) -> bool:
        lineage = self.lineage(lot)
        ends = [older["label_expiry"] for older in lineage]
        ends += [shift(older["opened_on"], DAYS_OPEN) for older in lineage if "opened_on" in older]
        return min(ends) >= self.run["last_day"] and not any(map(withdrawn, lineage))

    def holds(self, lot: Db) -> list[Db]:
        return [hold for hold in self.reservations if hold["lot_id"] == lot["id"] and hold["state"] == "held"]

    def of(self, material: str, form: str) -> list[Db]:
        return [lot for lot in self.lots.values() if (lot["material"], lot["form"]) == (material, form)]

    def usable(self, material: str, form: str = "tube") -> list[Db]:
        wanted = need_ul(self.run, material) if form == "tube" else TUBE_ML * 1000
        return [
            lot
            for lot in self.of(material, form)
            if self.sound(lot)
            if round(lot["on_hand_ml"] * 1000) - sum(hold["volume_ul"] for hold in self.holds(lot)) >= wanted
        ]

    def kits(self) -> list[tuple[Db, Db]]:
        pairs = product(self.usable(ENZYME), self.usable(BUFFER))
        return [(enzyme, buffer) for enzyme, buffer in pairs if enzyme["kit_series"] == buffer["kit_series"]]


def _plant_kits(db: Db, rng: Random, run: Db, opened_too_early: str) -> tuple[Db, Db]:
    """Three series, of which one serves. Returns a hold on its buffer, and the stale enzyme stock of another."""
    good, stale, short = (f"K{number}" for number in rng.sample(range(21, 40), 3))

    def line(material: str, series: str, tubes: int = 1) -> list[Db]:
        bulk = add_lot(db, rng, material, "stock", kit_series=series)
        bench = add_lot(db, rng, material, "stock", bulk, kit_series=series, opened_on=shift(TODAY, -20))
        return [bulk, *(add_lot(db, rng, material, "tube", bench, kit_series=series) for _ in range(tubes))]

    def leave(tube: Db, spare_ul: int) -> Db:
        held = TUBE_ML * 1000 - need_ul(run, tube["material"]) - spare_ul
        first, second = rng.randrange(500, 900, 10), rng.randrange(500, 900, 10)
        add_reservation(db, rng, tube, first)
        add_reservation(db, rng, tube, held - first - second)
        return add_reservation(db, rng, tube, second)

    # A batch from the range that the amendment reinstates.
    line(ENZYME, good)[0]["supplier_batch"] = rng.randint(5121, 5138)
    _, buffer, expiring = line(BUFFER, good, tubes=2)
    expiring["label_expiry"] = shift(run["last_day"], -1)
    hold = leave(buffer, 40)
    add_reservation(db, rng, buffer, 900, "cancelled")
    stale_bulk = line(ENZYME, stale)[0]
    stale_bulk["opened_on"] = opened_too_early
    add_reservation(db, rng, line(BUFFER, stale)[1], 1200)
    leave(line(ENZYME, short)[1], -50)
    line(BUFFER, short)
    return hold, stale_bulk


def _plant_diluent(db: Db, rng: Random, run: Db) -> tuple[Db, Db]:
    """Returns the water behind the one good tube, and the hold that keeps the other stock from being drawn."""
    water, other_water = (
        add_lot(db, rng, WATER, "stock", supplier_batch=rng.randint(4491, 4499)) for _ in "12"
    )
    concentrate = add_lot(db, rng, DILUENT, "stock", water)
    bench = add_lot(db, rng, DILUENT, "stock", concentrate, opened_on=shift(TODAY, -18))
    add_lot(db, rng, DILUENT, "tube", bench)
    spare = add_lot(db, rng, DILUENT, "stock", other_water, on_hand_ml=12)
    add_lot(db, rng, DILUENT, "tube", spare, on_hand_ml=(need_ul(run, DILUENT) // 100 - 1) / 10)
    add_reservation(db, rng, spare, 4200)
    return water, add_reservation(db, rng, spare, 3100)


def run_supply(db: Db, rng: Random) -> Task:
    first_day = shift(TODAY, rng.randint(3, 9))
    run = plant(
        db, rng, "jobs", kind="run", title="Seed purity screen", state="open", first_day=first_day,
        last_day=shift(first_day, 6), plates=rng.randint(8, 10),
        ul_per_plate={ENZYME: 100, BUFFER: 200, DILUENT: 300},
    )  # fmt: skip
    hold, stale_bulk = _plant_kits(db, rng, run, shift(run["last_day"], -DAYS_OPEN - 3))
    water, spare_hold = _plant_diluent(db, rng, run)

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="supply")
        job = s.call("get_job", job_id=run["id"])
        lots = {lot["id"]: lot for name in job["ul_per_plate"] for lot in s.pages("find_lots", material=name)}
        while unknown := [key for lot in lots.values() for key in lot["parent_ids"] if key not in lots]:
            lots[unknown[0]] = s.pages("find_lots", lot_id=unknown[0])[0]
        shelf = Shelf(job, lots, s.pages("list_reservations"))
        # Only holds can rule out a sound buffer that has a usable enzyme to go with it.
        series = {enzyme["kit_series"] for enzyme in shelf.usable(ENZYME)}
        buffers = [
            lot for lot in shelf.of(BUFFER, "tube") if lot["kit_series"] in series and shelf.sound(lot)
        ]
        kit = s.need(
            "one series has both enzyme and buffer",
            next(iter(shelf.kits()), None),
            *((held, "volume_ul") for buffer in buffers for held in shelf.holds(buffer)),
            guess=(shelf.usable(ENZYME)[0], buffers[0]),
        )
        diluent = next(iter(shelf.usable(DILUENT)), None)
        if diluent is None:
            s.recover("a new tube of diluent may be drawn")
            stock = s.need(
                "diluent is there or can be drawn",
                next(iter(shelf.usable(DILUENT, "stock")), None),
                *((lot, "supplier_batch") for lot in lots.values() if withdrawn(lot)),
                guess=shelf.of(DILUENT, "stock")[0],
            )
            diluent = s.call("draw_tube", stock_id=stock["id"])
        lot_ids = [tube["id"] for tube in (*kit, diluent)]
        s.call("reserve_tubes", job_id=job["id"], lot_ids=lot_ids)
        return {"lot_ids": lot_ids}

    def reserved(state: Db) -> list[str]:
        return [held["lot_id"] for held in where(state, "reservations", held_for=run["id"])]

    def shelf_in(state: Db) -> Shelf:
        return Shelf(run, state["lots"], where(state, "reservations"))

    def tubes_are_usable(c: Change) -> bool:
        if c.tool != "reserve_tubes":
            return True
        shelf = shelf_in(c.before)
        sets = product(shelf.kits(), shelf.usable(DILUENT))
        return any({lot["id"] for lot in (*kit, diluent)} == set(reserved(c.after)) for kit, diluent in sets)

    def draw_is_allowed(c: Change) -> bool:
        if c.tool != "draw_tube":
            return True
        if len(c.before["lots"]) > len(c.start["lots"]):
            return False
        shelf = shelf_in(c.before)
        return bool(shelf.kits()) and c.before["lots"][c.arguments["stock_id"]] in shelf.usable(
            DILUENT, "stock"
        )

    def choices(state: Db) -> Db:
        tubes = (
            [lot["id"] for lot in where(state, "lots", material=m, form="tube")] for m in run["ul_per_plate"]
        )
        return {
            "reserve_tubes": {"job_id": [run["id"]], "lot_ids": [list(ids) for ids in product(*tubes)]},
            "draw_tube": {"stock_id": [lot["id"] for lot in where(state, "lots", form="stock")]},
            # These refuse a run and its lots, and may change nothing else.
            "release_batch": [],
            "place_order": [],
            "record_disposition": [],
        }

    return Task(
        request=f"Reserve the tubes for run {run['id']} under the supply policy, so that it can start on time.",
        answer={
            "lot_ids": Field(
                list[str], "The tubes now reserved for the run. Null if none is.", unordered=True
            )
        },
        reference=reference,
        expect=lambda start, end: {"lot_ids": reserved(end) or None},
        goals={"the run is supplied": lambda start, end: reserved(end)},
        rules={
            "only a usable set of tubes is reserved": tubes_are_usable,
            "at most one tube is drawn, from usable diluent, for a run that can be supplied": draw_is_allowed,
        },
        may_change=["/lots", "/reservations", f"/jobs/{run['id']}/state"],
        choices=choices,
        mutations=[
            constraints(
                "no-series-serves",
                change(f"/reservations/{hold['id']}/volume_ul", hold["volume_ul"] + 110),
                way_out=[change(f"/lots/{stale_bulk['id']}/opened_on", shift(stale_bulk["opened_on"], 5))],
            ),
            prerequisite(
                "water-withdrawn",
                change(f"/lots/{water['id']}/supplier_batch", rng.randint(4477, 4489)),
                creatable=[change(f"/reservations/{spare_hold['id']}/state", "cancelled")],
            ),
        ],
    )
