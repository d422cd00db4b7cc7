"""Time and peak memory of importing a SQuAD 2.0 file of many questions, and of running them.

python benchmarks/many_tasks.py [SIZE ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (2_800, 28_000)
TASKS_PER_PASSAGE = 5
TRADES = ("mill", "ferry", "bakery", "forge", "school")


def paragraph(number: int) -> dict[str, object]:
    """Five questions about one town. One in three has no answer, as in SQuAD 2.0's training set."""
    town, sentences, questions = name(number, "ton"), [], []
    for index, trade in enumerate(TRADES):
        task = number * TASKS_PER_PASSAGE + index
        keeper, impossible = name(task, "son").title(), task % 3 == 2
        sentences.append(f"The {trade} of {town} is kept by {keeper}, who opens it on most days.")
        question = f"Who {'built' if impossible else 'keeps'} the {trade} of {town}?"
        answers = [] if impossible else [{"text": keeper}]
        questions.append({"question": question, "answers": answers, "is_impossible": impossible})
    return {"context": " ".join(sentences), "qas": questions}


def name(number: int, ending: str) -> str:
    syllables = ("ba", "do", "fi", "gu", "ka", "lo", "mi", "nu", "ra", "vo")
    return "".join(syllables[int(digit)] for digit in f"{number:03}") + ending


def write_squad(path: Path, tasks: int) -> None:
    """It writes piece by piece, because a child's peak memory starts from this process's."""
    with path.open("w") as file:
        file.write('{"version": "v2.0", "data": [{"title": "Towns", "paragraphs": [')
        for number in range(max(1, tasks // TASKS_PER_PASSAGE)):
            file.write(("," if number else "") + json.dumps(paragraph(number)))
        file.write("]}]}")


def measure(*arguments: object) -> tuple[float, float, float]:
    """A command's seconds on the clock and on the processor, and its peak memory in MB."""
    start = time.monotonic()
    command = [sys.executable, "-m", "herakit", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"herakit {arguments[0]} failed")
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, megabytes


def main(sizes: list[int]) -> None:
    print(f"{'tasks':>7}  {'step':<22}{'seconds':>8}{'CPU s':>8}{'CPU ms/task':>13}{'peak MB':>9}")
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder, log = Path(scratch) / "many", Path(scratch) / "many.db"
            squad = Path(scratch) / "many.json"
            write_squad(squad, size)
            steps = {
                "import and certify": ("import", "qa", squad, "--out", folder),
                "run with sim": ("run", folder, "--log", log),
            }
            for step, arguments in steps.items():
                seconds, cpu, peak = measure(*arguments)
                print(
                    f"{size:>7,}  {step:<22}{seconds:>8.1f}{cpu:>8.1f}{1000 * cpu / size:>13.2f}{peak:>9.0f}",
                    flush=True,
                )
            kept = len((folder / "questions.jsonl").read_bytes().splitlines())
            print(f"{size:>7,}  {kept:,} were kept", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
