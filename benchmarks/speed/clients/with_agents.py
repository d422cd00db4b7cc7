"""The OpenAI Agents SDK, with tracing off. It keeps no log and grades nothing."""

import asyncio
import json

from agents import (
    Agent,
    FunctionTool,
    OpenAIChatCompletionsModel,
    Runner,
    function_tool,
    set_trace_processors,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

from speed.clients.timing import Job, measure
from speed.desk.documents import KEY, REQUEST, SYSTEM, TOOLS, document
from speed.script import ANSWER, MODEL


def make_tool(name: str, description: str) -> FunctionTool:
    async def read(key: str) -> str:
        return json.dumps(document(key), separators=(",", ":"))

    read.__doc__ = f"{description}\n\nArgs:\n    key: {KEY}"
    return function_tool(read, name_override=name)


async def play(job: Job) -> int:
    async with AsyncOpenAI(base_url=job.url, api_key="none") as client:
        tools = [make_tool(*tool) for tool in TOOLS.items()]
        agent = Agent(
            "desk", instructions=SYSTEM, tools=tools, model=OpenAIChatCompletionsModel(MODEL, client)
        )
        waiting = iter(range(job.episodes))

        async def work() -> int:
            return sum([(await Runner.run(agent, REQUEST)).final_output == ANSWER for _ in waiting])

        return sum(await asyncio.gather(*(work() for _ in range(job.concurrency))))


if __name__ == "__main__":
    set_tracing_disabled(True)
    set_trace_processors([])
    measure(lambda job: asyncio.run(play(job)))
