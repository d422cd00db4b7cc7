"""Finding the keys that a process was given, so that they can be kept out of the log."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

_NAME = re.compile(
    r"(?i)(key|token|secret|password|passwd|credentials?|authorization|(?<![a-z])(auth|pass|pat|pwd))(?![a-z])"
)
_INSIDE = re.compile(r"://[^/\s:@]*:([^/\s]+)@|\b(?:Bearer|Basic) (\S+)")
_ASSIGNED = re.compile(r"([\w-]{1,100})=([^&;\s]+)")


def keys_in(variables: Mapping[str, str], command: Sequence[str] = ()) -> set[str]:
    """The values of variables and flags that are named like a key, and the passwords in any others."""
    named = [
        *variables.items(),
        *((flag, value) for flag, value in pairwise(command) if re.fullmatch(r"-[\w-]+", flag)),
    ]
    return set(_keys([*named, *(("", word) for word in command)]))


def _keys(named: Sequence[tuple[str, str]]) -> Iterator[str]:
    for name, value in named:
        yield from (found[1] or found[2] for found in _INSIDE.finditer(value))
        for key_name, key in [(name, value), *_ASSIGNED.findall(value)]:
            # PWD and SSH_AUTH_SOCK hold paths, which would be missed in every result.
            if _NAME.search(key_name) and not (key.startswith("/") and os.access(key, os.F_OK)):
                yield key.strip()
