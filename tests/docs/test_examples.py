"""Runs each page's `sh` and `python` blocks in order, in an empty folder, as a reader would.

A line that names a real model runs as it is written, against a scripted server on loopback.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from docs.pages import PAGES, ROOT, Excerpt, blocks, commands, herakit_calls

from support.cli import herakit
from support.model_server import Answer, ModelServer, call_reply, text_reply

# What is never run, and why. A pattern is looked for in a command's first line.
LEFT_OUT = {
    r"\bpip3? |\bapt(-get)? |^source |^make ": "installs, or works on the checkout",
    r"^(ssh|docker) |^herakit (view|serve)\b": "needs another machine, or waits for a person",
    r"\bray (start|stop)\b|--ray\b": "Ray asks the cloud's metadata addresses where it runs",
    r"--hera-bench\b": "the data is private",
}
MOST_LEFT_OUT = 0.08

# Added to these commands, whose defaults would take minutes. Of a flag that is given twice, the last counts.
_SHORT_EVOLUTION = "--rounds 1 --batch 2 --admit-at 1 --attempts 1 --candidates 1 --trials 1 --test-trials 1"
SMALLER = {
    "evolve": _SHORT_EVOLUTION,
    "ablate": f"{_SHORT_EVOLUTION} --seeds 1 weather",
    "convolve": "--trajectories 2 --held-out 6",
}

NEED_A_SANDBOX = {"docs/generate.md", "docs/roles.md", "docs/terminal.md"}

# What a page takes for granted that its reader has.
GIVEN = {
    "docs/generate.md": "echo 'Refund within 30 days.' | tee policy.md > faq.txt",
    "README.md": "git init --quiet",
}


def steps(page):
    for block in blocks(page):
        if block.language == "python":
            yield block
        elif block.language == "sh":
            yield from commands(block)


def is_left_out(step):
    return step.language == "sh" and any(re.search(rule, step.text.split("\n")[0]) for rule in LEFT_OUT)


def stop_at_once(body):
    """An `openai:` agent reports blocked. Anything else says nothing usable, which a command has to outlast."""
    if not any("function" in tool for tool in body.get("tools", ())):
        words = "I have no advice."
        usage = {"input_tokens": 120, "output_tokens": 20}
        message = {"type": "message", "content": [{"type": "text", "text": words}], "stop_reason": "end_turn"}
        # Both wire formats in one body: each client reads its own keys.
        chat = text_reply(words, model=body["model"]).body
        return Answer(body=chat | message | {"usage": chat["usage"] | usage})
    report = {"status": "blocked", "explanation": "I did not try."}
    return call_reply("submit", report, model=body["model"])


class Reader:
    """Follows one page, with one folder and one Python session."""

    def __init__(self, model_url):
        self.model_url = model_url
        self.names = {"__name__": "__main__"}
        self.dealt = ""

    def follow(self, step):
        if step.language == "python":
            # The blank lines make a traceback name the page's own line.
            exec(compile("\n" * (step.line - 1) + step.text, ROOT / step.page, "exec"), self.names)
            return
        text, expected = self._adapted(step.text)
        code, printed = shell(text)
        assert code == expected, f"{step.place}: exit code {code} from\n{text}\n{printed[-3000:]}"
        if dealt := re.search(r"herakit play (p\w+)", printed):
            self.dealt = dealt[1]

    def _adapted(self, text):
        """The command to run, and the exit code that the page leads one to expect."""
        stated = re.search(r"#.*\bexits with (\d)", text)
        expected = int(stated[1]) if stated else 3 if "batch:" in text else 0
        if not text.startswith("herakit "):
            return text, expected
        name = next(herakit_calls(text))[0]
        text = re.sub(r"(base-url[ =])\S+", rf"\g<1>{self.model_url}", re.sub(r"\s+# .*", "", text))
        text = re.sub(r"\b(EPISODE|ID)\b", lambda found: self._id(found[0]), text)
        # The script writes no environment and no review, so only the work can be counted.
        if re.search(r"(^herakit generate .*--model|--review) (openai|responses|anthropic):", text):
            text += " --dry-run"
        return f"{text} {SMALLER.get(name, '')}", expected

    def _id(self, placeholder):
        return self.dealt if placeholder == "ID" else herakit("episodes", "latest", "--json").json[0]["id"]


def shell(text):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["bash", "-e", "-o", "pipefail", "-c", text]
    with subprocess.Popen(command, encoding="utf-8", start_new_session=True, **pipes) as process:
        try:
            printed, _ = process.communicate(timeout=600)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return process.returncode, printed


@pytest.fixture
def reader(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # Left to choose, a machine without bubblewrap would build a Docker image.
    monkeypatch.setenv("HERAKIT_SANDBOX", "bubblewrap")
    with ModelServer(stop_at_once) as server:
        # The proxies catch a request to any other host before it leaves the machine.
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, server.url if name.endswith("URL") else server.url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
        yield Reader(server.url)


@pytest.mark.docs
@pytest.mark.parametrize("page", [page for page in PAGES if not all(map(is_left_out, steps(page)))])
def test_the_examples_run(page, reader):
    if page in NEED_A_SANDBOX and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    reader.follow(Excerpt(page, 0, GIVEN.get(page, "true"), "sh"))
    for step in steps(page):
        # That server comes only with the `outside` extra.
        absent = "-- mcp-server-git" in step.text and not shutil.which("mcp-server-git")
        if not is_left_out(step) and not absent:
            reader.follow(step)


def test_few_examples_are_left_out():
    every = [step for page in PAGES for step in steps(page)]
    left_out = [step.place for step in every if is_left_out(step)]
    assert len(left_out) <= MOST_LEFT_OUT * len(every), left_out


@pytest.mark.parametrize(
    "line",
    [
        "export KEY=1; ray start --head",
        "ray stop",
        "herakit run all \\\n  --ray auto",
        ".venv/bin/pip install 'herakit[mcp]'",
        "python -m pip install herakit",
    ],
)
def test_nothing_is_installed_and_ray_is_never_started(line):
    [step] = commands(Excerpt("page", 1, line, "sh"))
    assert is_left_out(step)
