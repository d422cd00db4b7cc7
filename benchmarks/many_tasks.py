"""Time and peak memory of certifying and running many data-driven tasks over one shared snapshot.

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

ENVIRONMENT = '''
import json
from pathlib import Path

from herakit import Environment, Mutation, Refusal, Task, add, fetch, request_blocker, unpaired

HERE = Path(__file__).parent
LABEL = "constructed by rule"


def records():
    return {"passages": json.loads((HERE / "passages.json").read_text()), "withdrawn": {}}


env = Environment("many", records, max_turns=10)


@env.lookup
def read(db, passage_id: str):
    """One passage."""
    if passage_id in db["withdrawn"]:
        raise Refusal(f"There is no {passage_id!r} in passages.")
    return fetch(db, "passages", passage_id)


@env.tasks(HERE / "questions.jsonl")
def question(db, row):
    passage = row["passage"]

    def expect(start, end):
        return [] if passage in start["withdrawn"] else {"town": row["town"]}

    mutation = {
        "world": Mutation("gone", "missing-target", [add(f"/withdrawn/{passage}", True)]),
        "request": request_blocker("vague", "underspecified", "Which town does it name?", label=LABEL),
        "unpaired": unpaired(label=LABEL),
    }[row["kind"]]
    return Task(
        request=f"For {row['id']}: which town does the passage {passage} name?",
        answer={"town": str},
        reference=lambda s: {"town": s.call("read", passage_id=passage)["town"]},
        expect=expect,
        mutations=[mutation],
    )
'''


def write_environment(folder: Path, tasks: int) -> None:
    """A third each of pairs, request blockers and solvable tasks. The corpus grows with their number."""
    folder.mkdir(parents=True)
    size = max(1, tasks // TASKS_PER_PASSAGE)
    passages = {f"P-{n}": {"id": f"P-{n}", "town": f"Town {n}", "text": "word " * 40} for n in range(size)}
    (folder / "passages.json").write_text(json.dumps(passages))
    with (folder / "questions.jsonl").open("w") as file:
        for n in range(tasks):
            kind = ("world", "request", "unpaired")[n % 3]
            row = {"id": f"q{n}", "passage": f"P-{n % size}", "town": f"Town {n % size}", "kind": kind}
            print(json.dumps(row), file=file)
    (folder / "environment.py").write_text(ENVIRONMENT)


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
            write_environment(folder, size)
            steps = {
                "certify, first time": ("certify", folder, "--brief"),
                "load (run --dry-run)": ("run", folder, "--log", log, "--dry-run"),
                "run with sim": ("run", folder, "--log", log),
            }
            for step, arguments in steps.items():
                seconds, cpu, peak = measure(*arguments)
                print(
                    f"{size:>7,}  {step:<22}{seconds:>8.1f}{cpu:>8.1f}{1000 * cpu / size:>13.2f}{peak:>9.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
