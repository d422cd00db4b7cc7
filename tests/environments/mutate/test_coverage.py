"""A condition that the agent is told gets a scored pair, however it is worded and stored. No other does."""

from datetime import date, timedelta

import pytest

from herakit import Environment, Task, fetch, where
from herakit.environments.certification.dependence import Dependences
from herakit.environments.mutate.contradictions import contradictions
from herakit.environments.mutate.mining import mine
from herakit.environments.mutate.retesting import Retest
from herakit.environments.mutate.selection import propose
from herakit.environments.mutate.store import Stored
from herakit.environments.world.pairs import Instance

pytestmark = pytest.mark.usefixtures("only_changes")

NOISE = (7, 2, 9, 4, 11, 1, 8, 12, 3, 10)
POINTS = {"fine": 3, "fair": 2, "poor": 0}


def day(number):
    return str(date(2031, 3, 1) + timedelta(number))


def table(prefix, fields, size=10):
    return {f"{prefix}-{n}": {"id": f"{prefix}-{n}", **fields(n)} for n in range(1, size + 1)}


def of_the_kiln(holds, *fields):
    return lambda kiln, _: (holds(*(kiln[field] for field in fields)), (kiln, *fields))


def of_its_parts(holds):
    return lambda _, parts: (holds(parts), parts)


class Firing:
    """The pairs of a task that fires kiln K-1 if its checks hold. `fields` makes the kiln of each number."""

    def __init__(self, request, checks, fields=lambda n: {}, *, policy=None, derive=None, **tables):
        kilns = table("K", lambda n: {"lit_by": "Ada" if n == 4 else None, **fields(n)})
        env = Environment("pottery", {"kilns": kilns, **tables})
        if derive:
            env.derive(derive)

        def parts_of(db, kiln_id="K-1"):
            return [row for name in tables for row in where(db, name, kiln_id=kiln_id)]

        @env.lookup
        def get_kiln(db, kiln_id: str):
            """One kiln."""
            return fetch(db, "kilns", kiln_id)

        @env.lookup
        def list_parts(db, kiln_id: str):
            """What belongs to a kiln."""
            return parts_of(db, kiln_id)

        @env.lookup
        def handbook(db):
            """Ours."""
            return policy

        @env.commit(writes="/kilns")
        def fire(db):
            """Fire the first kiln."""
            db["kilns"]["K-1"]["lit_by"] = "you"

        def reference(s):
            s.call("handbook")
            kiln, parts = s.call("get_kiln", kiln_id="K-1"), s.call("list_parts", kiln_id="K-1")
            for name, check in checks.items():
                s.check(name, *check(kiln, parts))
            s.call("fire")

        def allowed(commit):
            return all(
                check(commit.before["kilns"]["K-1"], parts_of(commit.before))[0] for check in checks.values()
            )

        env.templates["only"] = lambda db, rng: Task(
            request=request,
            answer={},
            reference=reference,
            expect=lambda start, end: {},
            goals={"fired": lambda start, end: end["kilns"]["K-1"]["lit_by"] == "you"},
            rules={"allowed": allowed},
            may_change=["/kilns/K-1/lit_by"],
        )
        env.ties = tuple(one.tie for one in mine(env.base_records(0)))
        instance = Instance(env, "only")
        chosen = propose(instance, Stored())
        self.worlds = {
            one.proposal.stops_at: instance.view.patched(one.proposal.mutation().patch).served
            for one in chosen.kept
        }
        self.doubts = " ".join(one.proposal.doubt for one in chosen.waiting)
        assert all(Retest(instance, Stored()).holds(one.proposal) for one in chosen.kept)

    @property
    def world(self):
        (world,) = self.worlds.values()
        return world

    @property
    def kiln(self):
        return self.world["kilns"]["K-1"]


def plain(n):
    return {"vented": n % 3 > 0, "load": 10 + NOISE[n - 1], "permit_ends": day(20 * NOISE[n - 1] - 50)}


VENTED = {"safe to go": of_the_kiln(bool, "vented")}
PAPERS = of_the_kiln(lambda ends: ends > day(0), "permit_ends")
UNLIT = of_the_kiln(lambda by: not by, "lit_by")
LOAD = of_the_kiln(lambda load: load <= 25, "load")


