"""Running the event loop so that Ctrl+C is orderly, even when it comes twice."""

import gc
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from types import FrameType
from typing import TypeVar

import anyio

T = TypeVar("T")

GRACE_SECONDS = 3.0
# Python collects after 700 new objects, which is before a call in flight can have freed its own.
OBJECTS_PER_COLLECTION = 20_000


def run_async(work: Callable[[], Awaitable[T]]) -> T:
    """Like `anyio.run`, but for a moment after Ctrl+C a further one is ignored.

    asyncio cancels on the first, and on the second raises wherever the program happens to be, which can be
    between a paid reply and the log. People press twice, and launchers pass on the terminal's signal again.
    """

    async def guarded() -> T:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            return await work()
        first: float | None = None

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            nonlocal first
            if first is None or time.monotonic() - first > GRACE_SECONDS:
                first = first or time.monotonic()
                handler(number, frame)

        signal.signal(signal.SIGINT, on_interrupt)
        try:
            return await work()
        finally:
            # After an interrupt it stays, to cover the rest of the way out.
            if first is None:
                signal.signal(signal.SIGINT, handler)

    gc.set_threshold(OBJECTS_PER_COLLECTION)
    return anyio.run(guarded)
