"""Chromium, for the tests marked `browser`."""

import shutil
from contextlib import contextmanager

PATIENCE_MS = 60_000
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]


@contextmanager
def chromium():
    """Within this block Playwright keeps an event loop running, so this thread can run no command."""
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_OFFLINE) as browser,
    ):
        yield browser
