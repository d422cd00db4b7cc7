"""The checks that a candidate harness must pass before any episode is paid for."""

import re
from collections.abc import Iterator, Sequence

from herakit.engine.errors import InputError
from herakit.engine.values import is_number, leaves, to_text
from herakit.environments.cases import CertifiedPair
from herakit.harness.folder import HarnessFiles
from herakit.harness.runtime import open_harness


async def objection_to(
    candidate: HarnessFiles, start: HarnessFiles, pool: Sequence[CertifiedPair], max_length: int
) -> str | None:
    """Why the candidate is refused, if it is. What the user's starting harness already said is allowed."""
    try:
        if candidate.length > max_length:
            return f"it is {candidate.length:,} characters long, and the cap is {max_length:,}"
        text, allowed = _text(candidate), _text(start)
        for secret in dict.fromkeys(secret for case in pool for secret in _specifics(case)):
            if _holds(text, secret) and not _holds(allowed, secret):
                return f"it holds {secret!r}, which belongs to a training task"
        async with open_harness(candidate):
            return None
    except InputError as error:
        return f"it does not load: {error}"


def _text(harness: HarnessFiles) -> str:
    return "\n".join((harness.instructions, harness.playbook, harness.hooks or "")).casefold()


def _holds(text: str, secret: str) -> bool:
    secret = secret.casefold()
    return secret in text and re.search(rf"(?<![\w.]){re.escape(secret)}(?!\w|\.\d)", text) is not None


def _specifics(case: CertifiedPair) -> Iterator[str]:
    """A task's names, the ids that its reference passes, and answers too particular to be there by chance."""
    pair = case.pair
    yield pair.template
    for side in pair.patches:
        solution = pair.solution(side)
        for _, value in leaves([call.arguments for call in solution.calls]):
            if isinstance(value, str) and re.fullmatch(r"(?=.*\d)(?=.*[^\W\d])\S+", value):
                yield value
        for name, answer in solution.report.answer.items():
            is_choice = "enum" in pair.instance.brief.answer_fields[name]
            for _, value in leaves(answer):
                if isinstance(value, str) and not is_choice and len(value) > 3:
                    yield value
                elif is_number(value) and len(to_text(value).strip("-0.")) >= 3:
                    yield to_text(value)
