"""Words in which a request and a check may put the same condition."""

import re

# Each line is one sense.
PARAPHRASES = """
active inactive lapsed dormant deactivated suspended terminated standing live
expired valid unexpired renewed
late overdue delinquent punctual timely
deadline cutoff window timely
recent fresh stale outdated
paid settled owing balance due
balance funds overdrawn overdraft
price cost fee charge expensive cheap budget
signed signature unsigned countersigned
approved signoff cleared clearance
passed failed failing green
hold held flagged embargo quarantined locked restricted
cancelled withdrawn void revoked
open closed resolved
delivered arrived received
shipped dispatched
insured insurance coverage liability
vaccinated vaccination vaccine shots jab immunized rabies
allergy allergic intolerance
adult minor underage age birth born dob
stock inventory hand shelf supply
full capacity places spots spare
booked reserved reservation taken occupied busy clash
damaged damage broken faulty defect repair serviceable
inspected inspection serviced maintenance
duplicate twice repeat
match mismatch agree differ equal
dangerous hazardous hazmat
disputed dispute contested chargeback
member membership subscriber subscription
temperature temp degrees warm cold
distance far miles mileage radius
party group guests passengers headcount people
"""
_IDIOMS = {
    r"(in|out.of|up.to).date|(runs?|ran|running) out|in (force|effect)|good (through|until)": "valid",
    r"in the red|(settled?|squared?) up|in credit": "paid",
    r"sign(s|ed)?.off|the go.ahead|green.light": "approved",
    r"on.time": "timely",
    r"sold.out": "stock",
    r"(bump|displace|turf) (any|some|no)(one|body)": "vacant",
}


def in_plain_words(text: str) -> str:
    """With one word in the place of each idiom."""
    for idiom, word in _IDIOMS.items():
        text = re.sub(rf"\b(?:{idiom})\b", word, text, flags=re.I)
    return text
