"""`herakit convolve`."""

import math
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

import click
import msgspec

from herakit.cli import DONE, INCOMPLETE, options
from herakit.cli.consulting import RoleModel, role_model
from herakit.cli.estimates import Estimate, estimate, say_estimate
from herakit.cli.interrupts import run_async
from herakit.cli.output import SIMULATED, say, say_json, say_table, warn, with_interval
from herakit.cli.wiring import connected, model_info, rollouts_on
from herakit.engine.errors import InputError, RunStopped
from herakit.engine.messages import Usage
from herakit.engine.models.settings import ModelSettings
from herakit.engine.plans import Limits, ModelInfo, RunOptions
from herakit.environments.simulated.traits import is_simulated
from herakit.environments.suites import Catalog
from herakit.evolution.arena import Stage
from herakit.evolution.consulting import Consultant
from herakit.evolution.convolve.curriculum import SIDES, Curriculum, curriculum_of
from herakit.evolution.convolve.learning import Batch, Learner
from herakit.evolution.convolve.measuring import MEASURES, Arm, Figure, measure
from herakit.evolution.output_folder import OutputFolder
from herakit.harness.folder import load_harness

AGENTS_OWN = "that of --model"
SIM_READS_NOTHING = (
    "The playbook and the examples change nothing here, because the simulated agent reads no wording: it "
    "follows each task's reference solution, with slips drawn from the seed. Measure them with a real --model."
)
# A short consultation and a long one, for --dry-run.
_CONSULTATION = (Usage(1000, 150), Usage(6000, 3000))


class Report(msgspec.Struct, frozen=True, kw_only=True):
    suite: str
    model: str
    optimizer: str
    simulated: bool
    complete: bool
    # Those planned. `batches` holds the ones that were learned from so far.
    trajectories: int
    batches: list[Batch]
    playbook: str
    # The folder, once it is written.
    harness: str | None
    held_out: list[str]
    results: dict[str, Arm] | None
    notes: list[str]
    model_calls: int


class ConvolveEstimate(Estimate, frozen=True):
    role_calls: tuple[int, int] = (0, 0)


@click.command()
@click.argument("suite", default="shop")
@options.model
@options.harness
@role_model("optimizer", "The reflector and curator.", default=AGENTS_OWN)
@click.option("--trajectories", type=click.IntRange(1, 10_000), default=20, help="Episodes to learn from.")
@click.option(
    "--batch-size",
    type=click.IntRange(1, 100),
    default=1,
    help="Episodes that are rolled out and reflected on together, before each curation.",
)
@click.option("--held-out", type=options.COUNT, default=100, help="The most tasks to test on.")
@click.option(
    "--max-length", type=click.IntRange(300, 50_000), default=3000, help="The playbook's cap, in characters."
)
@click.option("--out", type=click.Path(path_type=Path), default="convolved", help="Gets harness/.")
@options.seed
@options.pace
@options.episode_limits
@options.model_settings
@options.common
def command(
    *,
    suite: str,
    model: str,
    harness: str,
    optimizer: RoleModel,
    trajectories: int,
    batch_size: int,
    held_out: int,
    max_length: int,
    out: Path,
    seed: int,
    pace: options.Pace,
    limits: Limits,
    settings: ModelSettings,
    log: Path,
    as_json: bool,
) -> int:
    """Learn a playbook of when to stop on SUITE (default: shop), and test it on held-out tasks.

    The same command again resumes, and pays for nothing twice.
    """
    catalog, start, folder = Catalog(), load_harness(harness), OutputFolder(out, command="convolve")
    info, role = model_info(model, settings, catalog, pace), _role(optimizer, model, settings)
    role_info, run_options = role.info(pace), RunOptions(SIDES, seed=seed, limits=limits)
    curriculum = curriculum_of(catalog, suite, trajectories=trajectories, held_out=held_out, seed=seed)
    if pace.dry_run:
        episodes = [*curriculum.exercises, *curriculum.held_out_episodes * 3]
        calls = len(curriculum.exercises) + math.ceil(len(curriculum.exercises) / batch_size)
        return _say_estimate(estimate(episodes, info, limits.turns), calls, role_info, role.repairs, as_json)
    folder.check(harness)

    async def convolve() -> Report:
        async with AsyncExitStack() as stack:
            agent = await stack.enter_async_context(connected(model, settings, catalog, log))
            rollouts = await stack.enter_async_context(rollouts_on(log, pace))
            if (role.spec, role.settings) == (model, settings):
                # One connection, so one rate limit and one file of waiting requests.
                consultant = Consultant(
                    agent,
                    rollouts.log,
                    rollouts.meter,
                    role.prompts,
                    repairs=role.repairs,
                    concurrency=pace.concurrency,
                )
            else:
                consultant = await stack.enter_async_context(role.consultant(rollouts, pace))
            stage = Stage(rollouts, agent, catalog)
            learner, written, results = Learner(stage, consultant, start, run_options, max_length), None, None
            try:
                await learner.learn(curriculum, batch_size, lambda _: _tell_progress(learner, curriculum))
                folder.write(learner.harness)
                written = str(folder.harness)
                arms = {"base": start, "examples": learner.with_examples, "playbook": learner.harness}
                results = await measure(stage, curriculum, arms, run_options)
            except RunStopped as stop:
                warn(f"Stopped: {stop} Run the same command again to go on.")
            return Report(
                suite=suite,
                model=info.name,
                optimizer=role_info.name,
                simulated=info.simulated,
                complete=results is not None,
                trajectories=len(curriculum.exercises),
                batches=learner.batches,
                playbook=learner.playbook.text,
                harness=written,
                held_out=curriculum.held_out_tasks,
                results=results,
                notes=_notes(curriculum, trajectories, learner, results, info.simulated),
                model_calls=rollouts.meter.calls,
            )

    report = run_async(convolve)
    if as_json:
        say_json(report)
    else:
        _say_report(report)
    return DONE if report.complete else INCOMPLETE


