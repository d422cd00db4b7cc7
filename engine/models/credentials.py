"""Finding a key, and keeping it out of everything that is shown or logged."""

import base64
import os
import re
from collections.abc import Iterable
from typing import TypeVar
from urllib.parse import quote

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.messages import Reply
from herakit.engine.models.target import Target
from herakit.engine.values import Json, to_text

T = TypeVar("T")

HIDDEN = "[hidden]"
# Providers quote a wrong key with its middle starred out, which still gives away both ends.
_STARRED = re.compile(r"[\w-]{0,40}\*{4,}[\w-]*")


def find_key(target: Target) -> str:
    """The key, or an empty string for a server that may need none."""
    variable = target.key_variable
    key = os.environ.get(variable, "").strip()
    if not key and target.settings.api_key_env:
        raise InputError("The variable that `api_key_env` names is not set. Put the key in it.")
    if not key and target.is_official:
        raise InputError(
            f"{target.info.name} needs a key. Set {variable}, or give --base-url for a server without keys."
        )
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"{variable} holds a space or a character that no key has. Copy the key again.")
    return key


def basic_token(login: str) -> str:
    return base64.b64encode(login.encode()).decode()


class Redactor:
    """Removes known secrets, also in the encodings in which a server may echo them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets if len(secret) >= 4 for form in _encodings(secret)}
        self._secrets = sorted(forms, key=len, reverse=True)
        # Local servers get keys such as "EMPTY" or "anything". Cutting those words out would falsify replies.
        self._distinctive = [s for s in self._secrets if len(s) >= (16 if s.isalpha() else 8)]

    def message(self, text: str) -> str:
        return _STARRED.sub(HIDDEN, _without(text, self._secrets))

    def reply(self, reply: Reply) -> Reply:
        return self.within(reply)

    def within(self, value: T) -> T:
        """A struct or a JSON value, without the secrets that cannot be ordinary words."""
        if not self._distinctive:
            return value
        encoded = to_text(value)
        if not any(secret in encoded for secret in self._distinctive):
            return value
        return msgspec.convert(_without(msgspec.json.decode(encoded), self._distinctive), type(value))


def _encodings(secret: str) -> set[str]:
    return {secret, quote(secret, safe=""), to_text(secret)[1:-1], secret.replace("/", "\\/")}


def _without(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, dict):
        return {_without(key, secrets): _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, HIDDEN)
    return value
