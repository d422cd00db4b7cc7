"""The workload as a herakit environment. DESK_ARCHIVE_BYTES pads its snapshot."""

import os

from herakit import Environment, Task, missing_evidence

from .documents import CALLS, KEY, LIMIT, REQUEST, SYSTEM, TOOLS, document

ARCHIVE = {f"D-{n}": document(f"D-{n}") for n in range(int(os.environ.get("DESK_ARCHIVE_BYTES", 0)) // 980)}

env = Environment(
    "desk", {"accounts": {"A-1": {"id": "A-1", "limit": LIMIT}}, "archive": ARCHIVE}, instructions=SYSTEM
)


def add_tool(name, description):
    def read(db, key: str):
        return document(key, None) | {"account": db["accounts"]["A-1"]}

    read.__name__, read.__doc__ = name, f"{description}\n\nArgs:\n    key: {KEY}"
    env.lookup(read)


for tool in TOOLS.items():
    add_tool(*tool)


@env.task
def report_limit(db, rng):
    def reference(s):
        account = [s.call(name, key="latest") for name in list(TOOLS)[:CALLS]][-1]["account"]
        s.check("the limit is known", "limit" in account, (account, "limit"))
        return {"limit": account["limit"]}

    return Task(
        request=REQUEST,
        answer={"limit": int},
        reference=reference,
        expect=lambda start, end: {"limit": start["accounts"]["A-1"]["limit"]},
        mutations=[missing_evidence("limit-missing", "/accounts/A-1/limit")],
    )