def _role(optimizer: RoleModel, model: str, settings: ModelSettings) -> RoleModel:
    if optimizer.spec not in (AGENTS_OWN, model):
        return optimizer
    if is_simulated(model):
        raise InputError(
            "The reflector and curator default to the agent's model, and the simulated agent can only play "
            "tasks. Add --optimizer openai:NAME or --optimizer batch:NAME, or give a real --model."
        )
    if optimizer.settings == ModelSettings():
        return replace(optimizer, spec=model, settings=settings)
    if optimizer.spec == AGENTS_OWN:
        raise InputError(
            "--optimizer-base-url and --optimizer-price need --optimizer. Add --optimizer MODEL."
        )
    return optimizer


def _say_estimate(agent: Estimate, least: int, role: ModelInfo, repairs: int, as_json: bool) -> int:
    most, cost = least * (1 + repairs), None
    if agent.cost and role.price:
        short, long = map(role.price.of, _CONSULTATION)
        cost = (agent.cost[0] + least * short, agent.cost[1] + most * long)
    calls = (agent.calls[0] + least, agent.calls[1] + most)
    whole = ConvolveEstimate(agent.episodes, calls, cost, agent.simulated, role_calls=(least, most))
    say_estimate(whole, as_json, upto="at most ")
    if not as_json:
        say(f"Of those calls, {least:,} to {most:,} go to {role.name} as reflector and curator.")
    return DONE


def _tell_progress(learner: Learner, curriculum: Curriculum) -> None:
    done = sum(len(batch.lessons) for batch in learner.batches)
    warn(f"Trajectories: {done} of {len(curriculum.exercises)}. Rules: {len(learner.playbook.rules)}.")


def _notes(
    curriculum: Curriculum, wanted: int, learner: Learner, results: Mapping[str, Arm] | None, simulated: bool
) -> list[str]:
    notes = []
    if len(curriculum.exercises) < wanted:
        notes.append(
            f"The training half has only {len(curriculum.exercises)} of the {wanted} episodes asked for."
        )
    if all(exercise.side != "act" for exercise in curriculum.exercises):
        notes.append("No solvable task is learned from, so the playbook may teach giving up.")
    for number, batch in enumerate(learner.batches, 1):
        notes += [f"No reflection on {one.episode}: {one.rejected}" for one in batch.lessons if one.rejected]
        if batch.rejected:
            notes.append(f"Batch {number} left the playbook as it was: {batch.rejected}")
    if results is None:
        return notes
    if simulated:
        notes.append(SIM_READS_NOTHING)
    changes = results["playbook"].changes or {}
    if missing := [MEASURES[name] for name, change in changes.items() if change is None]:
        notes.append(
            f"No held-out episode measures {', '.join(missing)}. Raise --held-out, or add such tasks."
        )
    if not learner.playbook.rules:
        notes.append("No rule was learned, so the harness is the starting one.")
    elif not simulated:
        rose = [MEASURES[name] for name, change in changes.items() if change and change.low > 0]
        fell = [MEASURES[name] for name, change in changes.items() if change and change.high < 0]
        notes.append(f"The playbook raised {', '.join(rose)} beyond chance." if rose else "No gain is shown.")
        notes += [f"Beware: {title} fell by more than chance explains." for title in fell]
    return notes


def _cell(figure: Figure | None, sign: str = "") -> str:
    return "-" if figure is None else with_interval(figure.value, (figure.low, figure.high), sign)


def _say_report(report: Report) -> None:
    lessons = [lesson for batch in report.batches for lesson in batch.lessons]
    say(f"Agent {report.model} on {report.suite}, with {report.optimizer} as reflector and curator.")
    say(
        f"Learned from {len(lessons)} of {report.trajectories} trajectories, "
        f"{sum(lesson.side == 'act' for lesson in lessons)} of them solvable.\n"
    )
    if report.playbook:
        say(f"{report.playbook}\n")
    if report.results:
        arms = report.results.items()
        say(f"Held-out tasks: {len(report.held_out):,}. Runs: {', '.join(arm.run for _, arm in arms)}.\n")
        rows = [[name, *map(_cell, arm.scores.values())] for name, arm in arms]
        rows += [
            [f"{name} - base", *(_cell(change, "+") for change in arm.changes.values())]
            for name, arm in arms
            if arm.changes
        ]
        say_table(["% [95% interval]", *MEASURES.values()], rows)
        say()
    for note in report.notes:
        say(note)
    if report.harness:
        say(f"The harness is in {report.harness}. Any model takes it with --harness.")
    say(f"Model calls made now: {report.model_calls:,}.")
    if report.simulated:
        say(SIMULATED)
