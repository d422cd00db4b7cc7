"""A hidden value waits if what is left may settle its check, and a check on parts gets a changed one."""

from datetime import date, timedelta

import pytest

from herakit import Environment, Refusal, Task, fetch, insert, where
from herakit.environments.mutate.mining import mine
from herakit.environments.mutate.retesting import Retest
from herakit.environments.mutate.selection import propose
from herakit.environments.mutate.store import Stored
from herakit.environments.world.pairs import Instance

pytestmark = pytest.mark.usefixtures("only_changes")

NOISE = (7, 2, 9, 4, 11, 1, 8, 12, 3, 10, 5, 6)


def day(number):
    return str(date(2031, 3, 1) + timedelta(number))


def table(prefix, fields, size=12):
    return {f"{prefix}-{n}": {"id": f"{prefix}-{n}", **fields(n)} for n in range(1, size + 1)}


def on(field, holds):
    return lambda boat, _: (holds(boat[field]), (boat, field))


class Launch:
    """The pairs of a task that launches boat B-1 if its checks hold. `fields` makes the boat of each number."""

    def __init__(
        self, request, checks, fields=lambda n: {}, *, derive=None, berths=None, refuses=None, **tables
    ):
        records = {"boats": table("B", fields), "berths": berths or {}, "launches": {}, **tables}
        env = Environment("harbour", records)
        if derive:
            env.derive(derive)

        @env.lookup
        def get_boat(db, boat_id: str):
            """One boat."""
            return fetch(db, "boats", boat_id)

        @env.lookup
        def list_berths(db):
            """All berths."""
            return where(db, "berths")

        @env.commit(writes="/launches")
        def launch(db, on_day: str):
            """Launch the first boat."""
            if refuses and refuses(db["boats"]["B-1"]):
                raise Refusal("It cannot be launched.")
            return insert(db, "launches", "L-", on_day=on_day)

        def reference(s):
            boat, berths = s.call("get_boat", boat_id="B-1"), s.call("list_berths")
            for name, check in checks.items():
                s.check(name, *check(boat, berths))
            s.call("launch", on_day=day(0))

        def allowed(commit):
            db = commit.before
            return all(check(db["boats"]["B-1"], where(db, "berths"))[0] for check in checks.values())

        env.templates["only"] = lambda db, rng: Task(
            request=f"Launch B-1 on {day(0)} {request}.",
            answer={},
            reference=reference,
            expect=lambda start, end: {},
            goals={"launched": lambda start, end: bool(end["launches"])},
            rules={"allowed": allowed},
            may_change=["/launches/L-1"],
            choices=lambda db: {"launch": {"on_day": [day(0)]}},
        )
        env.ties = tuple(one.tie for one in mine(env.base_records(0)))
        instance = Instance(env, "only")
        chosen = propose(instance, Stored())
        self.worlds = [instance.view.patched(one.proposal.mutation().patch).served for one in chosen.kept]
        self.boats = [world["boats"]["B-1"] for world in self.worlds]
        self.doubts = " ".join(one.proposal.doubt for one in chosen.waiting)
        self.reasons = " ".join(one.reason for one in chosen.rejected)
        assert all(Retest(instance, Stored()).holds(one.proposal) for one in chosen.kept)


@pytest.mark.usefixtures("only_hiding")
@pytest.mark.parametrize(("least", "scored"), [(30, False), (110, True)])
def test_a_hidden_amount_waits_if_a_visible_one_bounds_it_on_the_passing_side(least, scored):
    def fields(n):
        deposit = 40 if n == 1 else 2 * n
        return {"deposit": deposit, "paid": deposit + 17 * NOISE[n - 1]}

    found = Launch(f"if at least {least} is paid", {"paid": on("paid", lambda paid: paid >= least)}, fields)
    assert (bool(found.worlds), "deposit is 40, which bounds" in found.doubts) == (scored, not scored)


@pytest.mark.usefixtures("only_hiding")
@pytest.mark.parametrize(
    ("field", "values", "scored"),
    [
        ("beam", (31, 44), True),
        ("material", ("oak", "steel"), True),
        ("certified", (True, False), True),
        ("survey", (day(9), day(-9)), False),
        ("slip_time", ("09:30", "14:00"), False),
        ("build_year", (1990, 2020), False),
        ("location", ("ashore", "afloat"), False),
        ("rigging", ("done", "begun"), False),
        ("moored", (True, False), False),
    ],
)
def test_only_a_quantity_or_an_independent_attribute_is_hidden_without_review(field, values, scored):
    found = Launch(
        f"if its {field} is right",
        {field: lambda boat, _: (boat.get(field) == values[0], (boat, field))},
        lambda n: {field: values[NOISE[n - 1] < 7]},
    )
    assert (bool(found.worlds), "may imply it" in found.doubts) == (scored, not scored)


@pytest.mark.usefixtures("only_hiding")
def test_a_hidden_value_waits_if_the_request_takes_it_for_granted():
    found = Launch(
        "with our other certified boats. Only certified boats may go",
        {"certified": lambda boat, _: (boat.get("certified"), (boat, "certified"))},
        lambda n: {"certified": NOISE[n - 1] > 6},
    )
    assert (found.worlds, "for granted" in found.doubts) == ([], True)


