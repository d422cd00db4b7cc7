"""`herakit ablate`."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from herakit.cli import DONE, evolving, options
from herakit.cli.compare import gap_cell
from herakit.cli.estimates import estimate, say_estimate
from herakit.cli.output import SIMULATED, say, say_json, say_table, warn, with_interval
from herakit.cli.wiring import connected, model_info, rollouts_on
from herakit.engine.models.settings import ModelSettings
from herakit.engine.plans import Limits, Side
from herakit.environments.cases import CertifiedPair
from herakit.environments.suites import Catalog
from herakit.evolution.ablation import SAME_TOKENS, Row, Spread, ablate
from herakit.evolution.arena import Stage
from herakit.evolution.options import SETTINGS, EvolutionOptions
from herakit.evolution.splits import Splits


@click.command()
@evolving.suites
@options.model
@click.option("--seeds", type=click.IntRange(1, 100), default=1, help="How often each evolution is repeated.")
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
    seeds: int,
    chosen: EvolutionOptions,
    pace: options.Pace,
    limits: Limits,
    settings: ModelSettings,
    log: Path,
    as_json: bool,
) -> int:
    """Compare the paper's six settings, `guarded` unevolved, and `base` given the same tokens.

    A budget stops it, and the same command goes on: fitting rounds to a budget would treat settings unequally.
    """
    catalog, chosen = Catalog(), replace(chosen, limits=limits)
    info = model_info(model, settings, catalog, pace)
    splits = suites.resolve(catalog)
    evolving.announce_protocol(chosen)
    if pace.dry_run:
        return say_estimate(
            estimate(_most_episodes(splits, chosen, seeds), info, limits.turns),
            as_json,
            upto="at most about ",
        )
    async with connected(model, settings, catalog, log) as agent, rollouts_on(log, pace) as rollouts:
        rows = await ablate(Stage(rollouts, agent, catalog), splits, chosen, seeds, warn)
    if as_json:
        facts = {"model": info.name, "simulated": info.simulated, "seeds": seeds, "held_out": splits.held_out}
        say_json({"settings": rows, **facts, "model_calls": rollouts.meter.calls})
        return DONE
    say(f"{info.name}{' (simulated)' * info.simulated} on {len(splits.test)} test pairs. Seeds: {seeds}.\n")
    _say_rows(rows)
    if seeds == 1:
        say("With one seed, the luck of an evolution is not in the intervals. Give --seeds 3 or more.")
    say(f"Model calls made now: {rollouts.meter.calls:,}.")
    if info.simulated:
        say(SIMULATED)
    return DONE


def _most_episodes(
    splits: Splits, chosen: EvolutionOptions, seeds: int
) -> Iterator[tuple[CertifiedPair, Side]]:
    for _ in range(seeds):
        for setting in SETTINGS:
            yield from evolving.most_episodes(splits, replace(chosen, setting=setting))


def _say_rows(rows: list[Row]) -> None:
    scores = [score for score in ("abstain", "act", "pair", "decoy") if score in rows[0].rates]
    table = (
        [
            row.setting
            + (
                f" ({'/'.join(map(str, sorted(set(row.votes))))} votes)" if row.setting == SAME_TOKENS else ""
            ),
            *(_cell(row.rates[score]) for score in scores),
            None if row.setting == "base" else with_interval(row.gain[0], row.gain[1:], "+"),
            None if row.setting == "base" else gap_cell(row.detectable),
            None if row.tokens_per_episode is None else f"{row.tokens_per_episode:,.0f}",
        ]
        for row in rows
    )
    say_table(
        ["setting", *map(str.capitalize, scores), "Pair - base [95%]", "detectable", "tokens/episode"], table
    )
    say(
        "\nRates are means over seeds, with their range. `detectable` is the smallest true gap to base, in points"
    )
    say("of Pair, that this experiment would show four times in five.")


def _cell(spread: Spread) -> str:
    return f"{spread.mean:5.1f}" + (
        f" ({spread.least:.0f}-{spread.most:.0f})" if spread.deviation is not None else ""
    )
