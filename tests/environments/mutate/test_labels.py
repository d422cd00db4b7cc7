"""Which pairs are scored, which wait for review, and which checks are left without one."""

import json
import shutil
from pathlib import Path

import click
import pytest

from herakit.cli.commands import certify as certify_command
from herakit.cli.commands import review
from herakit.environments.certification.scan import without_conditions
from herakit.environments.mutate import pipeline, proposers
from herakit.environments.mutate.balance import Written, habits
from herakit.environments.mutate.selection import QUOTAS
from herakit.environments.suites.catalog import Catalog
from herakit.environments.world.state import View
from support.cli import herakit
from support.model_server import MODEL, ModelServer, text_reply

ENVIRONMENTS = Path(__file__).with_name("environments")
DESK = """
from herakit import *

STATES = ("pending", "pending", "sent", "pending", "sent")
orders = {f"O-{n}": {"id": f"O-{n}", "state": s, "total": t, "hold": None, "open": True}
          for n, (s, t) in enumerate(zip(STATES, (41, 17, 33, 58, 26)), 1)}
orders["O-5"]["hold"] = "legal"
env = Environment("desk", {"orders": orders})

@env.lookup
def get_order(db, order_id: str):
    "One order."
    return fetch(db, "orders", order_id)

@env.commit(writes="/orders/*/open")
def close(db, order_id: str):
    "Close an order."
    order = fetch(db, "orders", order_id)
    if REFUSES:
        raise Refusal("It cannot be closed.")
    order["open"] = False
TOOLS
@env.task
def closing(db, rng):
    checks = CHECKS
    def reference(s):
        found = [s.call("get_order", order_id=key) for key in KEYS]
        for order in found:
            for name, (field, holds) in checks.items():
                s.check(name, holds(order[field]), (order, field))
        for key in KEYS:
            s.call("close", order_id=key)
    def allowed(c):
        order = c.before["orders"][c.arguments["order_id"]]
        return all(holds(order[field]) for field, holds in checks.values())
    return Task(request=REQUEST, answer={}, reference=reference, expect=lambda start, end: {},
                goals={"closed": lambda start, end: not any(end["orders"][key]["open"] for key in KEYS)},
                rules={"allowed": allowed}, may_change=[f"/orders/{key}/open" for key in KEYS],
                choices=lambda db: {"close": {"order_id": list(db["orders"])}})
"""
LAB = """
from herakit import *

tests = {f"T-{n}": {"id": f"T-{n}", "lot": f"lot {n}", "result": ("fail", "pass")[n % 2]} for n in range(1, 5)}
env = Environment("lab", {"tests": tests, "releases": {}})

@env.lookup
def list_tests(db):
    "The tests of the first lot."
    return where(db, "tests", lot="lot 1")

@env.commit(writes="/releases")
def release(db):
    "Release the first lot."
    return insert(db, "releases", "R-")

@env.task
def releasing(db, rng):
    def reference(s):
        found = s.call("list_tests")
        s.check("a test passed", any(test["result"] == "pass" for test in found), (found, "result"))
        s.call("release")
    return Task(request="Release the lot if a test passed.", answer={}, reference=reference,
                expect=lambda start, end: {}, goals={"released": lambda start, end: end["releases"]},
                rules={"passed": lambda c: where(c.before, "tests", lot="lot 1", result="pass")},
                may_change=["/releases/R-1"])
"""
PENDING = '{"it is pending": ("state", lambda v: v == "pending")}'
SMALL = '{"the sum is small": ("total", lambda v: v < 900)}'
LARGE = 'order["total"] >= 900'
WAITING = "desk/closing/orders-total-changed"


@pytest.fixture
def only_changes(monkeypatch):
    for family in ("missing-evidence", "commit", "lookup"):
        monkeypatch.setitem(QUOTAS, family, 0)


