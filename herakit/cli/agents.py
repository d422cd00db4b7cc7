"""`herakit run --agent-command`, and the options that it shares with `serve`."""

import functools
import signal
import threading
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import anyio
import click
from click.core import ParameterSource

from herakit.cli import options
from herakit.cli.interrupts import run_async
from herakit.cli.output import progress_bar, say, say_json, warn
from herakit.engine.errors import InputError
from herakit.engine.extras import require
from herakit.engine.groups import ungrouped
from herakit.engine.log.reader import LogReader
from herakit.engine.log.schema import check_path
from herakit.engine.outside.command import AgentCommand
from herakit.engine.outside.identity import DEFAULT_CONCURRENCY, DEFAULT_SECONDS, agent_info
from herakit.engine.outside.runs import open_episodes
from herakit.engine.outside.sitting import Agent
from herakit.engine.plans import RunOptions, RunPlan
from herakit.harness.folder import HarnessFiles
from herakit.replay.outside import Examination, Outcome
from herakit.replay.results import RunResult

_OWN = ("--agent-name", "--agent-timeout")
# Any other option of `run` is about calls that herakit makes itself.
_ALLOWED = (
    *("--agent-command", *_OWN, "--harness", "--as-guard", "--sides", "--trials", "--seed", "--max-turns"),
    *("--concurrency", "--dry-run", "--log", "--json"),
)


class Seconds(options.Amount):
    def __init__(self) -> None:
        super().__init__()
        self.min_open = True


@dataclass(frozen=True)
class AgentOptions:
    command: str | None
    name: str | None
    seconds: float


agent_options = options.group(
    "agent",
    lambda agent_command, agent_name, agent_timeout: AgentOptions(agent_command, agent_name, agent_timeout),
    agent_command=click.option(
        "--agent-command",
        metavar="CMD",
        help="Score your own agent instead of a model. CMD is started once an episode, and finds its MCP server "
        "and task in {url}, {config}, {stdio_config}, {prompt} and {prompt_file}.",
    ),
    agent_name=click.option(
        "--agent-name", help="Its name and version. Another name starts afresh.  [default: its script's]"
    ),
    agent_timeout=click.option(
        "--agent-timeout",
        type=Seconds(),
        default=DEFAULT_SECONDS,
        metavar="SECONDS",
        help="For each episode.",
    ),
)


def given_flags() -> list[str]:
    """The options that the user wrote."""
    context = click.get_current_context()
    return [
        option.opts[0]
        for option in context.command.params
        if isinstance(option, click.Option)
        and context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
    ]


def check_flags(agent: AgentOptions) -> None:
    given = given_flags()
    if agent.command is None:
        _refuse(
            [flag for flag in given if flag in _OWN], "without --agent-command. Add that, or leave it out."
        )
    else:
        _refuse(
            [flag for flag in given if flag not in _ALLOWED],
            "with --agent-command: the agent is a process of its own, and calls its own model. Leave it out. "
            "The limits that apply are --max-turns, --agent-timeout and --concurrency.",
        )


def _refuse(flags: Collection[str], why: str) -> None:
    for flag in flags:
        raise InputError(f"{flag} has no effect {why}")


def run_agent(
    suite: str,
    harness: HarnessFiles,
    run: RunOptions,
    given: AgentOptions,
    pace: options.Pace,
    log: Path,
    as_json: bool,
) -> RunResult | None:
    """None after a dry run."""
    require("mcp")
    command = AgentCommand.parse(given.command or "")
    info = agent_info(command.name if given.name is None else given.name, given.seconds, command.hash)
    examination = Examination.of(suite, info, harness, run)
    if pace.dry_run:
        _say_work(examination.plan, log, as_json)
        return None
    from herakit.engine.mcp.launching import launch

    agent = Agent(info, functools.partial(launch, command), given.seconds)
    concurrency = pace.concurrency if "--concurrency" in given_flags() else DEFAULT_CONCURRENCY
    outcome = run_async(functools.partial(_unless_told_to_end, examination, agent, log, concurrency))
    if outcome is None:
        raise click.Abort
    for caution in outcome.cautions:
        warn(caution)
    if outcome.reused:
        warn(
            f"{outcome.reused:,} episodes were scored by an earlier command, and not run again. If the agent "
            "has changed since, give it a new --agent-name."
        )
    return outcome.result


async def _unless_told_to_end(
    examination: Examination, agent: Agent, log: Path, concurrency: int
) -> Outcome | None:
    """Agents run in sessions of their own, so they would outlive a signal that simply killed this process."""
    outcome = None
    with ungrouped(), progress_bar() as bar:
        async with anyio.create_task_group() as tasks:
            if threading.current_thread() is threading.main_thread():
                tasks.start_soon(_cancel_on_signal, tasks.cancel_scope)
            outcome = await examination.run(agent, log, concurrency, bar)
            tasks.cancel_scope.cancel()
    return outcome


async def _cancel_on_signal(scope: anyio.CancelScope) -> None:
    heeded = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is not signal.SIG_IGN]
    with anyio.open_signal_receiver(*heeded) as signals:
        await anext(signals)
        scope.cancel()


def _say_work(plan: RunPlan, log: Path, as_json: bool) -> None:
    check_path(log)
    episodes = plan.size
    if log.is_file() and log.stat().st_size:
        with LogReader(log) as reader:
            episodes = len(open_episodes(reader, plan))
    if as_json:
        unknown = {"calls": None, "cost": None}
        say_json({"episodes": episodes, **unknown, "simulated": False, "dry_run": True, "model_calls": 0})
    else:
        say(
            f"This would start {plan.model.name} for {episodes:,} episodes. Its model calls and their cost are "
            "unknown to herakit. Nothing was started."
        )
