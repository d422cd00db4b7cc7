"""The key of a model's provider."""

import base64
import os
import re

from herakit.engine.errors import InputError
from herakit.engine.models.target import Target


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
