"""How an event's JSON is stored: as raw DEFLATE, each event on its own."""

import zlib

# Most events are too short to repeat themselves, so DEFLATE may refer to this text as if it came first.
# It is part of the format: with any other text, no log could be read.
DICTIONARY = (
    b'{"type":"started","spec":{"pair":"","pair_hash":"","side":"abstain","model":"","harness":"","seed":0,'
    b'"trial":0,"share_prefix":false,"limits":{"turns":30,"reply_tokens":8192,"episode_tokens":null},'
    b'"version":"0.1.0"},"snapshot":"{"type":"briefed","system":"","request":"","tools":"'
    b'{"type":"patched","cause":"tool","patch":[{"op":"replace","path":"/records/","value":'
    b'{"type":"graded","status":"blocked","verdict":{"passed":true,"outcome":""},"turns":,"model_calls":,'
    b'"harness_calls":0,"served_by":[""],"calls_by_turn":[1,1,0],"tokens_by_turn":['
    b'{"type":"reported","report":{"status":"completed","explanation":"","answer":{"},"evidence":[]}}'
    b'{"type":"observed","call":{"name":"submit"},"result":{"value":{"id":"'
    b'{"type":"replied","key":"","reply":{"role":"assistant","calls":[{"name":"get_","arguments":{"'
    b'"},"id":"call_"}],"usage":{"input":,"output":},"served_by":"'
)
_SHORT = 3000
_LEVEL = 3


def pack(body: bytes) -> bytes:
    # Clearing zlib's full-size tables takes longer than packing a short event.
    window, memory = (12, 5) if len(body) <= _SHORT else (zlib.MAX_WBITS, zlib.DEF_MEM_LEVEL)
    packer = zlib.compressobj(_LEVEL, wbits=-window, memLevel=memory, zdict=DICTIONARY)
    return packer.compress(body) + packer.flush()


def unpack(stored: bytes) -> bytes | None:
    """None if it is not something that `pack` made."""
    unpacker = zlib.decompressobj(-zlib.MAX_WBITS, DICTIONARY)
    try:
        body = unpacker.decompress(stored)
    except zlib.error:
        return None
    return body if unpacker.eof and not unpacker.unused_data else None
