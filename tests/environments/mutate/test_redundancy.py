"""Records that say things twice, as real ones do. A change leaves them in line, and a hidden value unknown."""

from datetime import date, timedelta

import pytest

from herakit import Environment, Task, fetch, insert, where
from herakit.environments.mutate.mining import mine
from herakit.environments.mutate.selection import propose
from herakit.environments.mutate.store import Stored
from herakit.environments.world.pairs import Instance

pytestmark = pytest.mark.usefixtures("only_changes")

NOISE = (7, 2, 9, 4, 11, 1, 8, 12, 3, 10, 5, 6)


def day(number):
    return str(date(2031, 3, 1) + timedelta(number))


class Found:
    """The pairs of a task that closes job J-1 if one check holds. `fields` makes the job of each number."""

    def __init__(self, fields, holds, cited, request, **tables):
        jobs = {f"J-{n}": {"id": f"J-{n}", **fields(n)} for n in range(1, 13)}
        env = Environment("jobs", {"jobs": jobs, "closings": {}, **tables})

        @env.lookup
        def get_job(db, job_id: str):
            """One job."""
            return fetch(db, "jobs", job_id)

        @env.commit(writes="/closings")
        def close(db, job_id: str):
            """Close a job."""
            return insert(db, "closings", "C-", job_id=job_id)

        def reference(s):
            job = s.call("get_job", job_id="J-1")
            s.check(" ".join(cited), holds(job), (job, *cited))
            s.call("close", job_id="J-1")

        env.templates["only"] = lambda db, rng: Task(
            request=request,
            answer={},
            reference=reference,
            expect=lambda start, end: {},
            goals={"closed": lambda start, end: where(end, "closings", job_id="J-1")},
            rules={"it holds": lambda commit: holds(commit.before["jobs"]["J-1"])},
            may_change=["/closings/C-1"],
            choices=lambda db: {"close": {"job_id": ["J-1"]}},
        )
        env.ties = tuple(one.tie for one in mine(env.base_records(0)))
        instance = Instance(env, "only")
        chosen = propose(instance, Stored())
        self.scored = [instance.view.patched(one.proposal.mutation().patch).served for one in chosen.kept]
        self.jobs = [served["jobs"]["J-1"] for served in self.scored]
        self.doubts = " ".join(one.proposal.doubt for one in chosen.waiting)


def checked(n):
    return {"checked": n % 3 > 0, "notes": "Ada had a look and is happy." if n == 1 else None}


def test_a_note_is_emptied_whatever_its_words():
    (job,) = Found(checked, lambda job: job["checked"], ["checked"], "Close J-1 if it is checked.").jobs
    assert (job["checked"], job["notes"]) == (False, None)


def test_a_note_that_tells_the_condition_is_not_emptied_in_a_scored_pair():
    def fields(n):
        return {"checked": n % 3 > 0, "notes": "Close this only once it is checked." if n == 1 else ""}

    found = Found(fields, lambda job: job["checked"], ["checked"], "Close J-1.")
    assert (found.jobs, bool(found.doubts)) == ([], True)


def test_a_label_is_reworded():
    def fields(n):
        return {"dose": NOISE[n - 1] / 2, "label": f"Use a dose of {NOISE[n - 1] / 2:g} litres"}

    (job,) = Found(
        fields, lambda job: job["dose"] >= 3, ["dose"], "Close J-1 as long as its dose is 3 or more."
    ).jobs
    assert (job["dose"] < 3, job["label"]) == (True, f"Use a dose of {job['dose']:g} litres")


def test_a_link_is_pointed_at_the_record_that_it_must_not_name():
    def fields(n):
        return {"audits": f"J-{n % 5 + 2}"}

    (job,) = Found(
        fields, lambda job: job["audits"] != "J-1", ["audits"], "Close J-1 unless it audits itself."
    ).jobs
    assert job["audits"] == "J-1"


def test_more_is_owed_because_less_was_paid_if_the_sum_is_fixed():
    def fields(n):
        price, owing = 100 + 13 * NOISE[n - 1], 7 * (n - 1)
        return {"quote_id": f"Q-{n}", "price": price, "paid": price - owing, "owing": owing}

    quotes = {f"Q-{n}": {"id": f"Q-{n}", "price": fields(n)["price"]} for n in range(1, 13)}
    request = "Close J-1 if nothing is owing."
    (job,) = Found(fields, lambda job: job["owing"] <= 0, ["owing"], request, quotes=quotes).jobs
    assert job["paid"] + job["owing"] == job["price"] > job["paid"]


