"""An event loop on a thread of its own.

All traffic with a sandbox runs here, so that synchronous code inside the caller's loop can wait for it.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="herakit-sandbox", daemon=True)
        self._thread.start()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self._submit(work))

    def run_blocking(self, work: Coroutine[Any, Any, T]) -> T:
        future = self._submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the work must not go on unseen

    def close(self, cleanup: Coroutine[Any, Any, None]) -> None:
        """Cancel what is running, run `cleanup`, and end the thread."""
        try:
            self._submit(_wind_down(cleanup)).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._loop.is_closed():
            work.close()
            raise RuntimeError("The sandbox is closed. Use it only inside its `with` block.")
        return asyncio.run_coroutine_threadsafe(self._tracked(work), self._loop)

    @staticmethod
    async def _tracked(work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.current_task()
        assert task is not None
        task.set_name(_SUBMITTED)
        return await work


# Tells our own tasks from those of libraries, which must live until their owners close them.
_SUBMITTED = "sandbox work"


async def _wind_down(cleanup: Coroutine[Any, Any, None]) -> None:
    others = [
        task for task in asyncio.all_tasks() - {asyncio.current_task()} if task.get_name() == _SUBMITTED
    ]
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await cleanup
