"""A capable model's answers, given again through `batch:`, still make `examples/allotments`.

Each stored answer has cues: bits of text that only its request holds. So a prompt can be reworded without asking the
model again, as long as those bits stay.
"""

import ast
import json
from pathlib import Path

from support.cli import herakit
from support.sandbox import settings_for

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples/allotments"
COMMAND = [
    "generate",
    "an allotment society's plot lettings",
    "--out",
    "made",
    "--tasks",
    2,
    "--proposers",
    3,
]


def answer_waiting_requests(number):
    stored = json.loads((HERE / "allotments_answers.json").read_text())
    folder, lines = Path("herakit.db.batch/answerer"), []
    for request in map(json.loads, (folder / "requests.jsonl").read_text().splitlines()):
        (prompt,) = (message["content"] for message in request["body"]["messages"] if message["content"])
        (answer,) = (entry["answer"] for entry in stored if all(cue in prompt for cue in entry["cues"]))
        body = {"choices": [{"message": {"content": answer}}]}
        lines.append(json.dumps({"custom_id": request["custom_id"], "response": {"body": body}}))
    (folder / f"answers-{number}.jsonl").write_text("\n".join(lines))


def code_of(folder):
    """The example has been through a formatter, so programs are compared and not their text."""
    return {
        str(path.relative_to(folder)): [
            ast.dump(node)
            for node in ast.parse(path.read_text()).body
            if not isinstance(node, ast.ImportFrom)
        ]
        for path in folder.rglob("*.py")
    }


def test_the_answers_make_the_example_with_no_edit(monkeypatch):
    settings_for("bubblewrap")
    monkeypatch.setenv("HERAKIT_SANDBOX", "bubblewrap")
    round_trips = 0
    while (result := herakit(*COMMAND, "--model", "batch:answerer", "--json")).code == 3 and round_trips < 10:
        round_trips += 1
        answer_waiting_requests(round_trips)
    assert (result.code, round_trips, len(result.json["pairs"])) == (0, 7, 6)
    assert code_of(Path("made")) == code_of(EXAMPLE)
    assert Path("made/records.json").read_text() == (EXAMPLE / "records.json").read_text()
    scores = herakit("run", EXAMPLE, "--model", "sim:reference", "--json").json
    assert (scores["scored"], scores["triple"]) == (18, 100)
