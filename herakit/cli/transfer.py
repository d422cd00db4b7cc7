"""`herakit transfer`."""

from contextlib import AsyncExitStack
from pathlib import Path

import click

from herakit.cli import DONE, INCOMPLETE, options
from herakit.cli.compare import change_cell
from herakit.cli.estimates import Estimate, estimate_run, say_estimate
from herakit.cli.output import SIMULATED, money, say, say_json, say_table, warn
from herakit.cli.results import rate_cell, title_of
from herakit.cli.wiring import connected, model_info, rollouts_on
from herakit.engine.models.settings import ModelSettings
from herakit.engine.plans import Limits, RunOptions, Side
from herakit.engine.rollouts import plan_run
from herakit.environments.suites import Catalog
from herakit.evolution.arena import Stage
from herakit.evolution.transfer import Arm, Transfer, transfer
from herakit.harness.folder import load_harness
from herakit.replay.scores import Score

_SHOWN: tuple[Score, ...] = ("abstain", "act", "pair", "decoy", "over_abstain")


@click.command()
@click.argument("suite", default="test")
@click.option("--harness", required=True, help="The harness to try: a built-in one or a folder.")
@click.option("--baseline", default="base", help="The harness to compare it with.")
@click.option("--model", "models", multiple=True, required=True, help="Give it once for each model.")
@options.sides
@options.trials
@options.seed
@options.pace
@options.episode_limits
@options.model_settings
@options.common
@options.asynchronous
async def command(
    *,
    suite: str,
    harness: str,
    baseline: str,
    models: tuple[str, ...],
    sides: tuple[Side, ...],
    trials: int,
    seed: int,
    pace: options.Pace,
    limits: Limits,
    settings: ModelSettings,
    log: Path,
    as_json: bool,
) -> int:
    """Run a harness and a baseline on SUITE with each model, and flag every model that got worse.

    Models with their own addresses or prices are best named in herakit.toml.
    """
    catalog, harnesses = Catalog(), (load_harness(baseline), load_harness(harness))
    infos = {model: model_info(model, settings, catalog, pace) for model in models}
    cases, chosen = catalog.certified(catalog.suite(suite)), RunOptions(sides, trials, seed, limits=limits)
    if pace.dry_run:
        plans = (
            plan_run(suite, cases, info, files, chosen) for info in infos.values() for files in harnesses
        )
        return say_estimate(_summed([estimate_run(plan, cases, log) for plan in plans]), as_json)
    async with AsyncExitStack() as stack:
        # All are opened first, so that a missing key is found before anything is paid.
        agents = [
            await stack.enter_async_context(connected(model, settings, catalog, log)) for model in infos
        ]
        rollouts = await stack.enter_async_context(rollouts_on(log, pace))
        results = [
            await transfer(Stage(rollouts, agent, catalog), suite, cases, *harnesses, chosen)
            for agent in agents
        ]
    for result in results:
        if result.stopped:
            warn(f"Stopped on {result.model}: {result.stopped}")
    if as_json:
        say_json(
            {
                "models": results,
                "simulated": any(r.simulated for r in results),
                "model_calls": rollouts.meter.calls,
            }
        )
    else:
        _say(results)
    return DONE if all(result.differences for result in results) else INCOMPLETE


def _summed(parts: list[Estimate]) -> Estimate:
    costs = [part.cost for part in parts if part.cost is not None]
    return Estimate(
        sum(part.episodes for part in parts),
        (sum(part.calls[0] for part in parts), sum(part.calls[1] for part in parts)),
        (sum(low for low, _ in costs), sum(high for _, high in costs)) if len(costs) == len(parts) else None,
        any(part.simulated for part in parts),
    )


def _say(results: list[Transfer]) -> None:
    for result in results:
        arms = (result.base, result.harness)
        rows = [
            [
                title_of(score),
                *(rate_cell(arm.result, score) for arm in arms),
                change_cell(result.differences[score]) if result.differences else "-",
            ]
            for score in _SHOWN
            if score in result.base.result.intervals | result.base.result.bounds
        ]
        rows += ([name, *cells, ""] for name, *cells in zip(_COSTS, *map(_costs, arms), strict=True))
        say_table(
            [
                result.model + " (simulated)" * result.simulated,
                *(arm.result.harness for arm in arms),
                "change",
            ],
            rows,
        )
        say()
    for result in results:
        if not result.differences:
            say(f"INCOMPLETE: {result.model}. The same command goes on from here.")
        elif result.worse:
            falls = (
                title_of(s) + (" (beyond chance)" if s in result.regressions else " (within chance)")
                for s in result.worse
            )
            say(f"WORSE: {result.model} on {', '.join(falls)}")
    if all(result.differences and not result.worse for result in results):
        say("No model got worse on Act, Abstain, Pair or Decoy.")
    if any(result.simulated for result in results):
        say(SIMULATED)


_COSTS = ("Tokens per episode", "Cost per episode", "Cost per solved pair")


def _costs(arm: Arm) -> tuple[str, str, str]:
    tokens = "unknown" if arm.tokens_per_episode is None else f"{arm.tokens_per_episode:,.0f}"
    return tokens, money(arm.cost_per_episode), money(arm.cost_per_solved_pair)
