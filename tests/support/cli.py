"""Running the command line from a test.

result = herakit("run", "weather", "--json")
assert (result.code, result.json["scored"]) == (0, 24)
"""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

from herakit.cli import main


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        """Standard output, which must be exactly one JSON value."""
        assert self.out, f"nothing was printed; the exit code is {self.code}: {self.err}"
        return json.loads(self.out)


def herakit(*arguments: object) -> Finished:
    """Run a command in this process. It starts its own event loop, so the test must not be `async`."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    assert isinstance(code, int)
    return Finished(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def start(*arguments: object, **options: Any) -> subprocess.Popen[str]:
    """Start a command as a process of its own, for signals and limits. `options` go to Popen."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-m", "herakit", *map(str, arguments)]
    return subprocess.Popen(command, encoding="utf-8", **(pipes | options))


def finish(process: subprocess.Popen[str], timeout: float = 120) -> Finished:
    """Wait for a started command. One that hangs is killed, and fails the test."""
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Finished(process.returncode, out or "", err or "")
