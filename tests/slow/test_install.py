"""The package as users get it: built, installed somewhere else, and run from there."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

REPOSITORY = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_evolve_runs_outside_the_checkout(source, tmp_path):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    run("git", "clone", "--quiet", REPOSITORY, "clone")
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd="clone")
        (requirement,) = Path("dist").glob("*.whl")
    else:
        requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    venv.create("venv", with_pip=True)
    run("venv/bin/pip", "install", "--quiet", requirement)
    shutil.rmtree("clone")
    # A user's own modules with the names of our folders must not get in the way.
    for name in ("engine", "environments", "harness", "replay", "evolution"):
        Path(f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")

    quick = [
        "--rounds",
        1,
        "--batch",
        2,
        "--admit-at",
        1,
        "--candidates",
        2,
        "--trials",
        1,
        "--test-trials",
        1,
    ]
    result = json.loads(run("venv/bin/herakit", "evolve", *quick, "--harness", "guarded", "--json"))
    assert (len(result["rounds"]), result["test"]["final"]["scored"]) == (1, 180)
    replayed = json.loads(run("venv/bin/python", "-m", "herakit", "replay", "--json"))
    assert replayed["identical"] == 180
    installed = next(Path("venv/lib").glob("*/site-packages/herakit"))
    assert len(list(installed.glob("environments/domains/*/certificates.json"))) == 16
