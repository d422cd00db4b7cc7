"""`herakit run` or `herakit replay`, through the command line's own entry point."""

import io
import json
from contextlib import redirect_stdout, suppress
from typing import Any

from herakit.cli import main
from speed.clients.timing import Job, measure
from speed.script import MODEL


def command(*arguments: object) -> Any:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as output, suppress(SystemExit):
        main([*map(str, arguments), "--json"])
    output.seek(0)
    return json.load(output)


def play(job: Job) -> int:
    log = job.folder / "herakit.db"
    if job.variant == "replay":
        return int(command("replay", "--log", log)["identical"])
    model = ("--model", f"openai:{MODEL}", "--base-url", job.url)
    size = ("--sides", "act", "--trials", job.episodes, "--concurrency", job.concurrency)
    result = command("run", job.folder.parent / "desk", *model, *size, "--log", log)
    return int(result["scored"]) if result["act"] == 100 else 0


if __name__ == "__main__":
    measure(play)
