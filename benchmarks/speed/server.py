"""A Chat Completions server on loopback. It is a bare protocol, so that it costs less than any client."""

import asyncio
import re
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import cast

import msgspec

from speed.script import Request, completion

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")


class Server:
    """It answers after `latency` seconds. A subclass may do otherwise."""

    def __init__(self, latency: float = 0.0) -> None:
        self.latency, self.url = latency, ""
        self.requests = self.in_flight = self.most_in_flight = 0
        self.connections: set[asyncio.Transport] = set()
        self.random = Random(0)

    def handle(self, request: Request, size: int, client: asyncio.Transport) -> None:
        body = completion(request, size, self.token(request))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        if self.latency:
            asyncio.get_running_loop().call_later(self.latency, self._answer, client, body)
        else:
            self._answer(client, body)

    def token(self, request: Request) -> str:
        return self.random.randbytes(12).hex()

    def _answer(self, client: asyncio.Transport, body: bytes) -> None:
        self.in_flight -= 1
        respond(client, 200, body)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Serve from a thread. The measured client is always another process."""
        allow_many_sockets()
        loop = asyncio.new_event_loop()
        listener = loop.run_until_complete(
            loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, backlog=16384)
        )
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            listener.close()
            for connection in list(self.connections):
                connection.abort()
            loop.run_until_complete(asyncio.sleep(0))
            loop.close()


def respond(client: asyncio.Transport, status: int, body: bytes, headers: bytes = b"") -> None:
    if not client.is_closing():
        head = b"HTTP/1.1 %d -\r\ncontent-type: application/json\r\ncontent-length: %d\r\n" % (
            status,
            len(body),
        )
        client.write(head + headers + b"\r\n" + body)


def allow_many_sockets() -> None:
    """The clients inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


class _Connection(asyncio.Protocol):
    def __init__(self, server: Server) -> None:
        self._server, self._received = server, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._client = cast(asyncio.Transport, transport)
        self._server.connections.add(self._client)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.connections.discard(self._client)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, ended, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        # No client here pipelines, so what has arrived is at most one request.
        if ended and length and len(body) >= int(length[1]):
            self._received = b""
            self._server.requests += 1
            self._server.handle(msgspec.json.decode(body, type=Request), len(body), self._client)
