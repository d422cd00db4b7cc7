"""What users stored with a release opens whole in every later one.

`stored-1.tar.xz` was written by the release that introduced version 1 of each format, and is never made again. It
holds a log with runs, a fork, an evolution and a session; an environment from `new` and `mutate`; one of each
import; two harnesses; a pool; `herakit.toml`; and `answers.json`, which is what that release said about them.
A new version of a format gets an archive of its own.
"""

import json
import tarfile
from pathlib import Path

import pytest

from support.cli import herakit


@pytest.fixture(autouse=True)
def answers(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "stored-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("answers.json").read_text())


def cut_to(old, new):
    """`new` without the keys that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def test_every_command_still_says_what_it_said(answers):
    for line, said in answers.items():
        assert cut_to(said, herakit(*line.split(), "--json").json) == said, line


def test_the_runs_replay_and_are_reported(answers):
    runs = [run["run"] for run in answers["runs"]]
    for run in runs:
        replayed = herakit("replay", run, "--environment", "desk", "--json").json
        assert replayed["identical"] == answers[f"runs {run}"]["scored"] > 0
    assert herakit("report", *runs, "--out", "report.csv").code == 0


@pytest.mark.parametrize("harness", ["harness", "evolved/harness"])
def test_the_folders_still_run(harness):
    suites = "evolved/pool,questions,store,recorded"
    assert herakit("run", suites, "--harness", harness, "--log", "new.db", "--json").json["complete"]


def test_the_named_model_is_still_known():
    assert herakit("run", "desk", "--model", "local", "--dry-run").code == 0
