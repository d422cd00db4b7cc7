"""The choice of a back end, and the limits on a sandbox."""

import os

import msgspec

from herakit.engine.errors import InputError, suggest

BACKENDS = ("bubblewrap", "docker")
MB = 1 << 20


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """What one worker may use."""

    # For a call or command that names no time of its own.
    seconds: float = 30
    memory_mb: int = 2048
    # Threads count too.
    processes: int = 64
    # For each of the scratch folder and /tmp.
    scratch_mb: int = 64
    scratch_files: int = 20_000
    # What one call or command prints.
    output_bytes: int = MB
    # What one call returns, as JSON.
    result_mb: int = 32

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            # Zero would mean "no limit" to Docker and to tmpfs.
            if not value > 0:
                raise InputError(f"The sandbox limit `{name}` must be above 0, not {value!r}.")


class SandboxSettings(msgspec.Struct, frozen=True, kw_only=True):
    # None leaves the choice to HERAKIT_SANDBOX, and then to "auto".
    backend: str | None = None
    # None leaves the choice to HERAKIT_SANDBOX_IMAGE, and then to the official Python image.
    image: str | None = None
    limits: Limits = msgspec.field(default_factory=Limits)
    # How many shell commands run at once.
    shells: int = 4

    def __post_init__(self) -> None:
        if self.shells < 1:
            raise InputError(f"The sandbox setting `shells` must be at least 1, not {self.shells!r}.")

    def candidates(self) -> tuple[str, ...]:
        """The back ends to try, in order."""
        name = (self.backend or os.environ.get("HERAKIT_SANDBOX", "")).strip().lower() or "auto"
        if name not in ("auto", *BACKENDS):
            source = "The setting `backend`" if self.backend else "HERAKIT_SANDBOX"
            raise InputError(f"{source} names no sandbox: {name!r}. {suggest(name, ('auto', *BACKENDS))}")
        return BACKENDS if name == "auto" else (name,)

    def given_image(self) -> str | None:
        return (self.image or os.environ.get("HERAKIT_SANDBOX_IMAGE", "")).strip() or None
