"""The order of a reply's blocks, for providers that want reasoning back in its place.

A layout is the provider's own list of blocks with the text and the calls left out, since `Reply` holds those.
"""

from collections.abc import Iterator

from herakit.engine.messages import Call, Reply
from herakit.engine.models.replies import kept
from herakit.engine.values import Record

LAYOUT = "layout"


def text_slot(text: str, **fields: object) -> Record:
    return {"slot": "text", "length": len(text), **fields}


def call_slot(**fields: object) -> Record:
    return {"slot": "call", **fields}


def blocks_of(reply: Reply) -> Iterator[tuple[str | Call | None, Record]]:
    """Each text or call with the fields that came with it, and None with each block that was kept whole."""
    layout = kept(reply, LAYOUT) or [text_slot(reply.text), *(call_slot() for _ in reply.calls)]
    texts_left = sum(block.get("slot") == "text" for block in layout)
    text, calls = reply.text, iter(reply.calls)
    for block in layout:
        fields = {name: value for name, value in block.items() if name not in ("slot", "length")}
        if block.get("slot") == "text":
            texts_left -= 1
            # The last slot takes the rest, as hiding a key changes a text's length.
            length = block["length"] if texts_left else len(text)
            piece, text = text[:length], text[length:]
            if piece.strip():
                yield piece, fields
        elif block.get("slot") != "call":
            yield None, block
        elif call := next(calls, None):
            yield call, fields
