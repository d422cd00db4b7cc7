"""An environment whose tasks come from rows, with every kind of pair."""

import json
from pathlib import Path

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
