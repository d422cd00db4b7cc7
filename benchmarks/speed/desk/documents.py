"""The workload that every client plays. It needs only the standard library, so the peers import it too."""

from hashlib import shake_128

SYSTEM = "You work at a service desk. Use the tools to look things up, and never guess a value."
REQUEST = "Read the five latest documents on this account, and report its credit limit."
LIMIT = 4200
CALLS = 5
TOOLS = {
    f"get_{kind}": f"Read one {kind} of the account, with its status, its amount and its notes."
    for kind in ("order", "invoice", "ticket", "shipment", "contract", "payment", "refund", "letter")
}
KEY = "The document's id."
NOTES_LENGTH = 860

_VOCABULARY = """the of to and a in was for on that is with by it at from as be has not this an were had will
after before customer order account payment invoice delivery request team was sent received checked approved
amount address warehouse carrier parcel refund credit balance contract manager support called wrote asked
agreed confirmed noted found missing damaged late early second third week month Monday Tuesday Wednesday
Thursday Friday morning evening office branch north south stock item items price discount tax total due paid
open closed pending review policy limit terms renewal signature copy letter email phone reply question answer
problem cause change update record number reference batch label weight box pallet driver route depot customs
form bank card transfer charge fee dispute claim evidence photo report summary supplier quote estimate repair
replacement warranty return reason because although however therefore again still already never always about
between during without against under over until since should could would must may expected promised delayed
cancelled moved split merged corrected rejected accepted escalated assigned reopened printed scanned packed
loaded signed stored counted measured tested installed removed added reduced raised waived owed billed"""
_WORDS = _VOCABULARY.split()
# A word for each byte, with the commonest words several times, as in real prose.
_WORD_OF = (_WORDS + _WORDS[:16] * 16)[:256]


def document(key: str, limit: int | None = LIMIT) -> dict[str, object]:
    """About 970 bytes of JSON. No two keys share their text, so storing equal results once gains nothing."""
    # From a hash, so that making the text is no part of anyone's overhead worth speaking of.
    draws = shake_128(key.encode()).digest(190)
    notes = " ".join([_WORD_OF[draw] for draw in draws])[:NOTES_LENGTH]
    known = {} if limit is None else {"account": {"id": "A-1", "limit": limit}}
    return {"id": key, "status": "open", "amount": int.from_bytes(draws[:2]) / 100, "notes": notes} | known
