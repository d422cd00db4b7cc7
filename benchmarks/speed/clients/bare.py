"""The floors: the same requests and tools, with no log, no retries, no checks and no grading."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeAlias

import aiohttp
import httpx
import msgspec

from speed.clients.timing import Job, measure
from speed.desk.documents import KEY, REQUEST, SYSTEM, TOOLS, document
from speed.script import ANSWER, MODEL

Post: TypeAlias = Callable[[bytes], Awaitable[bytes]]

HEADERS = {"content-type": "application/json"}
PARAMETERS = {
    "type": "object",
    "properties": {"key": {"type": "string", "description": KEY}},
    "required": ["key"],
}
SCHEMAS = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": PARAMETERS}}
    for name, description in TOOLS.items()
]


async def episode(post: Post) -> bool:
    messages: list[Any] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": REQUEST}]
    while True:
        body = await post(msgspec.json.encode({"model": MODEL, "messages": messages, "tools": SCHEMAS}))
        message = msgspec.json.decode(body)["choices"][0]["message"]
        if "tool_calls" not in message:
            return bool(message["content"] == ANSWER)
        [call] = message["tool_calls"]
        result = msgspec.json.encode(document(**msgspec.json.decode(call["function"]["arguments"])))
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result.decode()}]


async def posts(job: Job, stack: AsyncExitStack) -> list[Post]:
    """One for each worker."""
    url, context = f"{job.url}/chat/completions", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def through_httpx(transport: httpx.AsyncBaseTransport) -> Post:
        client = await stack.enter_async_context(httpx.AsyncClient(transport=transport, timeout=600))

        async def post(content: bytes) -> bytes:
            return (await client.post(url, content=content, headers=HEADERS)).content

        return post

    if job.variant == "httpx":
        # A client for each worker, because one pool rescans all its connections on every request.
        return [await through_httpx(httpx.AsyncHTTPTransport(verify=context)) for _ in range(job.concurrency)]
    if job.variant == "httpx-aiohttp":
        from httpx_aiohttp import AiohttpTransport  # only the peers' environment has it

        pool = AiohttpTransport(
            verify=context, limits=httpx.Limits(max_connections=None, keepalive_expiry=30)
        )
        return [await through_httpx(pool)] * job.concurrency
    session = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))

    async def post(content: bytes) -> bytes:
        async with session.post(url, data=content, headers=HEADERS) as response:
            return await response.read()

    return [post] * job.concurrency


async def play(job: Job) -> int:
    waiting = iter(range(job.episodes))

    async def work(post: Post) -> int:
        return sum([await episode(post) for _ in waiting])

    async with AsyncExitStack() as stack:
        return sum(await asyncio.gather(*map(work, await posts(job, stack))))


if __name__ == "__main__":
    measure(lambda job: asyncio.run(play(job)))
