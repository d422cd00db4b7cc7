"""`--workers` against one process: python benchmarks/workers.py [--workers N ...] [--scale X] [--json]

For each workload it gives the speed-up, and the coordinator's CPU for an episode as a share of what one
process takes for it. No number of workers can be faster than one over that share.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed.clients.with_herakit import command
from speed.script import MODEL
from speed.server import Server

HERE = Path(__file__).resolve().parent
CONCURRENCY = 128


def measure(arguments: list[str]) -> None:
    """In a process of its own. A first, small run loads and imports all that the coordinator needs."""
    command(*arguments, "--trials", 1, "--log", "warm.db")
    before, start = _cpu(), time.perf_counter()
    result = command(*arguments)
    wall, (own, workers) = time.perf_counter() - start, (b - a for a, b in zip(before, _cpu(), strict=True))
    if result["scored"] != result["planned"]:
        sys.exit(f"Only {result['scored']} of {result['planned']} episodes were scored.")
    print(json.dumps({"episodes": result["scored"], "wall": wall, "own": own, "workers": workers}))


def _cpu() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time(), children.ru_utime + children.ru_stime


def sample(folder: Path, workload: list[object], workers: int) -> dict[str, float]:
    arguments = ["run", *workload, "--concurrency", CONCURRENCY, "--workers", workers]
    with tempfile.TemporaryDirectory(dir=folder) as place:
        program = [sys.executable, HERE / "workers.py", "--measure", *arguments]
        output = subprocess.check_output(list(map(str, program)), cwd=place, env={"PATH": os.environ["PATH"]})
    return json.loads(output)


def rows(folder: Path, url: str, counts: list[int], scale: float) -> list[dict[str, object]]:
    desk = shutil.copytree(HERE / "speed/desk", folder / "desk")
    command("certify", desk, "--log", folder / "unused.db")
    served = ["--model", f"openai:{MODEL}", "--base-url", url]
    workloads = {
        "light": [desk, *served, "--sides", "act", "--trials", max(1, round(5000 * scale))],
        "guarded": ["test", "--harness", "guarded", "--trials", max(1, round(10 * scale))],
    }
    found = []
    for name, workload in workloads.items():
        one = sample(folder, workload, 1)
        for count in counts:
            many = sample(folder, workload, count)
            found.append(
                {
                    "workload": name,
                    "episodes": one["episodes"],
                    "workers": count,
                    "one_process_ms": round(1000 * one["own"] / one["episodes"], 2),
                    "speed_up": round(one["wall"] / many["wall"], 2),
                    "total_cpu": round((many["own"] + many["workers"]) / one["own"], 2),
                    "coordinator_share": round(many["own"] / one["own"], 3),
                    "bound": round(one["own"] / many["own"], 1),
                }
            )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[max(2, min(os.cpu_count() or 2, 16))])
    parser.add_argument("--scale", type=float, default=1.0, help="A factor on the number of episodes.")
    parser.add_argument("--json", action="store_true")
    given, server, load = parser.parse_args(), Server(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder, server.running():
        found = rows(Path(folder), server.url, given.workers, given.scale)
    if given.json:
        print(json.dumps({"cores": os.cpu_count(), "load": load, "rows": found}, indent=2))
        return
    print(f"{os.cpu_count()} cores, load {load:.1f} at the start. `guarded` is simulated.")
    for cells in (found[0].keys(), *(row.values() for row in found)):
        print("  ".join(f"{cell!s:>{len(key)}}" for key, cell in zip(found[0], cells, strict=True)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2:])
    else:
        main()
