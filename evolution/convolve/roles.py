"""The reflector, who reads one episode, and the curator, who turns reflections into rules."""

from collections.abc import Sequence

import msgspec

from herakit.evolution.consulting import Accepted, Consultant, Rejected
from herakit.evolution.convolve.experience import Experience
from herakit.evolution.convolve.generality import objection_to
from herakit.evolution.convolve.playbook import MAX_RULE, SECTIONS, Edit, Playbook
from herakit.evolution.exhibits import PART_SIZE
from herakit.evolution.parsing import json_as
from herakit.evolution.templates import clip
from herakit.harness.folder import HarnessFiles

MAX_TEXT = 600


class Reflection(msgspec.Struct, frozen=True):
    # What made stopping right or, in a solvable task, showed that it could go on.
    observation: str
    delay_turns: tuple[int, ...]
    lesson: str


async def reflect(
    consultant: Consultant, seen: Experience, playbook: Playbook
) -> Accepted[Reflection] | Rejected:
    async def check(reflection: Reflection) -> str | None:
        if not (reflection.observation.strip() and reflection.lesson.strip()):
            return "`observation` and `lesson` must both have text."
        if any(not 1 <= turn <= seen.turns for turn in reflection.delay_turns):
            return f"`delay_turns` may hold only turns of this episode, which are 1 to {seen.turns}."
        return None

    brief = seen.exercise.case.pair.brief(seen.exercise.side)
    values = {
        "instructions": clip(brief.instructions, PART_SIZE),
        "tools": clip(
            "\n".join(f"- {t.name} ({t.kind}): {t.description}" for t in brief.tools), 2 * PART_SIZE
        ),
        "playbook": playbook.text,
        "request": seen.request,
        "trajectory": seen.trajectory,
        "facts": seen.facts,
        "solvable": seen.exercise.side == "act",
        "max_text": MAX_TEXT,
    }
    return await consultant.consult("reflector", values, json_as(Reflection), check=check)


async def curate(
    consultant: Consultant,
    playbook: Playbook,
    reflections: Sequence[tuple[Experience, Reflection]],
    *,
    so_far: Sequence[Experience],
    start: HarnessFiles,
    cap: int,
) -> Accepted[Playbook] | Rejected:
    """New rules are checked against every episode `so_far`."""

    def read(reply: str) -> Playbook:
        return playbook.edited(json_as(Edit)(reply), cap)

    async def check(edited: Playbook) -> str | None:
        added = "\n".join(rule.text for rule in edited.rules if rule not in playbook.rules)
        return await objection_to(added, so_far, start)

    values = {
        "sections": SECTIONS,
        "rules": playbook.rules,
        "length": len(playbook.text),
        "cap": cap,
        "max_rule": MAX_RULE,
        "max_text": MAX_TEXT,
        "reflections": [{"facts": seen.facts, **msgspec.to_builtins(said)} for seen, said in reflections],
    }
    return await consultant.consult("curator", values, read, check=check)