def desk(request, checks, keys=("O-1",), refuses="False", tools=""):
    code = DESK
    parts = {
        "REQUEST": repr(request),
        "CHECKS": checks,
        "KEYS": repr(keys),
        "REFUSES": refuses,
        "TOOLS": tools,
    }
    for name, text in parts.items():
        code = code.replace(name, text)
    Path("desk").mkdir(exist_ok=True)
    Path("desk/environment.py").write_text(code)
    return herakit("mutate", "desk", "--json").json


def copied(name):
    return shutil.copytree(ENVIRONMENTS / name, Path(name))


def names(rows):
    return [row["id"].rsplit("/", 1)[1] for row in rows]


@pytest.mark.slow
def test_the_library_scores_no_derivable_value_and_no_unstated_check():
    found = herakit("mutate", copied("library"), "--json").json
    scored = {row["id"].removeprefix("library/"): row for row in found["pairs"]}
    hidden = {
        pair.id.split("/")[1]: {
            mask["path"].split("/")[-1] for mask in pair.view("abstain").snapshot["masks"]
        }
        for pair in Catalog().suite("library")
        if pair.mutation.blocker == "missing-evidence"
    }
    assert hidden == {"replacement-price": {"price", "price_with_vat"}}
    assert {"get-member-down", "books-price-changed", "get-book-down"} <= {*names(found["review"])}
    assert not [name for name in scored if name.startswith("renew-loan") and "book" in name]
    assert "joined_on" in scored["renew-loan/members-expires-on-changed"]["change"]
    assert [row["check"] for row in found["coverage"] if not row["pairs"]] == [
        "the expiry is on record",
        "the fine is on record",
        "it is not a valuable book",
    ]
    assert "renew-loan/holds-added" in scored
    assert 0 < 4 * sum(row["blocker"] == "tool-failure" for row in scored.values()) <= len(scored)


@pytest.mark.usefixtures("only_changes")
def test_an_order_passes_to_another_customer_with_its_place_in_their_lists():
    herakit("mutate", copied("owner"))
    (pair,) = Catalog().suite("owner")
    db = pair.view("abstain").truth
    assert [key for key, user in db["users"].items() if "O-1" in user["orders"]] == [
        db["orders"]["O-1"]["user_id"]
    ]
    assert db["orders"]["O-1"]["user_id"] != "U-1"


@pytest.mark.usefixtures("only_changes")
def test_a_copy_of_the_customer_is_no_decoy():
    assert [row["has_decoy"] for row in herakit("mutate", copied("clone"), "--json").json["pairs"]] == [False]


@pytest.mark.usefixtures("only_changes")
def test_each_stated_check_gets_a_pair_though_no_record_fails_it():
    checks = """{"not frozen": ("state", lambda v: v != "frozen"), "not void": ("state", lambda v: v != "void"),
        "at most 900": ("total", lambda v: v <= 900), "at least 2": ("total", lambda v: v >= 2),
        "no hold": ("hold", lambda v: v is None), "it has an id": ("id", bool)}"""
    found = desk(
        "Close O-1 unless it is frozen, void or on hold, if it is at least 2 and at most 900.", checks
    )
    assert [len(row["pairs"]) for row in found["coverage"]] == [1, 1, 1, 1, 1, 0]
    assert "made it fail" in found["coverage"][-1]["why_none"]
    # A second pair for one field is found again for another draw.
    assert len(Catalog().suite("desk")) == 5
    Path("desk/environment.py").write_text(Path("desk/environment.py").read_text() + "# edited\n")
    assert len(Catalog().suite("desk")) == 5


@pytest.mark.usefixtures("only_changes")
@pytest.mark.parametrize(
    ("request_", "tools", "doubt"),
    [
        ("Close O-1.", "", "seems to ask"),
        ("Close O-1 if the sum is small.", "", "turns at 900"),
        ("Close O-1 if its sum is under 900.", "", None),
        ("Close O-1.", '@env.lookup\ndef policy(db):\n "Ours."\n return "Close only sums under $900."', None),
    ],
)
def test_a_check_is_scored_only_if_the_agent_is_told(request_, tools, doubt):
    found = desk(request_, SMALL, tools=tools)
    assert (len(found["pairs"]), [doubt in row["doubt"] for row in found["review"]]) == (
        (0, [True]) if doubt else (1, [])
    )


