"""What a back end provides."""

from typing import Protocol

ERROR_BYTES = 2000


class Channel(Protocol):
    """The standard streams of one running sandbox."""

    async def send(self, data: bytes) -> None:
        """Never fails: if the sandbox has ended, `receive` shows it."""

    async def receive(self) -> bytes:
        """Some more of its output, or nothing once it has ended."""

    async def last_words(self) -> str:
        """The end of its standard error, after it has ended."""

    async def close(self) -> None:
        """End every process in it and remove it."""


class Backend(Protocol):
    async def start(self) -> Channel:
        """Start the supervisor in a new sandbox, or raise Unavailable."""
