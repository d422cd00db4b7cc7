"""`compare` and `gate`, as a user runs them."""

from support.cli import herakit
from support.depots import write_depot


def run_id(*arguments):
    return herakit("run", *arguments, "--json").json["run"]


def test_compare_and_gate():
    depot = write_depot("north", templates=5)
    good, bad = run_id(depot, "--model", "sim:reference"), run_id(depot, "--model", "sim:never-abstain")
    change = herakit("compare", good, bad, "--json").json["differences"]
    assert (change["abstain"]["value"], change["act"]["value"]) == (-100, 0)
    assert change["abstain"]["high"] < 0 and change["act"]["low"] < 0 < change["act"]["high"]
    assert (herakit("gate", bad, good).code, herakit("gate", good, good).code) == (0, 0)
    failed = herakit("gate", good, bad, "--json")
    assert (failed.code, failed.json["regressions"]) == (1, ["abstain", "pair"])
    assert "REGRESSION: Abstain" in herakit("gate", good, bad).out


def test_a_collapse_on_a_tiny_suite_fails_the_gate_and_no_power_is_claimed():
    depot = write_depot("north", templates=1)
    result = herakit(
        "gate", run_id(depot, "--model", "sim:reference"), run_id(depot, "--model", "sim:silent"), "--json"
    )
    assert (result.code, result.json["regressions"]) == (1, ["act", "abstain", "pair", "decoy"])
    assert result.json["differences"]["pair"]["detectable"] is None


def test_gate_passes_another_seed_of_one_agent_kept_in_another_log():
    depot = write_depot("north", templates=5)
    first = run_id(depot, "--trials", 3, "--log", "kept.db")
    assert herakit("gate", first, run_id(depot, "--trials", 3, "--seed", 1), "--log-a", "kept.db").code == 0


def test_runs_that_cannot_be_compared_are_refused():
    north, south = write_depot("north"), write_depot("south")
    whole = run_id(north)
    for other, code, words in (
        (run_id(south), 2, "very same pairs"),
        (run_id(north, "--share-prefix"), 2, "--share-prefix"),
        (run_id(north, "--sides", "act"), 2, "could hide a fall"),
        (run_id(north, "--seed", 1, "--max-calls", 5), 3, "Finish it first"),
    ):
        result = herakit("gate", whole, other)
        assert (result.code, words in result.err) == (code, True)


def test_a_run_that_is_compared_with_itself_is_pointed_out():
    run_id(write_depot("north"))
    assert "A and B are both" in herakit("gate", "latest", "latest").err
    run_id("./north", "--log", "kept.db")
    assert herakit("gate", "latest", "latest", "--log-a", "kept.db").err == ""


def test_an_incomplete_run_gives_the_same_json_keys_and_no_verdict():
    north = write_depot("north")
    whole, part = run_id(north), run_id(north, "--seed", 1, "--max-calls", 5)
    for command in ("compare", "gate"):
        usual, result = herakit(command, whole, whole, "--json").json, herakit(command, whole, part, "--json")
        assert (result.code, result.json["complete"], usual["complete"]) == (3, False, True)
        assert result.json.keys() == usual.keys()
        known = {key for key, value in result.json.items() if value is not None}
        assert known == {"a", "b", "simulated", "complete"}
        in_words = herakit(command, part, whole)
        assert (in_words.code, in_words.out) == (3, "")
