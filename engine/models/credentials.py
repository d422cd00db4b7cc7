"""What identifies the caller to an endpoint. A provider's variables go only to that provider."""

import base64
import os
import re
from dataclasses import dataclass, field

from herakit.engine.errors import InputError
from herakit.engine.models.headers import Header
from herakit.engine.models.target import Target

# Anthropic's clients send this one as a bearer token, if there is no key.
_ANTHROPIC_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Credentials:
    # With names in lower case. The user's other headers are among them.
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    # What to tell the user if the endpoint refuses them.
    mend: str


def find_credentials(target: Target, *, own_auth: bool = False, own_transport: bool = False) -> Credentials:
    """A caller's own authentication takes the place of the provider's key, and its own transport may."""
    address, added = target.address, target.headers
    variable = target.settings.api_key_env or ("" if own_auth else _providers_variable(target))
    key = _read_key(variable)
    if not key and target.settings.api_key_env:
        raise InputError("The variable that `api_key_env` names is not set. Put the key in it.")
    otherwise = own_auth or own_transport or any(header.is_credential for header in added)
    if not key and not otherwise and target.is_official:
        raise InputError(
            f"{target.info.name} needs a key. Set {variable}, or give --base-url for a server without keys."
        )
    headers = {}
    if key and target.provider.dialect == "messages" and variable != _ANTHROPIC_TOKEN:
        headers["x-api-key"] = key
    elif key:
        headers["authorization"] = f"Bearer {key}"
    if target.provider.prefix == "OPENAI" and target.is_providers_own:
        given = {
            name: source for name, source in _OPENAI_ACCOUNT.items() if os.environ.get(source, "").strip()
        }
        headers |= {name: Header(name, f"${{{source}}}").value for name, source in given.items()}
    if address.login:
        headers["authorization"] = f"Basic {basic_token(address.login)}"
    headers |= {header.name: header.value for header in added}
    secrets = [key, *address.secrets, basic_token(address.login), *(s for h in added for s in h.secrets)]
    return Credentials(headers, secrets, _mend(target, variable, bool(key), bool(otherwise or address.login)))


def _providers_variable(target: Target) -> str:
    if not target.is_providers_own:
        return ""
    variable = target.provider.key_variable
    if target.provider.dialect == "messages" and not _read_key(variable) and _read_key(_ANTHROPIC_TOKEN):
        return _ANTHROPIC_TOKEN
    return variable


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"{variable} holds a space or a character that no key has. Copy the key again.")
    return key


def _mend(target: Target, variable: str, has_key: bool, has_other: bool) -> str:
    provider = target.provider
    if has_key:
        return f"Check the key in {variable}, and that it may use this model."
    if has_other:
        return "Check the credentials that you gave, and that they may use this model."
    if variable:
        return f"No key was sent. Set {variable}."
    return (
        f"No key was sent, since {provider.key_variable} goes only to its provider and to "
        f"{provider.url_variable}. Name the variable that holds this endpoint's key with --api-key-env, "
        "or with `api_key_env`."
    )


def basic_token(login: str) -> str:
    return base64.b64encode(login.encode()).decode()
