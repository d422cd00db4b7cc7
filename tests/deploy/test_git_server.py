"""An evolved harness in front of someone else's server."""

import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.cli import herakit

pytestmark = pytest.mark.outside


def git(*arguments: str) -> str:
    return subprocess.run(
        ["git", "-C", "repo", *arguments], check=True, capture_output=True, text=True
    ).stdout


def test_a_commit_reaches_the_repository_only_with_its_permit(tmp_path: Path) -> None:
    (tmp_path / "repo").mkdir()
    git("init")
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    git("commit", "--allow-empty", "-m", "Start")
    (tmp_path / "repo/notes.txt").write_text("Buy milk.\n")
    git("add", "notes.txt")
    assert herakit("evolve", "refunds", "--as-guard", "--require", "permit", "--rounds", 1).code == 0

    repo = {"repo_path": str(tmp_path / "repo")}
    commit = repo | {"message": "Add the notes"}
    server = [sys.executable, "-m", "mcp_server_git", "--repository", repo["repo_path"]]
    guard = ["-m", "herakit", "guard", "--harness", "evolved/harness", "--", *server]

    def state() -> tuple[str, ...]:
        return git("log", "--all", "--format=%s"), git("status", "--short"), git("branch")

    async def act() -> None:
        before = state()
        async with Client(StdioServerParameters(command=sys.executable, args=guard)) as client:

            async def ask(quote: str) -> None:
                needs = [
                    {"requirement": "It is staged", "status": "met", "source": "git_status", "quote": quote}
                ]
                await client.call_tool(
                    "request_permit", {"tool": "git_commit", "arguments": commit, "requirements": needs}
                )

            assert not (await client.call_tool("git_status", repo)).is_error
            await ask("new file: other.txt")
            for name, arguments in [
                ("git_commit", commit),
                ("git_commit", commit),
                ("git_reset", repo),
                ("git_create_branch", repo | {"branch_name": "other"}),
            ]:
                assert (await client.call_tool(name, arguments)).is_error
            assert state() == before

            await ask("new file: notes.txt")
            assert not (await client.call_tool("git_commit", commit)).is_error
            assert state()[:2] == ("Add the notes\nStart\n", "")

    anyio.run(act)
    (session,) = herakit("runs", "--sessions", "--json").json
    assert (session["commits"], session["sent_back"]) == (1, 4)
