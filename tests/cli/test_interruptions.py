"""A real process is stopped in the middle of a run against a server, and the same command resumes it."""

import resource
import signal
import threading
import time
from dataclasses import replace

import pytest

from support.cli import finish, herakit, start
from support.damage import query
from support.model_server import ModelServer, by_turn
from support.shop import HASTY, REFUND, served_by

pytestmark = pytest.mark.usefixtures("shop")
EPISODES, CONCURRENCY = 60, 8
CALLS = EPISODES * len(HASTY)


def command(server, concurrency=CONCURRENCY):
    return (
        "run",
        REFUND,
        "--trials",
        EPISODES // 3,
        "--concurrency",
        concurrency,
        *served_by(server),
        "--json",
    )


def hear_ctrl_c():
    """A process started in the background inherits a deaf ear."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def logged_replies():
    return query("herakit.db", "SELECT count(call_key) FROM events")[0][0]


def hashes(log="herakit.db"):
    return {row["id"]: row["hash"] for row in herakit("episodes", "--json", "--log", log).json}


def assert_resumes(server, lost_at_most):
    before, logged = len(server.requests), logged_replies()
    assert 0 < logged < CALLS
    assert before - logged <= lost_at_most
    assert herakit("check").code == 0
    resumed = herakit(*command(server))
    assert (resumed.code, resumed.json["planned"], resumed.json["scored"]) == (0, EPISODES, EPISODES)
    assert len(server.requests) - before == resumed.json["model_calls"] == CALLS - logged
    assert len(set(hashes().values())) == EPISODES


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_costs_only_the_calls_in_flight(stop):
    answer, all_waiting = by_turn(*HASTY), threading.Event()

    def script(body):
        # After 100 answers the server stalls, until every worker is waiting for it.
        received = len(server.requests)
        if received == 100 + CONCURRENCY:
            all_waiting.set()
        return replace(answer(body), delay=600 if 100 < received <= 100 + CONCURRENCY else 0)

    with ModelServer(script) as server:
        process = start(*command(server), preexec_fn=hear_ctrl_c)
        try:
            assert all_waiting.wait(30)
            during = herakit("runs", "latest", "--json").json
        finally:
            process.send_signal(stop)
        stopped = finish(process)
        assert 0 < during["scored"] < EPISODES
        assert logged_replies() == 100
        if stop == signal.SIGINT:
            assert stopped.code == 3
            assert stopped.err.strip().startswith("Stopped. All that finished is in the log")
        assert_resumes(server, CONCURRENCY)


def test_a_run_killed_at_full_speed_ends_like_an_undisturbed_one():
    answer = by_turn(*HASTY)

    def script(body):
        if len(server.requests) == 101:
            process.kill()
        return answer(body)

    with ModelServer(script) as server:
        process = start(*command(server))
        assert finish(process).code == -signal.SIGKILL
        assert_resumes(server, CONCURRENCY)
        herakit(*command(server, 1), "--log", "1.db")
        herakit(*command(server, 64), "--log", "64.db")
    assert hashes() == hashes("1.db") == hashes("64.db")


def test_ctrl_c_again_and_again_is_as_orderly_as_once():
    answer, busy = by_turn(*HASTY), threading.Event()

    def script(body):
        if len(server.requests) == 20:
            busy.set()
        return replace(answer(body), delay=600 if len(server.requests) > 200 else 0)

    with ModelServer(script) as server:
        process = start(*command(server), preexec_fn=hear_ctrl_c)
        busy.wait(30)
        for _ in range(20):
            process.send_signal(signal.SIGINT)
            time.sleep(0.001)
        stopped = finish(process)
    assert [line[:8] for line in stopped.err.strip().splitlines()] == ["Stopped."]
    assert herakit("check").code == 0


def test_a_full_disk_stops_the_paying_with_one_message():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    with ModelServer(by_turn(*HASTY)) as server:
        stopped = finish(start(*command(server), preexec_fn=small_disk))
        assert (stopped.code, stopped.out, len(stopped.err.splitlines())) == (2, "", 1)
        assert "free disk space" in stopped.err
        assert_resumes(server, CONCURRENCY)
