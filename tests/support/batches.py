"""Running a command whose model is `batch:NAME` to its end."""

import json
from pathlib import Path

from support.cli import herakit


def through_batches(model, answer, *arguments):
    """The last result, and the bodies that waited in each round trip. `answer` gives a body's reply as text."""
    folder, trips = Path("herakit.db.batch") / model, []
    while (result := herakit(*arguments)).code == 3:
        assert len(trips) < 12, result
        asked = [json.loads(line) for line in (folder / "requests.jsonl").read_text().splitlines()]
        trips.append([one["body"] for one in asked])
        with (folder / f"answers-{len(trips)}.jsonl").open("w") as answers:
            for one in asked:
                body = {"choices": [{"message": {"content": answer(one["body"])}}]}
                print(json.dumps({"custom_id": one["custom_id"], "response": {"body": body}}), file=answers)
    assert result.code == 0, result
    return result, trips