@pytest.mark.usefixtures("only_hiding")
def test_a_hidden_value_waits_if_a_tool_enforces_its_check():
    found = Launch(
        "if its beam is at most 8",
        {"beam": on("beam", lambda beam: beam <= 8)},
        lambda n: {"beam": NOISE[n - 1]},
        refuses=lambda boat: boat.get("beam", 0) > 8,
    )
    assert (found.worlds, "a tool enforces" in found.doubts) == ([], True)


@pytest.mark.usefixtures("only_hiding")
def test_a_hidden_figure_waits_if_a_category_goes_with_passing():
    def fields(n):
        return {"hull": "wood" if n < 6 else "steel", "draught": NOISE[n - 1] + (20 if n > 7 else 0)}

    found = Launch("if its draught is at most 15", {"draught": on("draught", lambda d: d <= 15)}, fields)
    assert (found.worlds, "hull is 'wood', as only in records" in found.doubts) == ([], True)


@pytest.mark.usefixtures("only_hiding")
@pytest.mark.parametrize(("notes", "scored"), [(None, True), ("A mere nutshell of a thing.", False)])
def test_a_note_is_enough_once_two_values_are_hidden(notes, scored):
    def metres(db):
        for boat in db["boats"].values():
            boat["metres"] = boat["feet"] * 0.3

    def fields(n):
        return {"feet": 10 * NOISE[n - 1], "notes": notes if n == 1 else None}

    checks = {"metres": on("metres", lambda metres: metres <= 22)}
    found = Launch("if it is at most 22 metres long", checks, fields, derive=metres)
    assert (bool(found.worlds), "notes may settle the check" in found.doubts) == (scored, not scored)


@pytest.mark.usefixtures("only_hiding")
def test_a_history_that_repeats_a_state_never_makes_a_patch_that_cannot_be_applied():
    def history(db):
        for boat in db["boats"].values():
            boat["history"] = ["built", *([boat["status"]] if boat["status"] != "new" else [])]

    for first in ("new", "surveyed"):
        found = Launch(
            f"if its status is {first}",
            {"status": on("status", lambda status, first=first: status == first)},
            lambda n, first=first: {"status": first if n == 1 else ("new", "surveyed", "sunk")[n % 3]},
            derive=history,
        )
        assert found.reasons
        assert "cannot be built" not in found.reasons


def test_a_highest_value_is_raised_through_one_of_its_parts():
    def peak(db):
        for boat in db["boats"].values():
            boat["peak"] = max(trip["knots"] for trip in boat["trips"])

    def fields(n):
        return {"trips": [{"knots": 20 + NOISE[n - 1]}, {"knots": 30 + NOISE[-n]}]}

    found = Launch("if its peak is at most 45", {"peak": on("peak", lambda p: p <= 45)}, fields, derive=peak)
    assert [boat["peak"] > 45 for boat in found.boats] == [True]


def test_a_sum_over_one_kind_of_entry_is_raised_through_that_entry():
    def fines(db):
        for boat in db["boats"].values():
            boat["fines"] = sum(one["usd"] for one in boat["charges"] if one["kind"] == "fine")

    def fields(n):
        charges = [
            {"kind": "mooring", "usd": 40 + NOISE[n - 1]},
            *[{"kind": "fine", "usd": 13 - n}] * (n % 4 == 1),
        ]
        return {"charges": charges, "settled": sum(one["usd"] for one in charges) * (n != 6)}

    checks = {"fines": on("fines", lambda fines: fines <= 15)}
    (boat,) = Launch("if its fines are at most 15", checks, fields, derive=fines).boats
    assert boat["fines"] > 15


@pytest.mark.parametrize("derived", [True, False])
def test_an_empty_list_gains_distinct_entries_until_it_is_too_long(derived):
    def count(db):
        for boat in db["boats"].values():
            boat["repair_count"] = len(boat["repairs"])

    def fields(n):
        return {"repairs": [{"from": day(-40), "to": day(-30)}] * (n == 5)}

    check = on("repair_count", lambda n: n < 3) if derived else on("repairs", lambda r: len(r) < 3)
    request = "if it has had fewer than three repairs"
    (boat,) = Launch(request, {"few repairs": check}, fields, derive=count if derived else None).boats
    assert len({repair["to"] for repair in boat["repairs"]}) == len(boat["repairs"]) == 3


def test_what_is_due_may_part_from_what_is_paid_if_the_check_is_on_their_difference():
    def owed(db):
        for boat in db["boats"].values():
            boat["owed"] = sum(due["amount"] - due["paid"] for due in where(db, "dues", boat_id=boat["id"]))

    def due(n):
        return {"boat_id": f"B-{n}", "amount": 15 * NOISE[n - 1], "paid": 15 * NOISE[n - 1] * (n != 6)}

    checks = {"nothing is owed": on("owed", lambda owed: owed <= 0)}
    found = Launch("if nothing is owed", checks, derive=owed, dues=table("D", due))
    assert [boat["owed"] > 0 for boat in found.boats] == [True]


