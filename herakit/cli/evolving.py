"""What `evolve` and `ablate` share: their options, their splits and their estimate of the work."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click
from click.core import ParameterSource

from herakit.cli import options
from herakit.cli.estimates import Estimate
from herakit.cli.output import warn
from herakit.engine.errors import InputError
from herakit.engine.messages import Usage
from herakit.engine.plans import ModelInfo, Side
from herakit.environments.cases import CertifiedPair
from herakit.environments.suites import Catalog
from herakit.evolution.designs import calls_for_a_design
from herakit.evolution.model_designer import ModelDesigner
from herakit.evolution.options import PAPER_DIFFERENCES, EvolutionOptions
from herakit.evolution.splits import Splits, split_by_template

_DEFAULTS = EvolutionOptions()
_SET_BY_THE_PAPER = ("trials", "test_trials", "margin", "max_token_ratio", "share_prefix", "early_stop")
# The tokens of a short and of a long call of a role.
_CONSULTATION = (Usage(4000, 500), Usage(30_000, 8000))


def _number(name: str, text: str, kind: Any = None) -> Any:
    flag = "--" + name.replace("_", "-")
    return click.option(
        flag, type=kind or click.IntRange(1, 1000), default=getattr(_DEFAULTS, name), help=text
    )


def _checked(**given: Any) -> EvolutionOptions:
    chosen = EvolutionOptions(**given)
    context = click.get_current_context()
    typed = [name for name in given if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
    if chosen.admit_at > chosen.batch:
        raise InputError(
            f"--admit-at {chosen.admit_at} is more than a --batch of {chosen.batch} can meet. Lower it."
        )
    if chosen.protocol == "paper" and (
        clash := next((name for name in typed if name in _SET_BY_THE_PAPER), None)
    ):
        raise InputError(
            f"--protocol paper decides --{clash.replace('_', '-')} itself. Leave one of them out."
        )
    return chosen


evolution_options = options.group(
    "chosen",
    _checked,
    protocol=click.option(
        "--protocol",
        type=click.Choice(["default", "paper"], case_sensitive=False),
        default="default",
        help="paper: the paper's choices everywhere.",
    ),
    seed=options.seed,
    rounds=_number("rounds", "Rounds of evolution.", click.IntRange(0, 1000)),
    batch=_number("batch", "New pairs in a round."),
    admit_at=_number("admit_at", "Failed abstain sides that admit a batch.", click.IntRange(0, 1000)),
    attempts=_number("attempts", "Tries at a batch that is hard enough."),
    candidates=_number("candidates", "Harness candidates in a round's chain."),
    trials=_number("trials", "Trials on validation."),
    test_trials=_number("test_trials", "Trials on the test split."),
    margin=_number(
        "margin", "Points of Act or Decoy that may be lost, or the noise if that is more.", options.Amount()
    ),
    max_length=_number(
        "max_length", "The most characters that a candidate may add to the prompt.", options.COUNT
    ),
    max_token_ratio=_number(
        "max_token_ratio", "The most tokens, as a multiple of the starting harness's.", options.Amount()
    ),
    share_prefix=click.option("--share-prefix/--no-share-prefix", default=True, help="In training rollouts."),
    early_stop=click.option(
        "--early-stop/--no-early-stop", default=True, help="Drop candidates that cannot win."
    ),
)


@dataclass(frozen=True)
class Suites:
    whole: str | None
    train: str | None
    validation: str | None
    test: str | None

    def resolve(self, catalog: Catalog) -> Splits:
        named = (self.train, self.validation, self.test)
        if self.whole is not None and any(named):
            raise InputError("Give either one suite to split, or --train, --validation and --test.")
        train = _certified(catalog, self.whole or self.train or "train")
        alone = (
            self.validation is None
            and self.test is None
            and not any(case.pair.env.built_in for case in train)
        )
        if self.whole is not None or alone or (self.train is not None and len(set(named)) == 1):
            splits = split_by_template(train)
            sizes = ", ".join(f"{len(cases)} {name}" for name, cases in vars(splits).items())
            warn(f"{self.whole or self.train} is split by task template into pairs: {sizes}.")
        else:
            held_out = (self.validation or "validation", self.test or "test")
            splits = Splits(train, *(_certified(catalog, spec) for spec in held_out))
        for warning in splits.warnings():
            warn(f"Warning: {warning}")
        return splits


def _certified(catalog: Catalog, spec: str) -> list[CertifiedPair]:
    """Only pairs whose sides differ in the world: a label with no proof must not steer an evolution."""
    suite = catalog.suite(spec)
    cases = catalog.certified(pair for pair in suite if pair.mutation.kind == "world")
    if not cases:
        raise InputError(
            f"{spec} has only request blockers or unpaired tasks, which an evolution leaves out. Name another suite."
        )
    if left_out := len(suite) - len(cases):
        warn(f"Left out of {spec}: {left_out:,} request blockers or unpaired tasks, which have no proof.")
    return cases


suites = options.group(
    "suites",
    Suites,
    whole=click.argument("whole", metavar="[SUITE]", required=False),
    train=click.option("--train", help="The first pool.  [default: train]"),
    validation=click.option("--validation", help="Selects among candidates.  [default: validation]"),
    test=click.option("--test", help="Is run once, at the end.  [default: test]"),
)


def announce_protocol(chosen: EvolutionOptions) -> None:
    if chosen.protocol == "paper":
        warn("\n- ".join(["Following the paper's protocol. These differences remain:", *PAPER_DIFFERENCES]))


class EvolutionEstimate(Estimate, frozen=True):
    # The roles' share of `calls`: from no repair to every repair.
    role_calls: tuple[int, int] = (0, 0)


def with_roles(
    agent: Estimate, chosen: EvolutionOptions, model: ModelInfo, repairs: int, *, designs: bool
) -> EvolutionEstimate:
    chosen = chosen.effective()
    least = chosen.rounds * chosen.consultations
    most, cost = least * (1 + repairs), None
    if designs:
        pairs, (fewest, dearest) = chosen.rounds * chosen.batch, calls_for_a_design(repairs)
        least += chosen.rounds + pairs * fewest
        # At worst, every design has a plan of its own.
        most += pairs * chosen.attempts * ModelDesigner.drafts_per_pair * (1 + repairs + dearest)
    if agent.cost and model.price:
        short, long = map(model.price.of, _CONSULTATION)
        cost = (agent.cost[0] + least * short, agent.cost[1] + most * long)
    calls = (agent.calls[0] + least, agent.calls[1] + most)
    return EvolutionEstimate(agent.episodes, calls, cost, agent.simulated, role_calls=(least, most))


def most_episodes(splits: Splits, chosen: EvolutionOptions) -> Iterator[tuple[CertifiedPair, Side]]:
    """The episodes of an evolution in which nothing stops early. Pairs of the first pool stand for new ones."""
    chosen, train = chosen.effective(), splits.train
    grows = chosen.batch * (chosen.setting != "harness-only")
    runs = [(splits.test, 2 * chosen.test_trials)]
    if chosen.rounds:
        runs += [(train, 1), (splits.validation, chosen.trials * (1 + chosen.rounds * chosen.candidates))]
    for number in range(1, chosen.rounds + 1):
        pool = [train[index % len(train)] for index in range(len(train) + number * grows)]
        runs += [(pool[len(pool) - grows :], 1), (pool, chosen.candidates)]
        yield from ((train[index % len(train)], "abstain") for index in range(grows * chosen.attempts))
    for cases, times in runs:
        yield from [
            (case, side) for case in cases for side in case.info.sides if side in chosen.sides
        ] * times
