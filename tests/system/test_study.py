"""The recorded study replays, and the figures that the docs give are its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def rows(text):
    """The cells of the study's table."""
    table = re.search(r"^\| Test .*\n.*\n((?:\|.*\n)+)", text.replace("`", ""), re.MULTILINE)[1]
    return [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]


@pytest.mark.slow
def test_it_replays_to_the_table_of_the_docs():
    script = [
        sys.executable,
        ROOT / "benchmarks" / "study" / "replay.py",
        "--log",
        "a.db",
        "--report",
        "a.md",
    ]
    ran = subprocess.run(script, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert len(rows(ran.stdout)) == 10 and "smollm3-3B" in Path("a.md").read_text()
    for page in ("README.md", "docs/evidence.md"):
        assert rows((ROOT / page).read_text()) == rows(ran.stdout)
