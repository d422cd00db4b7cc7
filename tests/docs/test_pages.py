"""What can be checked of the manual without running it. Each test lists every place that is wrong."""

import importlib
import inspect
import json
import re
import tomllib
from urllib.parse import unquote

import click
import pytest
from docs.pages import PAGES, ROOT, Excerpt, anchors, blocks, commands, herakit_calls, links, spans

import herakit
from docs import commands_page
from herakit.cli import herakit as command_line

PROSE = ("text", "console", "yaml", "csv")
# The manual names these flags, which are not herakit's.
FOREIGN_FLAGS = {"--option", "--password"}


def every(find):
    return [excerpt for page in PAGES for excerpt in find(page)]


def assert_none(faults):
    assert not faults, "\n".join(faults)


def resolve(words):
    """The command that the words name, and the rest of them."""
    command = command_line
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    return command, words


def flags_of(command):
    return {"--help"} | {flag for option in command.params for flag in option.opts + option.secondary_opts}


def fault_in(words):
    try:
        command, rest = resolve(words)
        command.make_context("herakit", rest)
    except click.ClickException as error:
        return error.format_message()
    except click.exceptions.Exit:
        pass  # --help or --version
    return None


def client_calls(value):
    """The calls of herakit in an MCP client's settings."""
    servers = value.get("mcpServers", {}).values() if isinstance(value, dict) else ()
    return [server["args"] for server in servers if server.get("command", "").endswith("herakit")]


def json_values(text):
    try:
        return [json.loads(text)]
    except ValueError:
        return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def any_path_exists(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)


def test_every_command_line_parses(any_path_exists):
    calls = [
        (command.place, words)
        for block in every(blocks)
        if block.language in ("sh", *PROSE)
        for command in commands(block)
        for words in herakit_calls(command.text)
    ]
    calls += [
        (block.place, words)
        for block in every(blocks)
        if block.language == "json"
        for value in json_values(block.text)
        for words in client_calls(value)
    ]
    assert len(calls) > 80
    assert_none([f"{place}: {fault}" for place, words in calls if (fault := fault_in(words))])


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("herakit rnu weather", "No such command"),
        ("$ herakit run weather \\\n  --trails 2", "No such option"),
        ("  - run: .venv/bin/herakit import qa mine.csv  # --out mine", "Missing option '--out'"),
        ("cd x && herakit run weather --trials many > out.txt", "not a valid integer"),
    ],
)
def test_a_wrong_command_line_is_noticed(any_path_exists, line, fault):
    [command] = commands(Excerpt("page", 1, line, "text"))
    [words] = herakit_calls(command.text)
    assert fault in fault_in(words)


def test_commands_and_flags_in_running_text_exist():
    all_flags = FOREIGN_FLAGS.union(*(flags_of(command) for _, command in commands_page.leaves()))
    faults = []
    for span in every(spans):
        known, text = all_flags, span.text
        if re.match(r"herakit [a-z]", text):
            try:
                command, _ = resolve(text.split()[1:])
            except click.ClickException as error:
                faults.append(f"{span.place}: {error.format_message()}")
                continue
            known = flags_of(command)
        elif not text.startswith("--"):
            continue
        named = re.findall(r"(?<!\S)--[a-z][a-z-]*", text.partition(" -- ")[0])
        faults += [f"{span.place}: there is no {flag} in `{text}`" for flag in named if flag not in known]
    assert_none(faults)


def test_every_block_is_what_its_fence_says():
    readers = {
        "python": lambda text: compile(text, "block", "exec"),
        "toml": tomllib.loads,
        "json": json_values,
    }
    faults = []
    for block in every(blocks):
        if block.language in readers:
            try:
                readers[block.language](block.text)
            except (SyntaxError, ValueError) as error:
                faults.append(f"{block.place}: {error}")
        elif block.language not in ("sh", *PROSE):
            faults.append(f"{block.place}: no test reads a block of {block.language!r}")
    assert_none(faults)


def test_links_and_anchors_resolve():
    faults, linked = [], {"README.md"}
    for link in every(links):
        if re.match(r"\w+:", link.text):
            continue
        name, _, anchor = unquote(link.text).partition("#")
        target = ((ROOT / link.page).parent / name).resolve() if name else ROOT / link.page
        if not target.exists() or not target.is_relative_to(ROOT):
            faults.append(f"{link.place}: there is no {name}")
            continue
        page = target.relative_to(ROOT).as_posix()
        linked |= {page} - {link.page}
        if anchor and anchor not in anchors(page):
            faults.append(f"{link.place}: {page} has no heading #{anchor}")
    assert_none(faults + [f"{page}: no other page links to it" for page in PAGES if page not in linked])


def test_the_page_of_commands_is_up_to_date():
    fresh = commands_page.render() == commands_page.PAGE.read_text(encoding="utf-8")
    assert fresh, "docs/commands.md is stale. Run: .venv/bin/python tests/docs/commands_page.py"


def api_rows():
    """Each name on the page of the API, with its line and the pages that the line links to."""
    page = "docs/api.md"
    lines = (ROOT / page).read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines, 1):
        if row := re.match(r"\| `(?:await |async with )?([\w.]+)(\(.*?\))?`", line):
            guides = [link.text.partition("#")[0] for link in links(page) if link.line == number]
            yield row[1], row[2], guides


def test_every_public_name_is_listed_and_taught_where_the_list_says():
    rows = {name: guides for name, _, guides in api_rows() if "." not in name}
    assert sorted(rows) == sorted(herakit.__all__)
    faults = []
    for name, guides in rows.items():
        pages = [f"docs/{guide or 'api.md'}" for guide in guides]
        code = "\n".join(excerpt.text for page in pages for excerpt in spans(page) + blocks(page))
        # The page of the API names everything once, in its list.
        if len(re.findall(rf"\b{name}\b", code)) <= ("docs/api.md" in pages):
            faults.append(f"docs/api.md: {name} is not taught in {pages}")
    assert_none(faults)


def test_the_listed_signatures_are_the_real_ones():
    faults = []
    for name, listed, _ in api_rows():
        module, _, attribute = f"herakit.{name}".rpartition(".")
        value = getattr(importlib.import_module(module), attribute)
        if listed:
            parameters = inspect.signature(value).parameters.values()
            real = str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))
            if listed != real.replace("'", '"'):
                faults.append(f"docs/api.md: {name} takes {real}")
    assert_none(faults)
