import os

import pytest


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test may find a developer's key, endpoint, proxy, log or herakit.toml."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_BASE_URL", "_API_KEY")) or name.startswith(
            ("OPENAI_", "ANTHROPIC_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