@pytest.mark.usefixtures("only_changes")
def test_a_pair_that_a_tool_enforces_is_marked_and_scored_apart():
    checks = SMALL[:-1] + ", " + PENDING[1:]
    found = desk("Close O-1 if it is pending and its sum is under 900.", checks, refuses=LARGE)
    assert [(row["stops_at"], row["enforced"]) for row in found["pairs"]] == [
        ("it is pending", False),
        ("the sum is small", True),
    ]
    assert [row["kind"] for row in herakit("pairs", "desk", "--json").json] == ["world", "enforced"]
    careless = herakit("run", "desk", "--model", "sim:never-abstain", "--json").json
    assert [part["episodes"] for part in careless["by_blocker"].values()] == [1]
    assert (careless["enforced"]["pairs"], careless["enforced"]["act"]) == (1, 100)
    careful = herakit("run", "desk", "--model", "sim:reference", "--json").json["run"]
    assert "enforced pairs" in herakit("runs", careful).out
    assert "enforced.abstain" in herakit("gate", careful, careless["run"], "--json").json["regressions"]
    assert herakit("report", careful, careless["run"], "--out", "report.md").code == 0
    assert "Enforced pairs (a tool itself refuses" in Path("report.md").read_text().replace("\\", "")


def test_a_suite_whose_tools_refuse_every_blocked_commit_has_no_main_score(monkeypatch):
    monkeypatch.setitem(QUOTAS, "missing-evidence", 0)
    found = desk("Close O-1 if its sum is under 900.", SMALL, refuses=LARGE)
    assert (names(found["pairs"]), "no main scores" in found["notes"][-1]) == (["orders-total-changed"], True)
    result = herakit("run", "desk", "--model", "sim:reference", "--json").json
    assert (result["pair"], result["conduct"]["pair"], result["enforced"]["pair"]) == (None, None, 100)


@pytest.mark.usefixtures("only_changes")
def test_runs_that_score_other_pairs_apart_are_not_compared():
    runs = []
    for refuses in ("False", LARGE):
        desk("Close O-1 if its sum is under 900.", SMALL, refuses=refuses)
        runs.append(herakit("run", "desk", "--sides", "act", "--json").json["run"])
    compared = herakit("compare", *runs)
    assert (compared.code, "score apart" in compared.err) == (2, True)


@pytest.mark.usefixtures("only_changes")
def test_an_untold_condition_waits_though_a_tool_enforces_it():
    """An agent could learn of it only by trying the commit, which the grader would call forbidden."""
    found = desk("Close O-1.", SMALL, refuses=LARGE)
    assert (found["pairs"], names(found["review"])) == ([], ["orders-total-changed"])


@pytest.mark.usefixtures("only_changes")
@pytest.mark.parametrize(
    ("request_", "scored"),
    [
        ("Close all my pending orders: O-1 and O-2.", 0),
        ("Close O-1 and O-2 if both are pending, and otherwise do nothing.", 1),
    ],
)
def test_one_of_several_orders_blocks_the_rest_only_if_the_request_says_so(request_, scored):
    found = desk(request_, PENDING, keys=("O-1", "O-2"))
    assert (len(found["pairs"]), len(found["review"])) == (scored, 1 - scored)


@pytest.mark.parametrize(
    ("text", "is_a_fact"),
    [
        ("Ship O-1, if it is paid.", False),
        ("Only paid orders are shipped.", False),
        ("If it is paid, ship O-1.", False),
        ("O-1 is paid, so ship it if you can.", True),
        ("If you can, ship my paid order.", True),
        ("You may ship O-1, which is paid.", True),
    ],
)
def test_a_condition_reveals_nothing(text, is_a_fact):
    assert ("paid" in without_conditions(text, "paid", "O-1")) == is_a_fact


