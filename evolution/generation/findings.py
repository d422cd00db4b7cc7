"""What the checks in the sandbox send back. It is data from beside untrusted code, so its form is checked."""

from typing import Annotated, Any

import msgspec

from herakit.engine.errors import InputError
from herakit.environments.certification.certificate import Certificate

# Where a worker finds the environment, below its current folder.
FOLDER = "environment"


class Unextendable(InputError):
    """The environment that was to be added to does not work in the sandbox, or has no room for the addition."""


class Fault(msgspec.Struct, frozen=True):
    """Why something will not do. `kind` is one word, by which rejections are counted."""

    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    fault: Fault | None = None
    # What the next prompt needs to show.
    shown: dict[str, Any] = {}
    # For tools: what is wrong with each.
    defects: dict[str, str] = {}
    # For a mutation: its name, which becomes that of a file.
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9_-]{0,80}\Z")] = ""
    # For a whole environment, by pair id. They count only if found outside the sandbox.
    certificates: dict[str, Certificate] = {}
    rejections: dict[str, Fault] = {}