@pytest.mark.parametrize(
    ("request_", "checks", "policy"),
    [
        ("Fire K-1.", VENTED, "Unvented kilns stay cold. Vented ones go ahead."),
        ("Fire K-1.", {"light enough": LOAD}, {"max_load": 25}),
        ("Fire K-1 with no more than twenty-five pots.", {"rule 7.3 is met": LOAD}, None),
        ("Fire K-1 unless its papers have run out.", {"still valid": PAPERS}, None),
        ("Fire K-1, assuming nobody has fired it.", {"nobody is on it": UNLIT}, None),
        ("Fire K-1. The kiln has to breathe.", VENTED, None),
    ],
)
def test_a_condition_may_be_told_in_other_words(request_, checks, policy):
    assert list(Firing(request_, checks, plain, policy=policy).worlds) == list(checks)


@pytest.mark.parametrize(
    ("request_", "policy"),
    [
        ("Fire K-1.", "Aprons hang by the door."),
        ("Fire K-1 if the kiln is eligible.", None),
        ("Fire K-1 if the kiln has a load of at most 25.", None),
        ("Fire K-1. The customer has to be told.", None),
    ],
)
def test_a_vague_condition_or_that_of_another_check_tells_nothing(request_, policy):
    found = Firing(request_, {"load": LOAD, **VENTED}, plain, policy=policy)
    assert ("safe to go" in found.worlds, "'safe to go'" in found.doubts) == (False, True)


def test_one_condition_in_other_words_does_not_tell_two_checks():
    checks = {**VENTED, "papers": PAPERS}
    assert Firing("Fire K-1. The kiln has to breathe.", checks, plain).worlds == {}


def test_a_condition_is_no_longer_told_once_its_entry_in_a_list_is_gone():
    def fields(n):
        return {**plain(n), "tips": ["Fire it only when vented."] * (n == 1)}

    assert Firing("Fire K-1.", VENTED, fields).worlds == {}


@pytest.mark.parametrize(
    ("said", "scored"), [("if its seal is 4471-B", True), ("if its seal is 4471-B or 5310-B", False)]
)
def test_the_request_may_give_the_one_value_that_a_record_must_match(said, scored):
    def fields(n):
        return {"seal": {1: "4471-B", 2: "5310-B"}.get(n, f"{NOISE[n - 1] * 713}-C")}

    found = Firing(f"Fire K-1 {said}.", {"seal": of_the_kiln(lambda seal: seal in said, "seal")}, fields)
    assert (bool(found.worlds), "still stands in the request" in found.doubts) == (scored, not scored)


def test_a_deadline_in_the_same_month_does_not_place_a_date():
    check = of_the_kiln(lambda ready: ready <= day(27), "ready")
    found = Firing(
        "Fire K-1 if it is ready by 28 March.", {"ready": check}, lambda n: {"ready": day(NOISE[n - 1])}
    )
    assert found.kiln["ready"] > day(31)


def staged(n):
    stage = ("packed", "empty", "cooling")[(n - 1) % 3]
    return {"stage": stage, "note": f"{stage.title()} since Monday"}


PACKED = {"packed": of_the_kiln(lambda stage: stage == "packed", "stage")}


def test_an_emptied_note_contradicts_nothing():
    assert Firing("Fire K-1 if it is packed.", PACKED, staged).kiln["note"] == ""


def test_a_text_in_a_log_that_speaks_of_the_old_state_is_emptied():
    logs = table(
        "L", lambda n: {"kiln_id": f"K-{n}", "entry": "Bo packed it today" if n == 1 else "Swept out"}
    )
    found = Firing("Fire K-1 if it is packed.", PACKED, staged, logs=logs)
    assert [row["entry"] for row in found.world["logs"].values()][:2] == ["", "Swept out"]


def test_a_figure_that_only_goes_with_another_is_changed_alone():
    def fields(n):
        return {"load": 10 + NOISE[n - 1], "shelves": NOISE[n - 1] ** 3, "built": day(3 * NOISE[n - 1])}

    kiln = Firing("Fire K-1 if its load is at most 25.", {"load": LOAD}, fields).kiln
    assert (kiln["load"] > 25, kiln["shelves"], kiln["built"]) == (True, 343, day(21))


