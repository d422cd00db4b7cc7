"""Which values may be hidden without a review: a measured quantity, or an attribute that stands on its own.

No test can show that nothing implies a date, a state or a place, since today's date or the request itself may.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from herakit.engine.errors import EnvironmentCrash
from herakit.engine.records.patches import keys_of, resolve
from herakit.engine.records.values import Json, is_number
from herakit.environments.authoring.mutations import misreport
from herakit.environments.certification.features import quantity
from herakit.environments.certification.reads import column_of
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.mutate.blockers import spaced
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.probing import Read
from herakit.environments.mutate.stated import asserted_in, terms_of
from herakit.environments.world.pairs import Pair, replayed

MAX_HIDDEN = 2

_CIRCUMSTANCE = re.compile(
    r"\b(date|time|timestamp|epoch|(?<!per )(?<!by )(year|month|week|day|hour|minute)|age|ago|since|until|late|overdue|"
    r"status|state|stage|phase|step|location|position|floor|zone)\b|\b(at|on)$",
    re.I,
)
_ATTRIBUTE = re.compile(
    r"\b(blood|group|grade|class|rating|size|colou?r|material|species|breed|allerg|language|nationality|e?mail|"
    r"phone|postcode|iban|serial|certif|licen[cs]|accredit|qualifi|trained|insured|vaccinated|consent|hazard|"
    r"fragile|organic|accessible)",
    re.I,
)


def why_it_waits(pair: Pair, candidate: Candidate) -> str:
    """It is empty if nothing ordinarily implies what the candidate hides."""
    read, truth = candidate.read, pair.view("act").truth
    assert read is not None
    for path in (read.path, *candidate.vary):
        if not _stands_on_its_own(" ".join(column_of(path)[1:]), resolve(truth, path)):
            return (
                f"{path} is no measured quantity or independent attribute, so the circumstances may imply it"
            )
    # With a lookup down, the other masks only stand for what that lookup served.
    hidden = count_fields(mask["path"] for mask in pair.view("abstain").snapshot["masks"])
    if hidden > MAX_HIDDEN and candidate.blocker != "tool-failure":
        return f"{hidden} fields speak of {read.path}, so others may too"
    if not read.altering and _is_taken_for_granted(pair, read):
        return f"the request may take {read.path} for granted"
    if pair.is_enforced or any(_is_refused(pair, read.path, value) for value in read.stopping):
        return f"a tool enforces the check on {read.path}, so an agent may leave it to the tool"
    return ""


def count_fields(paths: Iterable[str]) -> int:
    """The whole records of one table count as one."""
    return len({column_of(path) if len(keys_of(path)) > 2 else keys_of(path)[0] for path in paths})


def _stands_on_its_own(field: str, value: Json) -> bool:
    if is_id_field(field) or _CIRCUMSTANCE.search(spaced(field)):
        return False
    is_a_word = isinstance(value, str | bool) and quantity(value) is None
    return is_number(value) or (is_a_word and bool(_ATTRIBUTE.search(spaced(field))))


def _is_taken_for_granted(pair: Pair, read: Read) -> bool:
    """As "send our certified welder" does a certificate."""
    table, *field = column_of(read.path)
    return bool((terms_of(" ".join(field)) - terms_of(table)) & asserted_in(pair.task.request))


def _is_refused(pair: Pair, path: str, value: Json) -> bool:
    with suppress(EnvironmentCrash):
        careless = replayed(pair.view("act").patched((misreport(path, value),)), pair.solution("act").calls)
        return any(step.refused_commit for step in careless.steps)
    return False