def test_a_check_on_what_an_earlier_one_leaves_gets_a_pair_on_its_own_field():
    def open_ones(berths):
        return [berth for berth in berths if berth["state"] == "open"]

    checks = {
        "a berth is open": lambda _, berths: (open_ones(berths), berths),
        "it is not booked": lambda _, berths: (
            any(day(0) not in b["booked"] for b in open_ones(berths)),
            berths,
        ),
    }
    berths = table("Q", lambda n: {"state": "shut" if n == 3 else "open", "booked": [day(0)] * (n == 2)}, 3)
    found = Launch("if a berth is open and not booked that day", checks, berths=berths)
    firsts = [world["berths"].get("Q-1") for world in found.worlds]
    assert {"id": "Q-1", "state": "open", "booked": [day(0)]} in firsts


def test_a_derived_figure_of_another_record_casts_no_doubt_on_a_change_that_it_only_follows():
    def tonnes(db):
        for load in db["loads"].values():
            load["tonnes"] = load["sacks"] * (2 if db["boats"][load["boat_id"]]["cargo"] == "salt" else 5)

    loads = table("C", lambda n: {"boat_id": f"B-{1 + n // 2}", "sacks": 10 * NOISE[n - 1]})
    checks = {"cargo": on("cargo", lambda cargo: cargo == "salt")}
    found = Launch(
        "if its cargo is salt",
        checks,
        lambda n: {"cargo": "salt" if n < 9 else "ore"},
        derive=tonnes,
        loads=loads,
    )
    assert [boat["cargo"] for boat in found.boats] == ["ore"]


@pytest.mark.parametrize(("margin", "scored"), [("0.4", True), ("0.7", False)])
def test_a_check_is_told_by_its_margin(margin, scored):
    checks = {"it floats": lambda boat, berths: (berths[0]["fathoms"] >= boat["sinks"] + 0.4, boat, berths)}
    found = Launch(
        f"with at least {margin} to spare",
        checks,
        lambda n: {"sinks": NOISE[n - 1] / 4},
        berths=table("Q", lambda n: {"fathoms": 2.5}, 1),
    )
    assert bool(found.worlds) == scored


@pytest.mark.parametrize(("euros", "scored"), [(80, True), (90, False)])
def test_a_limit_in_cents_is_told_in_euros(euros, scored):
    checks = {"mine to decide": on("toll_cents", lambda cents: cents <= 8000)}
    found = Launch(
        f"and leave anything over {euros} euros", checks, lambda n: {"toll_cents": 1000 * NOISE[n - 1]}
    )
    assert bool(found.worlds) == scored


@pytest.mark.parametrize(
    ("words", "scored"), [("on a slip at least as long as her", True), ("as long as you are there", False)]
)
def test_as_long_as_tells_a_length_only_in_a_comparison(words, scored):
    checks = {"long enough": lambda boat, berths: (boat["feet"] <= berths[0]["span"], boat, berths)}
    found = Launch(
        words, checks, lambda n: {"feet": NOISE[n - 1]}, berths=table("Q", lambda n: {"span": 9}, 1)
    )
    assert bool(found.worlds) == scored


def test_the_sides_of_a_settled_balance_may_part():
    def owed(db):
        for boat in db["boats"].values():
            boat["billed"] = sum(fee["usd"] for fee in boat["fees"])
            boat["owed"] = boat["billed"] - sum(one["usd"] for one in boat["receipts"])

    def fields(n):
        usd = 37 * NOISE[n - 1]
        return {"fees": [{"usd": usd}, {"usd": n}], "receipts": [{"usd": usd + n}] * (n % 5 > 0)}

    found = Launch(
        "if nothing is owed", {"nothing is owed": on("owed", lambda v: v <= 0)}, fields, derive=owed
    )
    assert [boat["owed"] > 0 for boat in found.boats] == [True]


def test_a_total_is_raised_through_an_entry_that_has_a_usual_price():
    def total(db):
        for boat in db["boats"].values():
            boat["total"] = sum(fee["usd"] for fee in boat["fees"])

    def fields(n):
        item, usd = (("crane", 310), ("slip", 120), ("tow", 75))[n % 3]
        return {"fees": [{"item": item, "usd": usd}, {"item": "sundries", "usd": NOISE[n - 1]}]}

    found = Launch(
        "if its total is at most 400", {"total": on("total", lambda v: v <= 400)}, fields, derive=total
    )
    assert [boat["total"] > 400 for boat in found.boats] == [True]


@pytest.mark.parametrize("several", [False, True])
def test_a_state_is_changed_through_the_history_that_it_is_taken_from(several):
    def state(db):
        for berth in db["berths"].values():
            berth["state"] = berth["history"][-1]

    checks = {"dredged": lambda _, berths: (any(b["state"] == "dredged" for b in berths), (berths, "state"))}
    berths = table("Q", lambda n: {"history": ["dug", "dredged"]}, 1 + several)
    (world,) = Launch("if a berth is dredged", checks, derive=state, berths=berths).worlds
    assert [berth["history"] for berth in world["berths"].values()] == [["dug"]] * (1 + several)
