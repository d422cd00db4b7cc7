"""The options of a model that works in a role, beside the agent's own, and the way to its Consultant."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from herakit.cli import options
from herakit.cli.wiring import connected
from herakit.engine.errors import InputError
from herakit.engine.models.connect import describe_model
from herakit.engine.models.settings import ModelSettings, parse_price
from herakit.engine.plans import ModelInfo
from herakit.engine.rollouts import Rollouts
from herakit.environments.simulated.traits import is_simulated
from herakit.environments.suites import Catalog
from herakit.evolution.consulting import REPAIRS, Consultant
from herakit.evolution.templates import Prompts

# In place of a model's name: the role is filled by search.
SEARCH = "search"


@dataclass(frozen=True)
class RoleModel:
    flag: str
    spec: str
    settings: ModelSettings
    prompts: Prompts
    repairs: int

    def info(self, pace: options.Pace) -> ModelInfo:
        """Its identity, with no key and no network."""
        info = describe_model(self.spec, self.settings)
        if pace.budget.cost is not None and info.price is None:
            raise InputError(
                f"--max-cost needs the price of {info.name}. Give {self.flag}-price IN,OUT, or use --max-calls."
            )
        return info

    @asynccontextmanager
    async def consultant(self, rollouts: Rollouts, pace: options.Pace) -> AsyncIterator[Consultant]:
        """It shares the log and the budget of `rollouts`."""
        log, meter = rollouts.log, rollouts.meter
        async with connected(self.spec, self.settings, Catalog(), log.reader.path) as model:
            yield Consultant(
                model, log, meter, self.prompts, repairs=self.repairs, concurrency=pace.concurrency
            )


def role_model(
    name: str, text: str, *, default: str | None = None
) -> Callable[[options.Command], options.Command]:
    """Adds `--NAME MODEL` with its settings. The command gets a RoleModel as NAME, or None for no model."""
    flag = f"--{name}"

    def build(
        role_spec: str | None,
        role_url: str | None,
        role_price: str | None,
        prompts: Path | None,
        repairs: int,
    ) -> RoleModel | None:
        if role_spec is None or (default == SEARCH and role_spec.strip().lower() == SEARCH):
            given = {f"{flag}-base-url": role_url, f"{flag}-price": role_price, "--prompts": prompts}
            if idle := next((option for option, value in given.items() if value is not None), None):
                raise InputError(f"{idle} has no effect without a model. Add {flag} openai:NAME.")
            return None
        if is_simulated(role_spec):
            raise InputError(
                f"The simulated agent can only play tasks. Give {flag} a real model, or batch:NAME."
            )
        price = None if role_price is None else parse_price(role_price)
        return RoleModel(
            flag, role_spec, ModelSettings(base_url=role_url, price=price), Prompts(prompts), repairs
        )

    return options.group(
        name,
        build,
        role_spec=click.option(flag, "role_spec", metavar="MODEL", default=default, help=text),
        role_url=click.option(f"{flag}-base-url", "role_url", help="As --base-url, for that model."),
        role_price=click.option(
            f"{flag}-price", "role_price", metavar="IN,OUT[,CACHED]", help="As --price, for that model."
        ),
        prompts=click.option(
            "--prompts",
            type=click.Path(path_type=Path),
            help="A folder of prompts that replace built-in ones.",
        ),
        repairs=click.option(
            "--repairs",
            type=click.IntRange(0, 20),
            default=REPAIRS,
            help="How often its reply may be sent back.",
        ),
    )
