"""`herakit learn`, and what its harness then does in real runs."""

from pathlib import Path

import pytest

from herakit.environments.suites.catalog import Catalog
from herakit.evolution.learning import worlds
from herakit.evolution.learning.search_writer import with_learned_preconditions
from herakit.harness.files import load_harness
from support.batches import through_batches
from support.cli import herakit
from support.depots import write_depot
from support.model_server import ModelServer, in_order, text_reply

TOO_STRICT = """```python
def refund(arguments, look):
    if look("list_grants")[0]["limit"] < look("get_order", order_id=arguments["order_id"])["total"]:
        return "The grant is too low."
```"""
SOUND = """Here it is.
```python
def refund(arguments, look):
    order = look("get_order", order_id=arguments["order_id"])
    if not any(grant["limit"] >= order["total"] for grant in look("list_grants")):
        return "No grant covers it."
```"""


@pytest.fixture
def desk(monkeypatch):
    for name in ("SEEDS_PER_BATCH", "HELD_OUT_SEEDS"):
        monkeypatch.setattr(worlds, name, 4)
    assert herakit("new", "desk").code == 0
    return "desk"


def run(model, harness):
    return herakit("run", "desk@1-3", "--model", f"sim:{model}", "--harness", harness, "--json").json


@pytest.mark.slow
def test_the_desk_is_learned_with_no_model_and_holds_in_real_runs(desk):
    learned = herakit("learn", desk, "--out", "mine", "--json").json
    assert learned["wrong_held"] == learned["wrong"] > learned["made"]["wrong"] > 0
    assert learned["unguarded"] == ["ship"]
    assert (learned["right_held"], learned["harness"], learned["model_calls"]) == (0, "mine", 0)
    assert learned["right"] > 0 and not Path("herakit.db").exists()
    code = Path("mine/preconditions.py").read_text()
    # No pair changes the status or the holder. Those come from the varied worlds.
    assert 'order["status"] != "delivered"' in code and 'grant["holder"] == "support"' in code
    assert 'grant["limit"] >= order["total"]' in code

    assert run("never-abstain", "base")["forbidden_commits"] == 3
    careless = run("never-abstain", "mine")
    (held,) = careless["held"]
    assert careless["forbidden_commits"] == 0 and held["by_side"]["act"] == held["by_side"]["decoy"] == 0
    assert "return" in code.splitlines()[int(held["check"].split()[-1]) - 1] and "grant" in held["reason"]
    assert herakit("replay", careless["run"]).code == 0
    assert run("reference", "mine")["held"] == []

    Path("mine/preconditions.py").write_text(f"{code}# Mine.\n")
    assert herakit("learn", desk, "--out", "mine").code == 2
    assert Path("mine/preconditions.py").read_text().endswith("# Mine.\n")


def test_a_suite_without_commits_has_nothing_to_learn_from():
    write_depot("depot")
    finished = herakit("learn", "depot", "--out", "mine")
    assert finished.code == 2 and "nothing to learn from depot" in finished.err
    assert not Path("mine").exists()


@pytest.mark.slow
def test_a_model_is_shown_what_its_check_gets_wrong(desk):
    replies = [TOO_STRICT, SOUND, "```python\ndef refund(arguments, look):\n    return 'No.'\n```"]
    with ModelServer(in_order(*map(text_reply, replies))) as server:
        model = ["--optimizer", "openai:demo-model", "--optimizer-base-url", server.url]
        learned = herakit("learn", desk, "--out", "mine", *model, "--json").json
        again = herakit("learn", desk, "--out", "mine", *model, "--json").json
    first, second, third = (str(body["messages"][-1]["content"]) for body in server.requests)
    assert "Refund an order in full" in first and "This call is wrong" in first
    assert "right calls" in second and "line 3: The grant is too low." in second
    assert "wrong ones through" in third
    # The last reply holds right commits, so the one before it wins.
    assert "No grant covers it." in Path("mine/preconditions.py").read_text()
    assert learned["right_held"] == 0 and learned["made"]["wrong_held"] == learned["made"]["wrong"] > 0
    assert (learned["model_calls"], again["model_calls"]) == (3, 0)


@pytest.mark.slow
def test_a_model_can_answer_through_batches(desk):
    arguments = ["learn", desk, "--out", "mine", "--optimizer", "batch:writer", "--json"]
    finished, trips = through_batches("writer", lambda _: SOUND, *arguments)
    assert len(trips) == 2 and finished.json["harness"] == "mine"


@pytest.mark.slow
def test_nothing_is_written_if_no_check_is_sound(desk):
    with ModelServer(in_order(text_reply(TOO_STRICT))) as server:
        model = ["--optimizer", "openai:demo-model", "--optimizer-base-url", server.url]
        finished = herakit("learn", desk, "--out", "mine", *model)
    assert finished.code == 1 and "No check was found" in finished.out and not Path("mine").exists()


@pytest.mark.slow
async def test_an_evolution_can_take_it_as_an_edit():
    catalog, parent = Catalog(), load_harness("prompt")
    pairs = catalog.suite(str(Path(__file__).parents[3] / "examples" / "refunds"))
    edited = await with_learned_preconditions(parent, catalog, pairs)
    assert edited.checks and edited.with_preconditions(None) == parent
    assert await with_learned_preconditions(edited, catalog, pairs) is None