def test_what_only_a_paid_record_has_goes_with_that_state():
    def fields(n):
        return {
            "bill": "paid" if n < 4 else "due",
            "paid": 30 + NOISE[n - 1] if n < 4 else 0,
            "is_paid": n < 4,
        }

    payments = table("P", lambda n: {"kiln_id": f"K-{n}", "amount": fields(n)["paid"]}, 3)
    checks = {"paid": of_the_kiln(lambda bill: bill == "paid", "bill")}
    found = Firing("Fire K-1 if its bill is paid.", checks, fields, payments=payments)
    assert (found.kiln["paid"], found.kiln["is_paid"], list(found.world["payments"])) == (
        0,
        False,
        ["P-2", "P-3"],
    )


@pytest.mark.parametrize("holds", [lambda ends: ends >= day(10), lambda ends: ends <= day(50)])
def test_dates_keep_their_order_and_their_count_of_days(holds):
    def fields(n):
        starts = 30 if n == 1 else 9 * NOISE[n - 1] - 30
        return {"starts": day(starts), "ends": day(starts + 1 + n % 4), "days": 1 + n % 4}

    kiln = Firing("Fire K-1 only if it ends in time.", {"ends": of_the_kiln(holds, "ends")}, fields).kiln
    assert (date.fromisoformat(kiln["ends"]) - date.fromisoformat(kiln["starts"])).days == kiln["days"] > 0


def test_the_flag_of_an_owner_follows_a_new_record():
    faults = table("F", lambda n: {"kiln_id": f"K-{2 * n}"}, 20)
    kilns = table("K", lambda n: {"lit_by": None, "faulty": n % 2 == 0}, 40)
    checks = {"no fault": of_its_parts(lambda parts: not parts)}
    found = Firing("Fire K-1 unless it has a fault.", checks, kilns=kilns, faults=faults)
    assert (found.kiln["faulty"], len(found.world["faults"])) == (True, 21)


def test_a_field_is_changed_in_all_records_that_would_pass():
    probes = table(
        "P", lambda n: {"kiln_id": f"K-{1 + n // 6}", "state": "broken" if n % 4 == 0 else "working"}
    )
    checks = {"a probe works": of_its_parts(lambda parts: any(p["state"] == "working" for p in parts))}
    found = Firing("Fire K-1 if one of its probes is working.", checks, probes=probes)
    assert {row["state"] for row in where(found.world, "probes", kiln_id="K-1")} == {"broken"}


def test_all_records_that_would_pass_are_removed_if_no_value_will_do():
    probes = table("P", lambda n: {"kiln_id": "K-1"}, 2)
    found = Firing("Fire K-1 only if it has a probe.", {"a probe": of_its_parts(bool)}, probes=probes)
    assert found.world["probes"] == {}


def test_a_date_goes_further_than_any_record_if_the_check_needs_it():
    checks = {"built lately": of_the_kiln(lambda built: built > day(-2000), "built")}
    found = Firing("Fire K-1 only if it was built lately.", checks, lambda n: {"built": day(NOISE[n - 1])})
    assert found.kiln["built"] < day(-2000)


def test_a_derived_value_is_moved_by_a_word_that_only_the_code_has():
    def score(db):
        for kiln in db["kilns"].values():
            kiln["score"] = POINTS[kiln["lining"]]

    checks = {"score": of_the_kiln(lambda score: score >= 2, "score")}
    request = "Fire K-1 if its score is at least 2."
    found = Firing(request, checks, lambda n: {"lining": ("fair", "fine")[n % 2]}, derive=score)
    assert (found.kiln["lining"], found.kiln["score"]) == ("poor", 0)


@pytest.mark.usefixtures("only_hiding")
@pytest.mark.parametrize(("most", "scored"), [(19, True), (25, False)])
def test_a_hidden_figure_waits_if_that_of_any_record_would_do(most, scored):
    checks = {"load": of_the_kiln(lambda load: load <= most, "load")}
    found = Firing(f"Fire K-1 if its load is at most {most}.", checks, plain)
    assert (bool(found.worlds), "any value that a record has" in found.doubts) == (scored, not scored)