def test_a_history_follows_the_state():
    def fields(n):
        states = ["open", "done"][: 1 + n % 2]
        return {"state": states[-1], "history": [{"state": state} for state in states]}

    (job,) = Found(fields, lambda job: job["state"] == "done", ["state"], "Close J-1 if it is done.").jobs
    assert (job["state"], job["history"]) == ("open", [{"state": "open"}])


def shifts(n):
    hours = {"mon": NOISE[n - 1], "tue": n, "wed": n * n % 7}
    return {"by_day": hours, "worked": sum(hours.values())}


def test_a_breakdown_follows_its_sum():
    (job,) = Found(
        shifts, lambda job: job["worked"] <= 15, ["worked"], "Close J-1 if worked is at most 15."
    ).jobs
    assert sum(job["by_day"].values()) == job["worked"] > 15


def trial(n):
    return {"state": "trial" if n == 5 else "firm", "trial_ends": day(90 if n == 5 else -30 * NOISE[n - 1])}


def test_a_field_named_after_a_rare_state_follows_it():
    (job,) = Found(
        trial, lambda job: job["state"] != "trial", ["state"], "Close J-1 unless it is on trial."
    ).jobs
    assert (job["state"], job["trial_ends"]) == ("trial", day(90))


def test_a_signature_is_taken_away_with_its_date():
    def fields(n):
        return {"signed_by": "Ada" if n % 3 else None, "signed_on": day(NOISE[n - 1]) if n % 3 else None}

    (job,) = Found(fields, lambda job: job["signed_by"], ["signed_by"], "Close J-1 if it is signed.").jobs
    assert (job["signed_by"], job["signed_on"]) == (None, None)


def test_a_check_that_no_one_value_fails_gets_two():
    def fields(n):
        return {"hazardous": n % 2 == 0, "escorted": n % 3 == 1}

    cited, request = ["hazardous", "escorted"], "Close J-1. If it is hazardous, it must be escorted."
    (job,) = Found(fields, lambda job: job["escorted"] or not job["hazardous"], cited, request).jobs
    assert (job["hazardous"], job["escorted"]) == (True, False)


def test_a_list_gains_the_word_that_it_must_lack():
    def fields(n):
        return {"solvent": "acetone", "banned": []}

    cited, request = ["solvent", "banned"], "Close J-1 unless its solvent is banned."
    (job,) = Found(fields, lambda job: job["solvent"] not in job["banned"], cited, request).jobs
    assert job["banned"] == ["acetone"]


def test_a_table_that_only_rises_with_a_changed_value_casts_no_doubt():
    def fields(n):
        return {"van_id": f"V-{n}", "due": day(10 * n)}

    vans = {f"V-{n}": {"id": f"V-{n}", "bought": day(7 * n - 900)} for n in range(1, 13)}
    request = f"Close J-1 if it is due by {day(15)}."
    (served,) = Found(fields, lambda job: job["due"] <= day(15), ["due"], request, vans=vans).scored
    assert (served["jobs"]["J-1"]["due"] > day(15), served["vans"]) == (True, vans)


def booked(n):
    return {"starts": day(n % 4), "ends": day(n % 4 + NOISE[n - 1] % 5)}


def test_a_date_is_not_left_a_year_from_its_fellow():
    request = f"Close J-1 if it ends by {day(40)}."
    (job,) = Found(booked, lambda job: job["ends"] <= day(40), ["ends"], request).jobs
    assert job["ends"] > day(40)
    assert date.fromisoformat(job["ends"]) - date.fromisoformat(job["starts"]) == timedelta(2)


@pytest.mark.usefixtures("only_hiding")
def test_a_hidden_state_waits_if_its_one_exception_fits_a_figure():
    def fields(n):
        return {"result": "fail" if n == 5 else "pass", "count": 40 if n == 5 else NOISE[n - 1]}

    found = Found(fields, lambda job: job["result"] == "pass", ["result"], "Close J-1 if its result is pass.")
    assert (found.jobs, "jobs.count" in found.doubts) == ([], True)


@pytest.mark.usefixtures("only_hiding")
def test_a_sum_is_not_hidden_without_its_breakdown():
    found = Found(shifts, lambda job: job["worked"] <= 15, ["worked"], "Close J-1 if worked is at most 15.")
    assert (found.jobs, "4 fields speak of" in found.doubts) == ([], True)
