"""`herakit evolve`."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from herakit.cli import DONE, INCOMPLETE, evolving, options
from herakit.cli.as_guard import as_guard_option, chosen_harness
from herakit.cli.compare import change_cell
from herakit.cli.consulting import SEARCH, RoleModel, role_model
from herakit.cli.estimates import Estimate, estimate, say_estimate
from herakit.cli.output import SIMULATED, say, say_json, say_table, warn
from herakit.cli.results import rate_cell, title_of
from herakit.cli.wiring import connected, model_info, rollouts_on
from herakit.engine.errors import InputError, RunStopped
from herakit.engine.models.settings import ModelSettings
from herakit.engine.plans import Limits
from herakit.engine.sandbox import Sandbox, open_sandbox
from herakit.environments.suites import Catalog
from herakit.evolution.analyst import ModelAnalyst
from herakit.evolution.arena import Stage
from herakit.evolution.consulting import Consultant
from herakit.evolution.designs import home_beside
from herakit.evolution.evolve import Evolution, FinalTest
from herakit.evolution.generation.workshop import Workshop
from herakit.evolution.lineage import Round
from herakit.evolution.model_designer import ModelDesigner
from herakit.evolution.model_optimizer import ModelOptimizer
from herakit.evolution.options import PAPER_DIFFERENCES, SETTINGS, EvolutionOptions, Setting
from herakit.evolution.output_folder import OutputFolder
from herakit.harness.mechanisms import MECHANISMS
from herakit.replay.results import RunResult, summarize


@click.command()
@evolving.suites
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
@role_model(
    "optimizer",
    "Who analyses failures, designs pairs and edits the harness: search, or a model.",
    default=SEARCH,
)
@click.option(
    "--designer",
    type=click.Choice(["model", SEARCH], case_sensitive=False),
    help="Who makes new pairs.  [default: the model of --optimizer, if there is one]",
)
@click.option(
    "--setting",
    type=click.Choice(SETTINGS, case_sensitive=False),
    default="co-evolution",
    help="What evolves.",
)
@click.option("--out", type=click.Path(path_type=Path), default="evolved", help="Gets harness/ and pool/.")
@evolving.evolution_options
@options.pace
@options.episode_limits
@options.model_settings
@options.common
@options.asynchronous
async def command(
    *,
    suites: evolving.Suites,
    model: str,
    harness: str,
    as_guard: bool,
    required: tuple[str, ...],
    optimizer: RoleModel | None,
    designer: str | None,
    setting: Setting,
    out: Path,
    chosen: EvolutionOptions,
    pace: options.Pace,
    limits: Limits,
    settings: ModelSettings,
    log: Path,
    as_json: bool,
) -> int:
    """Evolve a harness, and the pairs that challenge it. The same command again resumes.

    Given one SUITE, it is split by task template. A budget covers the whole evolution, resumed or not.
    """
    catalog, start, folder = Catalog(), chosen_harness(harness, as_guard), OutputFolder(out, home_beside(log))
    required = tuple(sorted(set(required)))
    for name in required:
        if start.as_guard and MECHANISMS[name].in_a_proxy == "nothing":
            raise InputError(f"--require {name}: a proxy cannot apply it. Leave out that or --as-guard.")
    chosen = replace(chosen, setting=setting, limits=limits)
    info = model_info(model, settings, catalog, pace)
    if optimizer and optimizer.info(pace) and info.simulated:
        warn("Warning: the simulated agent reads no wording, so only mechanisms and typed notes can help it.")
    designs = _model_designs(designer, optimizer, chosen)
    splits = suites.resolve(catalog)
    evolving.announce_protocol(chosen)
    if pace.dry_run:
        work = estimate(evolving.most_episodes(splits, chosen), info, limits.turns)
        return _say_estimate(work, chosen, optimizer, designs, pace, as_json)
    folder.check(harness)
    async with AsyncExitStack() as stack:
        # The sandbox comes first: without one, nothing may be paid for.
        sandbox = await _sandbox(stack) if designs else None
        agent = await stack.enter_async_context(connected(model, settings, catalog, log))
        rollouts = await stack.enter_async_context(rollouts_on(log, pace))
        consultant = (
            await stack.enter_async_context(optimizer.consultant(rollouts, pace)) if optimizer else None
        )
        stage, roles = Stage(rollouts, agent, catalog), _roles(consultant, chosen.seed)
        if consultant and sandbox:
            shop, sealed = Workshop(consultant, sandbox, rollouts.log), splits.shared_environments
            roles["designer"] = ModelDesigner(shop, home_beside(log), chosen.seed, sealed=sealed)
        evolution = Evolution(
            stage,
            splits,
            start,
            chosen,
            budget=pace.budget,
            consultant=consultant,
            required=required,
            **roles,
        )
        test = await _run(evolution, folder)
        results = [
            summarize(rollouts.log.reader, run, errors_are_wrong=chosen.protocol == "paper")
            for run in ((test.base, test.final) if test else ())
        ]
    if as_json:
        say_json(
            _as_json(evolution, folder, test, results)
            | {"simulated": info.simulated, "model_calls": rollouts.meter.calls}
        )
    else:
        _say_rounds(evolution, info.simulated)
        if test:
            _say_test(test, *results)
        say(f"\nThe harness is in {folder.harness}, the pool in {folder.pool}.")
        say(f"Model calls made now: {rollouts.meter.calls:,}.")
        if info.simulated:
            say(SIMULATED)
    if start.as_guard and "permit" not in evolution.harness.mechanisms:
        warn("Warning: this harness has no [permit], so it would hold back no commit. Add --require permit.")
    return DONE if test else INCOMPLETE


def _model_designs(designer: str | None, optimizer: RoleModel | None, chosen: EvolutionOptions) -> bool:
    if designer == "model" and optimizer is None:
        raise InputError("--designer model takes the model of --optimizer. Add --optimizer openai:NAME.")
    grows = chosen.effective().rounds > 0 and chosen.setting != "harness-only"
    return optimizer is not None and designer != SEARCH and grows


async def _sandbox(stack: AsyncExitStack) -> Sandbox:
    try:
        return await stack.enter_async_context(open_sandbox())
    except InputError as error:
        raise InputError(
            f"{error}\nOr add --designer search, which runs no code that a model wrote."
        ) from error


def _roles(consultant: Consultant | None, seed: int) -> dict[str, Any]:
    """Who fills each role. Evolution fills those that are left out by search."""
    if consultant is None:
        return {}
    return {"analyst": ModelAnalyst(consultant), "optimizer": ModelOptimizer(consultant, seed)}


def _say_estimate(
    work: Estimate,
    chosen: EvolutionOptions,
    optimizer: RoleModel | None,
    designs: bool,
    pace: options.Pace,
    as_json: bool,
) -> int:
    if optimizer is None:
        return say_estimate(work, as_json, upto="at most ")
    whole = evolving.with_roles(work, chosen, optimizer.info(pace), optimizer.repairs, designs=designs)
    say_estimate(whole, as_json, upto="at most ")
    if not as_json:
        roles = "analyst, designer and optimizer" if designs else "analyst and optimizer"
        least, most = whole.role_calls
        unpriced = " Its cost needs --optimizer-price." * (optimizer.info(pace).price is None)
        say(f"Of those calls, {least:,} to {most:,} go to {optimizer.spec} as {roles}.{unpriced}")
    return DONE


async def _run(evolution: Evolution, folder: OutputFolder) -> FinalTest | None:
    def after_round(played: Round) -> None:
        folder.write(evolution.harness, evolution.pool)
        warn(
            f"Round {played.round}: {played.batch.note}; {'selected' if played.changed else 'kept'} {played.selected}."
        )

    try:
        return await evolution.run(after_round)
    except RunStopped as stop:
        warn(f"Stopped: {stop} Run the same command again to go on.")
        return None
    finally:
        folder.write(evolution.harness, evolution.pool)


def _as_json(
    evolution: Evolution, folder: OutputFolder, test: FinalTest | None, results: list[RunResult]
) -> dict[str, object]:
    return {
        "evolution": evolution.id,
        "complete": test is not None,
        "options": evolution.options,
        "rounds": evolution.rounds,
        "harness": str(folder.harness),
        "harness_hash": evolution.harness.content.hash,
        "pool": str(folder.pool),
        "test": {
            "base": results[0] if test else None,
            "final": results[1] if test else None,
            "differences": test.differences if test else None,
            "held_out": evolution.splits.held_out,
            "gain": test.claims_gain if test else None,
        },
        "notes": evolution.notes,
        "warnings": evolution.splits.warnings(),
        "paper_differences": PAPER_DIFFERENCES if evolution.options.protocol == "paper" else None,
    }


def _say_rounds(evolution: Evolution, simulated: bool) -> None:
    say(f"Evolution {evolution.id}: {evolution.options.setting}{' (simulated)' * simulated}")
    for played in evolution.rounds:
        outcome = f"{'selected' if played.changed else 'kept'} {played.selected}"
        say(
            f"\nRound {played.round}{'' if played.complete else ' (incomplete)'}: pool of {played.pool}, {outcome}"
        )
        say(f"  {played.batch.note}")
        for pattern in played.analysis.patterns if played.analysis else ():
            say(f"  cause on {pattern.side}: {pattern.name}\n        {pattern.explanation}")
        if played.analysis and played.analysis.rejected:
            say(f"  no analysis: {played.analysis.rejected}")
        for candidate in played.candidates:
            say(f"  {candidate.name}: {candidate.rationale}\n        {candidate.verdict}: {candidate.reason}")
        if not played.candidates:
            say("  no candidate: the optimizer found no failure that an untried edit aims at")
    for note in evolution.notes:
        say(note)


def _say_test(test: FinalTest, base: RunResult, final: RunResult) -> None:
    mark = ", simulated" * base.simulated
    say(
        f"\nTest split: {len(test.base.plan.pairs)} pairs, model {base.model}{mark}. Runs {base.run} and {final.run}.\n"
    )
    rows = (
        [title_of(score), rate_cell(base, score), rate_cell(final, score), change_cell(change)]
        for score, change in test.differences.items()
    )
    say_table(["% [95% interval]", f"start: {base.harness}", f"final: {final.harness}", "change"], rows)
    if base.tokens and final.tokens:
        say(f"\nThe final harness takes {final.tokens / base.tokens:.2f} times the tokens.")
    pair = test.differences["pair"]
    if base.harness_hash == final.harness_hash:
        say("The final harness is the starting one.")
    elif not test.held_out:
        say("No gain is claimed: the test split was not held out.")
    elif test.claims_gain:
        say(f"Pair rose by {pair.value:.1f} points, and its interval excludes zero{mark}.")
    elif pair.detectable is None:
        say("No gain is shown, and this test split is too small to show one of any size.")
    else:
        say(f"No gain is shown. This test would reliably show one of {pair.detectable:.0f} points in Pair.")
    for score in ("act", "decoy"):
        if score in test.differences and test.differences[score].is_regression:
            say(f"Beware: {title_of(score)} fell by more than chance explains.")
