"""One sandbox for the whole process, for synchronous code that has no end at which to close one."""

import atexit
from contextlib import ExitStack
from functools import cache

from herakit.engine.sandbox.opening import Sandbox, open_sandbox_blocking
from herakit.engine.sandbox.settings import SandboxSettings


@cache
def shared_sandbox() -> Sandbox:
    stack = ExitStack()
    sandbox = stack.enter_context(open_sandbox_blocking(SandboxSettings()))
    atexit.register(stack.close)
    return sandbox
