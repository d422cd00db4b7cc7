"""A run that is asked for again."""

import pytest

from support.cli import herakit
from support.model_server import ModelServer, by_turn
from support.shop import HASTY, REFUND, served_by

pytestmark = pytest.mark.usefixtures("shop")


def test_latest_is_the_run_that_was_last_asked_for():
    for model in ("sim:silent", "sim:reference", "sim:silent", "sim:silent"):
        herakit("run", REFUND, "--model", model)
    assert herakit("runs", "latest", "--json").json["model"] == "sim:silent"
    assert [run["model"] for run in herakit("runs", "--json").json] == ["sim:silent", "sim:reference"]
    run = herakit("runs", "latest", "--json").json["run"]
    assert [event["type"] for event in herakit("events", run, "--json").json] == ["planned", "repeated"]
    assert herakit("events", run).code == herakit("check").code == 0


@pytest.mark.parametrize("first", [[], ["--price", "0.002,0.008"]])
def test_a_corrected_price_holds_for_scores_and_for_the_budget_of_a_fork(first):
    with ModelServer(by_turn(*HASTY)) as server:
        run = ("run", REFUND, "--sides", "act", *served_by(server))
        herakit(*run, *first, "--max-calls", 1)
        assert "This command spent $0.0012." in herakit(*run, "--price", "2,8").err
        herakit(*run)
        assert herakit("runs", "latest", "--json").json["cost"] == pytest.approx(0.0016)
        fork = ("fork", "latest", "--at", 1, "--samples", 5, "--concurrency", 1, "--base-url", server.url)
        assert herakit(*fork, "--max-cost", 0.001).code == 3
    assert len(server.requests) == 4 + 3


def test_latest_in_a_log_without_one_says_so():
    herakit("run", REFUND)
    assert "holds no session" in herakit("runs", "latest", "--sessions").err
