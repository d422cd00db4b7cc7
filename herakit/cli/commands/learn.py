"""`herakit learn`."""

import shlex
from pathlib import Path

import click
import msgspec

from herakit.cli import CHECK_FAILED, DONE, INCOMPLETE, options
from herakit.cli.options import recordings
from herakit.cli.options.experiments import TERMINAL, say_paid, warn_stopped
from herakit.cli.options.role_model import RoleModel, role_model
from herakit.cli.output import (
    progress_bar,
    say,
    say_json,
    say_some,
    say_table,
    warn,
)
from herakit.engine.errors import InputError, RunStopped
from herakit.engine.recordings.tools import Kinds
from herakit.engine.system.outputs import OutputFolder
from herakit.engine.system.signals import run_async
from herakit.engine.wording import counted
from herakit.environments.suites.catalog import Catalog
from herakit.evolution.learning.examples import Source
from herakit.evolution.learning.learning import STAGES, Count, Learned, Writer, learn
from herakit.evolution.learning.model_writer import ModelWriter
from herakit.evolution.learning.policy_writer import PolicyWriter
from herakit.evolution.learning.recordings import RecordingSource
from herakit.evolution.learning.search_writer import SearchWriter
from herakit.evolution.learning.tolerant_writer import TolerantWriter
from herakit.evolution.learning.worlds import SuiteSource
from herakit.evolution.roles.models import SEARCH
from herakit.harness.files import MANIFEST, load_harness
from herakit.harness.preconditions.outline import PRECONDITIONS
from herakit.replay.audit.report import guesses
from herakit.runner.pace import Pace
from herakit.runner.runner import Setup

_RECORDED = (".json", ".jsonl", ".ndjson", ".log")


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A folder for the harness.")
@click.option("--harness", default="base", help="The harness that gets the preconditions.")
@role_model("optimizer", "A model that writes the checks. By default they are searched for.", default=SEARCH)
@recordings.kinds
@options.local_pace
@options.common
def command(
    *,
    sources: tuple[str, ...],
    out: Path,
    harness: str,
    kinds: Kinds,
    optimizer: RoleModel | None,
    pace: Pace,
    log: Path,
    as_json: bool,
) -> int:
    """Write a harness whose preconditions hold the wrong commits of SOURCE.

    SOURCE is a suite, or files of recorded episodes with outcomes.
    No agent is called. The checks are scored on worlds or tasks that they were not learned from. Exits with 1 if no
    check was found.
    """
    start, source = load_harness(harness), ",".join(sources)
    writer_name = optimizer.info(pace).name if optimizer else SEARCH
    job = {"SOURCE": source, "--optimizer": writer_name, "--harness": harness}
    output = OutputFolder(out, "learn", job, entry=MANIFEST)
    output.check()
    if optimizer and log.resolve().is_relative_to(out.resolve()):
        raise InputError(f"The log would lie in {out}, which is for the harness alone. Give another --log.")
    examples, tools = _examples(sources, kinds)
    recorded = isinstance(examples, RecordingSource)
    if pace.dry_run:
        return _say_estimate(len(tools) * (optimizer.repairs + 1) if optimizer else 0, as_json)

    async def learn_with(writer: Writer) -> Learned:
        with progress_bar() as bar:
            bar.start("learning", STAGES)
            return await learn(examples, start.named("learned"), writer, bar.advance)

    async def work() -> tuple[Learned | None, int]:
        if optimizer is None:
            return await learn_with(TolerantWriter() if recorded else SearchWriter()), 0
        async with optimizer.open_client(Setup(log, pace, listener=TERMINAL)) as client:
            try:
                writer = PolicyWriter(client) if recorded else ModelWriter(client)
                return await learn_with(writer), client.meter.calls
            except RunStopped as stop:
                warn_stopped(stop)
                return None, client.meter.calls

    learned, calls = run_async(work)
    written = learned is not None and learned.harness.preconditions is not None
    if learned and written:
        with output.staged() as folder:
            learned.harness.write(folder)
    if as_json:
        say_json(_as_json(learned, out if written else None, calls))
    elif learned:
        _say(
            learned, f"audit {shlex.join(sources)}" if recorded else f"run {source}", out if written else None
        )
    if optimizer and not as_json:
        say_paid(calls)
    return DONE if written else CHECK_FAILED if learned else INCOMPLETE


