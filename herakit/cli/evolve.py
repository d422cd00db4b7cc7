"""`herakit evolve`."""

from pathlib import Path

import click
from msgspec.structs import replace

from herakit.cli import DONE, INCOMPLETE, options
from herakit.cli.as_guard import as_guard_option, chosen_harness
from herakit.cli.casting import Roles, role_options
from herakit.cli.evolve_results import Evolved, Tested, outcome_of
from herakit.cli.evolving import announce_protocol, evolution_options
from herakit.cli.interrupts import run_async
from herakit.cli.output import say_json, warn
from herakit.cli.splitting import Suites, suite_options
from herakit.cli.staging import Setup, setup_options, warn_stopped
from herakit.engine.errors import InputError, RunStopped
from herakit.engine.log.reader import LogReader
from herakit.evolution.designs import home_beside
from herakit.evolution.evolve import Evolution
from herakit.evolution.lineage import Round
from herakit.evolution.options import SETTINGS, EvolutionOptions, Setting
from herakit.evolution.output_folder import OutputFolder
from herakit.harness.mechanisms import MECHANISMS
from herakit.replay.results import summarize


@click.command()
@suite_options
@options.model
@options.harness
@as_guard_option
@click.option(
    "--require",
    "required",
    multiple=True,
    type=click.Choice(list(MECHANISMS), case_sensitive=False),
    metavar="MECHANISM",
    help="Switch it on from the start and keep it on, as in --require permit.",
)
@role_options
@click.option(
    "--setting",
    type=click.Choice(SETTINGS, case_sensitive=False),
    default="co-evolution",
    help="What evolves.",
)
@click.option("--out", type=click.Path(path_type=Path), default="evolved", help="Gets harness/ and pool/.")
@evolution_options
@setup_options
def command(
    *,
    suites: Suites,
    model: str,
    harness: str,
    as_guard: bool,
    required: tuple[str, ...],
    roles: Roles,
    setting: Setting,
    out: Path,
    chosen: EvolutionOptions,
    setup: Setup,
    as_json: bool,
) -> int:
    """Evolve a harness, and the pairs that challenge it. The same command again resumes.

    Given one SUITE, it is split by task template. A budget covers the whole evolution, resumed or not.
    """
    start, required = chosen_harness(harness, as_guard), tuple(sorted(set(required)))
    for name in required:
        if start.as_guard and MECHANISMS[name].in_a_proxy == "nothing":
            raise InputError(f"--require {name}: a proxy cannot apply it. Leave out that or --as-guard.")
    chosen, info = replace(chosen, setting=setting, limits=setup.limits), setup.info(model)
    roles, splits = roles.fitted_to([chosen], info, setup), suites.resolve(setup.catalog)
    announce_protocol(chosen)
    if setup.pace.dry_run:
        return roles.say_estimate([chosen], splits, info, setup, as_json)
    folder = OutputFolder(out, home_beside(setup.log))
    folder.check(harness)

    async def evolve() -> Evolved:
        async with roles.staged(model, splits, setup) as (stage, cast_for):
            cast, budget = cast_for(chosen.seed), setup.pace.budget
            evolution = Evolution(stage, splits, start, chosen, cast=cast, budget=budget, required=required)
            tested = await _run(evolution, folder, stage.log)
            return Evolved(evolution, folder, tested, info.simulated, stage.rollouts.meter.calls)

    evolved = run_async(evolve)
    if as_json:
        say_json(evolved.as_json())
    else:
        evolved.say()
    if start.as_guard and "permit" not in evolved.evolution.harness.mechanisms:
        warn("Warning: this harness has no [permit], so it would hold back no commit. Add --require permit.")
    return DONE if evolved.tested else INCOMPLETE


async def _run(evolution: Evolution, folder: OutputFolder, log: LogReader) -> Tested | None:
    def after_round(played: Round) -> None:
        folder.write(evolution.harness, evolution.pool)
        warn(f"Round {played.round}: {played.batch.note}; {outcome_of(played)}.")

    try:
        test = await evolution.run(after_round)
    except RunStopped as stop:
        warn_stopped(stop)
        return None
    finally:
        folder.write(evolution.harness, evolution.pool)
    wrong = evolution.options.errors_are_wrong
    return Tested(test, *(summarize(log, run, errors_are_wrong=wrong) for run in (test.base, test.final)))
