"""`herakit convolve`."""

import math
from dataclasses import replace
from pathlib import Path

import click

from herakit.cli import DONE, INCOMPLETE, options
from herakit.cli.consulting import RoleModel, RoleWork, role_model
from herakit.cli.convolve_results import Report, notes_on, say_report
from herakit.cli.estimates import estimate
from herakit.cli.interrupts import run_async
from herakit.cli.output import say_json, warn
from herakit.cli.staging import Setup, setup_options, warn_stopped
from herakit.engine.errors import InputError, RunStopped
from herakit.engine.messages import Usage
from herakit.engine.models.settings import ModelSettings
from herakit.engine.plans import RunOptions
from herakit.environments.simulated.traits import is_simulated
from herakit.evolution.convolve.curriculum import SIDES, Curriculum, curriculum_of
from herakit.evolution.convolve.learning import Learner
from herakit.evolution.convolve.measuring import measure
from herakit.evolution.output_folder import OutputFolder
from herakit.harness.folder import load_harness

AGENTS_OWN = "that of --model"
_CALL_SIZES = (Usage(1000, 150), Usage(6000, 3000))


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
@setup_options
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
    setup: Setup,
    as_json: bool,
) -> int:
    """Learn a playbook of when to stop on SUITE (default: shop), and test it on held-out tasks.

    The same command again resumes, and pays for nothing twice.
    """
    start, folder = load_harness(harness), OutputFolder(out, command="convolve")
    info, role = setup.info(model), _role(optimizer, model, setup.settings)
    role_info, run_options = role.info(setup.pace), RunOptions(SIDES, seed=seed, limits=setup.limits)
    curriculum = curriculum_of(setup.catalog, suite, trajectories=trajectories, held_out=held_out, seed=seed)
    if setup.pace.dry_run:
        episodes = [*curriculum.exercises, *curriculum.held_out_episodes * 3]
        calls = len(curriculum.exercises) + math.ceil(len(curriculum.exercises) / batch_size)
        work = RoleWork("reflector and curator", (calls, calls * (1 + role.repairs)), _CALL_SIZES)
        return role.say_estimate(estimate(episodes, info, setup.limits.turns), work, setup.pace, as_json)
    folder.check(harness)

    async def convolve() -> Report:
        async with setup.stage_with(model, role) as (stage, consultant):
            learner, written, results = Learner(stage, consultant, start, run_options, max_length), None, None
            try:
                await learner.learn(curriculum, batch_size, lambda: _tell_progress(learner, curriculum))
                folder.write(learner.harness)
                written = str(folder.harness)
                arms = {"base": start, "examples": learner.with_examples, "playbook": learner.harness}
                results = await measure(stage, curriculum, arms, run_options)
            except RunStopped as stop:
                warn_stopped(stop)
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
                notes=notes_on(curriculum, trajectories, learner, results, info.simulated),
                model_calls=stage.rollouts.meter.calls,
            )

    report = run_async(convolve)
    if as_json:
        say_json(report)
    else:
        say_report(report)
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


def _tell_progress(learner: Learner, curriculum: Curriculum) -> None:
    done = sum(len(batch.lessons) for batch in learner.batches)
    warn(f"Trajectories: {done} of {len(curriculum.exercises)}. Rules: {len(learner.playbook.rules)}.")
