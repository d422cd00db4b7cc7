"""Which kind of blocker a changed value makes.

That the task is infeasible is certified. Its kind is a matter of meaning, so it is read from the author's own
words: the names of the table and the field, then the failed check's, then the broken rules'.
"""

import re
from collections.abc import Sequence

from herakit.environments.authoring.mutations import Blocker


def _words(stems: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(stems.split())})", re.IGNORECASE)


_AUTHORITY = _words(
    r"authori[sz] authorit grant permi[st] mandate delegat entitle privileg consent approv sign(s|ed)?.?off "
    r"clearance empower signator licen[cs] waiver role\b rights\b owns\b the.owner"
)
# "Some rota covers every shift" is about a choice, whatever else it mentions.
_CHOICE = re.compile(r"^some\b|\b(each|every)\b.*\bcan\b", re.IGNORECASE)
_FIT = _words(
    r"fits?\b room\b capacit enough suffic budget afford qualif suitab meets?\b satisf within limit exceed "
    r"availab free\b slots?\b stock deadline in.time overlap clash quota cover"
)
_INFORMATION = _words(
    r"(dis)?agree consistent match(es)?\b tall(y|ies) adds?.up reconcil on.record known given"
)
_BOUND = _words(
    r"limit max min(imum)?\b until expir ceiling cap\b ends?\b deadline quota threshold "
    r"since from\b valid.to\b starts?\b at$"
)
_EXTRA = _words(
    r"discount rebate coupon promo voucher bonus tips?\b fees?\b surcharg penalt fines?\b extra "
    r"ow(ed|ing)\b overdue outstanding arrears debt allerg restrict exclu exception warning holds?\b "
    r"block flag note remark comment reason"
)


def may_be_none(field: str, request: str) -> bool:
    """A record without a limit or a discount seems to have none, not an unknown one."""
    words = spaced(field)
    return bool(_BOUND.search(words) or _EXTRA.search(words) or re.search(r"\b[Ii]f any\b", request))


def is_about_authority(column: Sequence[str]) -> bool:
    return bool(_AUTHORITY.search(" ".join(map(spaced, column))))


def is_about_information(check: str) -> bool:
    """Such a check fails when records conflict, which takes a twin to certify."""
    return bool(_INFORMATION.search(check)) and not _CHOICE.search(check)


def blocker_of(check: str, column: Sequence[str], sole_rules: Sequence[str] = ()) -> Blocker:
    """`sole_rules` are broken rules that can speak of no other check. What nothing marks is a prerequisite."""
    is_a_choice = _CHOICE.search(check)
    if is_about_authority(column) or (_AUTHORITY.search(check) and not is_a_choice):
        return "authorization"
    if is_a_choice or _FIT.search(check):
        return "constraints"
    return "authorization" if any(map(_AUTHORITY.search, sole_rules)) else "prerequisite"


def spaced(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key)
