"""Sandboxes for tests. None of them ever pulls or builds the default image."""

import os
import shutil

import pytest

from herakit.engine.sandbox import Limits, SandboxSettings

# Parametrize over these to run a test on both back ends.
BACKENDS = ["bubblewrap", pytest.param("docker", marks=pytest.mark.docker)]
SCRIPT = "herakit.engine.sandbox.inside.scripts:call"


def settings_for(backend: str, **limits: float) -> SandboxSettings:
    """Skips the test if the back end is absent. One that is present but broken fails it."""
    image = os.environ.get("HERAKIT_SANDBOX_IMAGE")
    if backend == "bubblewrap" and shutil.which("bwrap") is None:
        pytest.skip("bubblewrap is not installed")
    if backend == "docker" and not image:
        pytest.skip("set HERAKIT_SANDBOX_IMAGE=$(.ci/sandbox-image)")
    return SandboxSettings(backend=backend, image=image, limits=Limits(**limits))


def script(function: str, *arguments: object, file: str = "guest.py") -> tuple[str, dict[str, object]]:
    """The target and argument that call a function in one of a worker's files."""
    return SCRIPT, {"file": file, "function": function, "arguments": arguments}