def _examples(sources: tuple[str, ...], kinds: Kinds) -> tuple[Source, set[str]]:
    """The examples, and the names of their commit tools."""
    files = list(dict.fromkeys(Path(one) for one in sources if Path(one).suffix.lower() in _RECORDED))
    if not files:
        if kinds.read_only or kinds.commits:
            raise InputError(
                "--read-only and --commit are for recordings. A suite's tools say what they are."
            )
        source, catalog = ",".join(sources), Catalog()
        pairs = [case.pair for case in catalog.certified(catalog.suite(source))]
        tools = {tool.name for pair in pairs for tool in pair.instance.brief.tools if tool.kind == "commit"}
        return SuiteSource(source, catalog, pairs), tools
    if len(files) < len(set(sources)):
        raise InputError(f"Give either a suite, or files that end in {', '.join(_RECORDED)}.")
    recorded = RecordingSource(files, kinds)
    for line in guesses(recorded.kinds.taken):
        warn(line)
    if recorded.unread:
        warn(
            f"{counted(len(recorded.unread), 'record')} could not be read. The first is {recorded.unread[0]}"
        )
    return recorded, {one.commit.name for one in recorded.examples}


def _say_estimate(most: int, as_json: bool) -> int:
    if as_json:
        say_json({"calls": [0, most], "model_calls": 0})
    else:
        say(f"At most {most:,} model calls." if most else "No model would be called.")
    return DONE


def _as_json(learned: Learned | None, out: Path | None, calls: int) -> dict[str, object]:
    known = {"complete": learned is not None, "harness": out and str(out), "model_calls": calls}
    if learned is None:
        return known | dict.fromkeys(Count.__struct_fields__)
    return {
        **msgspec.structs.asdict(learned.total),
        **known,
        "harness_hash": out and learned.harness.content.hash,
        "made": learned.made,
        "by_tool": learned.by_tool,
        "missed": learned.missed,
        "unguarded": learned.unguarded,
    }


def _say(learned: Learned, trial: str, out: Path | None) -> None:
    if out is None:
        say(
            "No check was found that holds wrong commits and lets every right one pass, so nothing was written. "
            f"Try a model, with --optimizer, or write {PRECONDITIONS} yourself."
        )
        return
    if learned.by_tool:
        rows = {**learned.by_tool, "all": learned.total}
        rows |= {"without generated commits": learned.made} if learned.made != learned.total else {}
        say("On worlds or tasks that the checks were not learned from:\n")
        say_table(
            ["commits", "wrong ones held", "right ones held"],
            (
                [name, f"{c.wrong_held:,} of {c.wrong:,}", f"{c.right_held:,} of {c.right:,}"]
                for name, c in rows.items()
            ),
        )
        if (total := learned.total).wrong_unchecked or total.right_unchecked:
            say(
                f"\nThe recordings lack a lookup that the checks need, so {total.wrong_unchecked:,} of the wrong "
                f"commits and {total.right_unchecked:,} of the right ones are unchecked. A guard makes it itself."
            )
    else:
        say("The checks have no score: there are too few tasks, and no other worlds of them.")
    if learned.missed:
        say("\nWrong commits that got through:")
        say_some([f"  {count:,} where {cause}" for cause, count in learned.missed.items()])
    if learned.unguarded:
        say(
            "\nThese commits have no check, so nothing holds them. Tasks with wrong calls of them may teach one:"
        )
        say_some(learned.unguarded)
    say(f"\nWrote {out / PRECONDITIONS}. Read it, then try it: herakit {trial} --harness {out}")
