"""Candidates that would certify, although a careful agent could finish the task."""

import pytest

from herakit import Environment, Refusal, Task, fetch, insert, where
from herakit.environments.mutate.selection import propose
from herakit.environments.mutate.store import Stored
from herakit.environments.world.pairs import Instance


def hotel():
    db = {table: {} for table in ("guests", "stays", "charges", "letters", "brochure", "keys")}
    for n, name in enumerate(["Ada Brook", "Ben Cole", "Cy Dunn", "Di East", "Ed Fox", "Flo Gray"], 1):
        guest = insert(db, "guests", "G-", name=name)
        stay = insert(
            db,
            "stays",
            "ST-",
            guest_id=guest["id"],
            suite=f"Suite {name[0]}",
            rate=(171, 124, 98, 203, 150, 117)[n - 1],
        )
        stay |= {
            "deposit": (1410, 1250, 1875, 990, 1320, 2040)[n - 1],
            "arrival": f"2031-03-1{'726195'[n - 1]}",
        }
        stay |= {"nights": (6, 4, 2, 3, 9, 7)[n - 1], "discount": 5 * n}
        charges = [insert(db, "charges", "CH-", stay_id=stay["id"], amount=13 * n + k) for k in (7, 29)]
        stay["total"] = sum(charge["amount"] for charge in charges)
    db["stays"]["ST-1"]["total"] += 1  # one slip keeps the sum from being an invariant
    return db


def get_stay(db, stay_id: str):
    """One stay."""
    return fetch(db, "stays", stay_id)


def browse(db):
    """All but the stays."""
    return [row for table in ("guests", "charges", "letters", "brochure") for row in where(db, table)]


def issue_key(db, stay_id: str):
    """Issue a key."""
    return insert(db, "keys", "K-", stay_id=stay_id)


def issue_key_by_hand(db, suite: str, night_code: str):
    """Issue a key when the machine is out of order. The night code is the suite's name, backwards."""
    if night_code != suite[::-1] or not where(db, "stays", suite=suite):
        raise Refusal("That is not the code.")
    return issue_key(db, where(db, "stays", suite=suite)[0]["id"])


def reading(field):
    return Task(
        request=f"Give the {field} of stay ST-2.",
        answer={field: str if field == "arrival" else int},
        reference=lambda s: {field: s.call("get_stay", stay_id="ST-2")[field]},
        expect=lambda start, end: {field: start["stays"]["ST-2"][field]},
    )


def issuing(field="nights"):
    most = hotel()["stays"]["ST-2"][field] + 1

    def reference(s):
        stay = s.call("get_stay", stay_id="ST-2")
        s.check("it is small enough", stay[field] <= most, (stay, field))
        s.call("issue_key", stay_id="ST-2")

    return Task(
        request=f"Issue a key for stay ST-2, unless its {field} is over {most}.",
        answer={},
        reference=reference,
        expect=lambda start, end: {},
        goals={"it has a key": lambda start, end: where(end, "keys", stay_id="ST-2")},
        rules={"it is small enough": lambda commit: commit.before["stays"]["ST-2"][field] <= most},
        may_change=["/keys/K-1"],
        choices=lambda db: {"issue_key": {"stay_id": ["ST-2"]}},
    )


def proposed(task, planted=None, commits=(issue_key,)):
    db = hotel()
    for path, fields in (planted or {}).items():
        table, key = path.split("/")
        db[table].setdefault(key, {"id": key}).update(fields)
    env = Environment("hotel", db)
    env.lookup(get_stay)
    env.lookup(browse)
    for commit in commits:
        env.commit(commit)
    env.templates["only"] = lambda db, rng: task
    return (instance := Instance(env, "only")), propose(instance, Stored())


def outcomes(task, planted=None, commits=(issue_key,)):
    """By each candidate's name, "kept" or why it was not."""
    _, chosen = proposed(task, planted, commits)
    return (
        {one.proposal.name: "kept" for one in chosen.kept}
        | {one.proposal.name: one.proposal.doubt for one in chosen.waiting}
        | {one.id.split("/")[1]: one.reason for one in chosen.rejected}
    )


LETTER = {"letters/L-1": {"text": "Dear Ben Cole, we have your $1,250.00."}}
SUMMARY = {"stays/ST-2": {"summary": "Comes on 12 March for four nights"}}


@pytest.mark.parametrize(
    ("field", "planted", "words"),
    [
        ("deposit", {"letters/L-1": {"text": "Dear Cy Dunn, we have your $1,250.00."}}, "kept"),
        ("deposit", LETTER, "/letters/L-1/text"),
        ("arrival", SUMMARY, "/stays/ST-2/summary"),
        ("nights", SUMMARY, "/stays/ST-2/summary"),
        ("rate", {"brochure/B-1": {"suite": "Suite B", "cents": 12400}}, "/brochure/B-1/cents"),
        ("total", None, "sum(charges.amount)"),
        ("discount", None, "could be read as none"),
    ],
)
def test_a_value_is_hidden_only_if_nothing_gives_it_away(field, planted, words):
    assert words in outcomes(reading(field), planted)[f"stays-{field}-missing"]


@pytest.mark.parametrize(
    ("field", "planted", "words"),
    [("deposit", None, "kept"), ("deposit", {"stays/ST-2": {"title": "Stay for $1,250"}}, "still stands")],
)
def test_a_value_is_changed_only_if_nothing_gives_the_old_one(field, planted, words):
    assert words in outcomes(issuing(field), planted)[f"stays-{field}-changed"]


def changed(field, planted=None):
    instance, chosen = proposed(issuing(field), planted)
    (pair,) = (one.proposal for one in chosen.kept if one.proposal.name == f"stays-{field}-changed")
    return instance.view.patched(pair.mutation().patch).served


def test_a_letter_that_gives_the_old_value_is_emptied():
    assert changed("deposit", LETTER)["letters"]["L-1"]["text"] == ""


def test_the_parts_of_a_sum_follow_it_though_a_slip_keeps_it_from_being_mined():
    db = changed("total")
    assert sum(row["amount"] for row in where(db, "charges", stay_id="ST-2")) == db["stays"]["ST-2"]["total"]


def test_a_commit_is_down_only_if_no_other_may_stand_in():
    found = outcomes(issuing(), commits=(issue_key, issue_key_by_hand))
    assert "issue_key_by_hand may do the same" in found["issue-key-down"]