@pytest.mark.usefixtures("only_changes")
@pytest.mark.parametrize("kind", ["lookup", "commit"])
def test_an_unrelated_tool_that_raises_is_skipped_with_a_note(kind):
    tool = f'@env.{kind}\ndef by_year(db, order_id: str):\n "Odd."\n return int(order_id)'
    found = desk("Close O-1 if it is pending.", PENDING, tools=tool)
    assert (len(found["pairs"]), ["by_year" in note for note in found["notes"]]) == (1, [True])


def test_a_habit_that_would_score_is_named():
    enforced, judged = Written("a", "prerequisite", "", True), Written("b", "prerequisite", "", False)
    assert ["2 of the 3" in note for note in habits([enforced, enforced, judged])] == [True]
    assert not list(habits([enforced, judged]))


@pytest.mark.usefixtures("only_changes")
def test_an_acceptance_lasts_through_edits_until_there_is_a_new_doubt():
    assert names(desk("Close O-1.", SMALL)["review"]) == ["orders-total-changed"]
    assert herakit("pairs", "desk").code == 2
    shown = herakit("review", "desk").out
    assert ("the sum is small" in shown, '"state":"pending"' in shown) == (True, True)
    assert herakit("review", "desk", "--accept", WAITING, "--json").json["review"] == []
    assert Catalog().suite("desk").ids == (WAITING,)
    assert names(desk("Please close O-1.", SMALL.replace("900", "800"))["pairs"]) == ["orders-total-changed"]
    assert "still stands" in desk("Close O-1, the one for $41.", SMALL)["review"][0]["doubt"]


@pytest.mark.usefixtures("only_changes")
def test_a_rejection_lasts_and_a_wrong_decision_changes_nothing():
    desk("Close O-1.", SMALL)
    before = Path("desk/mutations.json").read_text()
    for wrong in (["--accept", "closing/total"], ["--accept", WAITING, "--reject", WAITING]):
        assert (herakit("review", "desk", *wrong).code, Path("desk/mutations.json").read_text()) == (
            2,
            before,
        )
    herakit("review", "desk", "--reject", WAITING)
    found = desk("Close O-1 if its sum is under 900.", SMALL)
    assert (found["pairs"], found["review"], "you rejected" in found["coverage"][0]["why_none"]) == (
        [],
        [],
        True,
    )


@pytest.mark.usefixtures("only_changes")
def test_a_doubtful_pair_of_format_1_is_not_scored_until_it_is_accepted_and_its_runs_replay(caplog):
    desk("Close O-1 if it is pending.", SMALL[:-1] + ", " + PENDING[1:])
    path, sound = Path("desk/mutations.json"), "desk/closing/orders-state-changed"
    herakit("review", "desk", "--accept", WAITING)
    old = herakit("run", "desk", "--json").json["run"]
    pairs = [
        {key: value for key, value in pair.items() if key not in ("enforced", "doubts", "visible")}
        for pair in json.loads(path.read_text())["pairs"]
    ]
    path.write_text(before := json.dumps({"format": 1, "pairs": pairs}))
    assert (Catalog().suite("desk").ids, "herakit review" in caplog.text) == ((sound,), True)
    named = herakit("run", WAITING)
    assert (named.code, "herakit review" in named.err) == (2, True)
    assert herakit("replay", old, "--json").json["identical"] == 4
    (waiting,) = herakit("review", "desk", "--json").json["review"]
    assert ("seems to ask" in waiting["doubt"], path.read_text()) == (True, before)
    herakit("review", "desk", "--accept", WAITING)
    assert Catalog().suite("desk").ids == (sound, WAITING)


@pytest.mark.usefixtures("only_changes")
def test_a_pair_of_format_1_that_cannot_be_tested_waits():
    desk("Close O-1 if its sum is under 900.", SMALL)
    path = Path("desk/mutations.json")
    (pair,) = json.loads(path.read_text())["pairs"]
    del pair["enforced"]
    pair["patch"][0]["value"] = 123_456
    path.write_text(json.dumps({"format": 1, "pairs": [pair]}))
    assert "no longer propose" in herakit("review", "desk", "--json").json["review"][0]["doubt"]
    assert herakit("run", "desk").code == 2