@pytest.mark.usefixtures("only_hiding")
def test_a_hidden_kind_waits_since_the_rest_of_its_record_may_tell_it():
    def fields(n):
        return {"kind": ("electric", "gas")[NOISE[n - 1] % 2], "model": f"Blaze {n}"}

    found = Firing("Fire K-1 if it is gas.", {"gas": of_the_kiln(lambda kind: kind == "gas", "kind")}, fields)
    assert (found.worlds, "may imply it" in found.doubts) == ({}, True)


@pytest.mark.parametrize(
    ("check", "field", "good", "bad", "told", "untold"),
    [
        (
            "still out",
            "state",
            "out",
            "in",
            " Only if it is still out.",
            " Still, only take pots out at dawn.",
        ),
        ("staffed", "dayOff", False, True, " Not on a day off.", " We had a day off."),
        ("two days of notice", "lead", 9, 0, " Only if it is two days away.", " Only use two cones."),
        ("it is free", "taken", False, True, " Don't bump anyone.", " Don't bump the door."),
    ],
)
def test_a_phrase_tells_a_check_and_its_words_apart_do_not(check, field, good, bad, told, untold):
    def firing(sentence):
        checks = {check: of_the_kiln(lambda value: value != bad, field)}
        return Firing(f"Fire K-1.{sentence}", checks, lambda n: {field: bad if n in (3, 8) else good})

    assert firing(told).kiln[field] == bad
    for waiting in map(firing, (untold, "")):
        assert not waiting.worlds
        assert "seems to ask" in waiting.doubts


@pytest.mark.parametrize(
    ("more", "is_told"), [(" and the fumes are out", True), (" and the van is here", False), ("", False)]
)
def test_a_second_condition_in_the_words_of_the_records_note_tells_the_check_that_is_left(more, is_told):
    firing = Firing(
        f"Fire K-1 if the door is shut{more}.",
        {"door shut": of_the_kiln(bool, "shut"), "vented": of_the_kiln(bool, "vented")},
        lambda n: {"shut": n != 3, "vented": n != 8, "memo": "swept, fumes out since noon" * (n == 1)},
    )
    assert set(firing.worlds) == {"door shut", *["vented"] * is_told}


def test_a_derived_state_fails_through_an_empty_field():
    def derive(db):
        for kiln in db["kilns"].values():
            kiln["status"] = "taken" if kiln["potter_id"] else "free"

    firing = Firing(
        "Fire K-1 if it is free.",
        {"it is free": of_the_kiln(lambda status: status == "free", "status")},
        lambda n: {"potter_id": "P-2" if n == 6 else None},
        derive=derive,
        potters=table("P", lambda n: {}),
    )
    assert (firing.kiln["status"], firing.kiln["potter_id"]) == ("taken", "P-2")


def test_a_derived_total_with_much_to_spare_fails_through_several_parts():
    def derive(db):
        for kiln in db["kilns"].values():
            kiln["hours"] = sum(run["minutes"] for run in where(db, "runs", kiln_id=kiln["id"])) / 60

    firing = Firing(
        "Fire K-1 if it has run for at least 10 hours.",
        {"enough hours": of_the_kiln(lambda hours: hours >= 10, "hours")},
        derive=derive,
        runs=table("R", lambda n: {"kiln_id": f"K-{max(1, n - 6)}", "minutes": 120 if n < 8 else 60}),
    )
    assert firing.kiln["hours"] < 10


def test_a_price_that_rises_with_the_size_in_a_name_is_a_fact_of_its_own():
    firing = Firing(
        "Fire K-1 if its price is at most 700.",
        {"price in budget": of_the_kiln(lambda price: price <= 700, "price")},
        lambda n: {"model": f"Ember {NOISE[n - 1]}", "price": 400 + 35 * NOISE[n - 1]},
    )
    assert (firing.kiln["price"] > 700, firing.kiln["model"]) == (True, "Ember 7")


def test_the_day_of_a_signature_does_not_say_who_signed():
    names = ("Ada", "Bo", "Cy", "Di", "Eli")
    truth = {
        "forms": table("F", lambda n: {"signed_by": names[n % 5], "signed_on": day(NOISE[n % 5])}, size=15)
    }
    path, dependences = "/forms/F-1/signed_by", Dependences(truth)
    after = {"forms": truth["forms"] | {"F-1": truth["forms"]["F-1"] | {"signed_by": "Eli"}}}
    assert list(dependences.contradicting(path, after))
    assert not contradictions(dependences, path, truth, after)
