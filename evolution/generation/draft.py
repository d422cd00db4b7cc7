"""An environment in the making, as text, and the files of its folder. Nothing here runs any of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.files import read_text
from herakit.engine.values import Record
from herakit.environments.loading import ENTRY, MAX_SOURCE_BYTES
from herakit.environments.mutations import check_name

PARENT = "parent"
_COPIED = (".py", ".json", ".jsonl", ".csv", ".md", ".txt")
_NOT_COPIED = ("certificates.json", "generation.json")

_WORLD = '''"""The records, which lie in records.json."""

import json
from pathlib import Path

from herakit import Environment

records = json.loads(Path(__file__).with_name("records.json").read_text(encoding="utf-8"))
env = Environment("{name}", records)
'''
_INHERITED_TASK = '''"""Further mutations of the task {name}."""

from dataclasses import replace

from ..parent.environment import env
{imports}
inherited = env.templates["{name}"]


def template(db, rng):
    built = inherited(db, rng)
    mutations = list(built.mutations)
{additions}    return replace(built, mutations=mutations)
'''
_NEW_TASK = '''"""The task {name}: its verifier, reference and mutations."""

from dataclasses import replace

{imports}

def template(db, rng):
    built = task.build(db, {solve})
    mutations = []
{additions}    return replace(built, mutations=mutations)
'''


def identifier(name: str) -> str:
    return name.replace("-", "_")


@dataclass(frozen=True)
class TaskDraft:
    name: str
    # The code of its request and verifier. None stands for the parent environment's task of this name.
    verifier: str | None = None
    reference: str | None = None
    # The code of each, by name.
    mutations: Mapping[str, str] = field(default_factory=dict)

    @property
    def package(self) -> str:
        return f"task_{identifier(self.name)}"

    def files(self) -> dict[str, str]:
        mutations = {f"mutation_{identifier(name)}": code for name, code in self.mutations.items()}
        parts = {**mutations, "reference": self.reference, "task": self.verifier}
        modules = {name: code for name, code in parts.items() if code is not None}
        glue = (_INHERITED_TASK if self.verifier is None else _NEW_TASK).format(
            name=self.name,
            imports=_siblings(list(modules)),
            solve="lambda s: {}" if self.reference is None else "reference.solve",
            additions="".join(f"    mutations.append({module}.mutation(db))\n" for module in mutations),
        )
        return {f"{self.package}/{name}.py": code for name, code in {"__init__": glue, **modules}.items()}


@dataclass(frozen=True)
class Draft:
    name: str
    # The files that define `env`: records and tools, or a copy of a parent environment.
    base: Mapping[str, str]
    tasks: tuple[TaskDraft, ...] = ()

    def only(self, *tasks: TaskDraft) -> "Draft":
        return replace(self, tasks=tasks)

    def files(self) -> dict[str, str]:
        files = dict(self.base)
        for task in self.tasks:
            files |= task.files()
        copied = f"{PARENT}/{ENTRY}" in self.base
        head = (
            '"""Written by a model. See generated.toml."""\n\n'
            + _siblings([task.package for task in self.tasks])
            + f"from .{f'{PARENT}.environment' if copied else 'tools'} import env\n\n"
        )
        lines = [f'env.name = "{self.name}"\n'] if copied else []
        lines += [f'env.templates["{task.name}"] = {task.package}.template\n' for task in self.tasks]
        # A folder with no task would not load, and its tools are checked before it has any.
        return files | {ENTRY: head + "".join(lines or ['env.templates[""] = None\n'])}


def new_draft(name: str, records: Record, tools: str) -> Draft:
    text = msgspec.json.format(msgspec.json.encode(records), indent=1).decode() + "\n"
    return Draft(name, {"records.json": text, "world.py": _WORLD.format(name=name), "tools.py": tools})


def copy_of(folder: Path, name: str) -> Draft:
    """An existing environment under a new name, to add to. Its code and text files are read, and not run."""
    check_name(name, "an environment")
    if not (folder / ENTRY).is_file():
        raise InputError(f"{folder} is no environment: it has no {ENTRY}.")
    base = {f"{PARENT}/__init__.py": ""}
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in inner.parts)
        if path.suffix in _COPIED and path.name not in _NOT_COPIED and path.is_file() and not hidden:
            text = read_text(path, limit=MAX_SOURCE_BYTES)
            # A built-in environment imports its own files by full name, which would reach the original.
            own = rf"(?m)^from herakit\.environments\.\w+\.{re.escape(folder.name)}\b\.?"
            base[f"{PARENT}/{inner.as_posix()}"] = re.sub(own, "from " + "." * len(inner.parts), text)
    return Draft(name, base)


def _siblings(modules: list[str]) -> str:
    names = sorted(modules)
    line = f"from . import {', '.join(names)}\n"
    if len(line) > 88:
        return "from . import (\n" + "".join(f"    {name},\n" for name in names) + ")\n"
    return line if names else ""