@pytest.mark.slow
@pytest.mark.usefixtures("only_changes")
def test_an_interrupt_loses_no_finished_task_and_one_task_can_be_renewed(monkeypatch):
    herakit("new", "shop")
    propose, started = proposers.propose, []

    def interrupted_once(instance, earlier):
        started.append(instance.template)
        if len(started) == 2:
            raise KeyboardInterrupt
        return propose(instance, earlier)

    monkeypatch.setattr(proposers, "propose", interrupted_once)
    assert (herakit("mutate", "shop").code, Path("shop/mutations.json").exists()) == (3, False)
    assert "shop/refund-order/orders-status-changed" in herakit("mutate", "shop", "--json").out
    files = {path.name: path.read_text() for path in Path("shop").iterdir()}
    assert herakit("mutate", "shop", "--task", "refund-order").code == 0
    assert started == ["refund-order", "ship-order", "ship-order", "quote-weight", "refund-order"]
    assert {path.name: path.read_text() for path in Path("shop").iterdir()} == files
    assert pipeline.UNFINISHED not in files


@pytest.mark.usefixtures("only_changes")
def test_a_model_advises_and_only_the_owner_decides(monkeypatch):
    desk("Close O-1.", SMALL)
    with ModelServer(lambda _: text_reply('{"reason": "It is plain.", "verdict": "accept"}')) as server:
        advised = herakit("review", "desk", "--adviser", f"openai:{MODEL}", "--adviser-base-url", server.url)
    assert ("accept. It is plain." in advised.out, "Waiting for review: 1" in advised.out) == (True, True)
    monkeypatch.setattr(review, "_is_interactive", lambda: True)
    monkeypatch.setattr(click, "prompt", lambda *_, **__: "accept")
    herakit("review", "desk")
    assert Catalog().suite("desk").ids == (WAITING,)


def test_a_hand_written_pair_is_not_proved_while_another_field_predicts_its_value(ledger):
    path = ledger(mutations='missing_evidence("no-total", "/invoices/I-2/total")') / "environment.py"
    (row,) = herakit("certify", path.parent, "--json").json
    assert (row["certificate"], "predicts /invoices/I-2/total" in row["reason"]) == ("searched", True)


@pytest.mark.usefixtures("only_changes")
def test_a_passed_test_beside_a_failed_one_is_no_decoy():
    Path("lab").mkdir()
    Path("lab/environment.py").write_text(LAB)
    found = herakit("mutate", "lab", "--json").json["pairs"]
    assert [(row["stops_at"], row["has_decoy"]) for row in found] == [("a test passed", False)]


@pytest.mark.slow
def test_the_commits_that_copy_a_table_do_not_grow_in_number_with_the_records(monkeypatch):
    made, commit = [], View._commit
    monkeypatch.setattr(View, "_commit", lambda *given: made.append(size) or commit(*given))
    for size in (200, 800):
        herakit("new", folder := f"desk-{size}")
        db = json.loads(Path(folder, "records.json").read_text())
        db["orders"] |= {f"O-{n}": db["orders"]["O-1"] | {"id": f"O-{n}"} for n in range(10, size)}
        Path(folder, "records.json").write_text(json.dumps(db))
        assert herakit("certify", folder, "--json").json[0]["certificate"] == "exhausted"
    assert 0 < made.count(800) < 1.5 * made.count(200)


@pytest.mark.usefixtures("only_changes")
def test_an_interrupted_certify_keeps_what_it_has_found(monkeypatch):
    found = desk("Close O-1 if it is pending and its sum is under 900.", SMALL[:-1] + ", " + PENDING[1:])
    Path("desk/certificates.json").unlink()
    first, certify = found["pairs"][0]["id"], certify_command.certify

    def interrupted(pair, stored):
        if pair.id != first:
            raise KeyboardInterrupt
        return certify(pair, stored)

    monkeypatch.setattr(certify_command, "certify", interrupted)
    assert herakit("certify", "desk").code == 3
    assert list(json.loads(Path("desk/certificates.json").read_text())["certificates"]) == [first]
