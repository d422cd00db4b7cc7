"""Where an evolution plays harnesses on pairs: one model, one log, one account."""

from collections.abc import Sequence
from dataclasses import dataclass

from herakit.engine.errors import HerakitError, RunStopped
from herakit.engine.log.reader import LogReader
from herakit.engine.plans import RunOptions, RunPlan
from herakit.engine.protocols import Model
from herakit.engine.rollouts import Rollouts, plan_run
from herakit.environments.cases import CertifiedPair
from herakit.environments.suites import Catalog
from herakit.evolution.account import Account
from herakit.evolution.exhibits import exhibits_of
from herakit.evolution.lineage import Lineage
from herakit.evolution.roles import Findings
from herakit.harness.folder import HarnessFiles
from herakit.harness.runtime import open_harness
from herakit.replay.diagnosis import by_cause, diagnose
from herakit.replay.scores import Tally, open_errors, tally
from herakit.replay.verify import open_replayer


@dataclass(frozen=True)
class Stage:
    """What every experiment runs on."""

    rollouts: Rollouts
    model: Model
    catalog: Catalog

    @property
    def log(self) -> LogReader:
        return self.rollouts.log.reader

    async def run(self, plan: RunPlan, cases: Sequence[CertifiedPair], harness: HarnessFiles) -> None:
        async with open_harness(harness) as hooks:
            await self.rollouts.run(plan, cases, self.model, hooks)


class ReserveReached(HerakitError):
    """What is left of the budget is set aside for the final test."""


class Arena:
    def __init__(self, stage: Stage, lineage: Lineage, account: Account, *, errors_are_wrong: bool) -> None:
        self.stage, self.lineage, self.account = stage, lineage, account
        # The episodes that must stay affordable.
        self.reserve = 0
        self._errors_are_wrong = errors_are_wrong

    def plan(
        self, suite: str, cases: Sequence[CertifiedPair], harness: HarnessFiles, options: RunOptions
    ) -> RunPlan:
        return plan_run(suite, cases, self.stage.model.info, harness, options)

    async def play(
        self, suite: str, cases: Sequence[CertifiedPair], harness: HarnessFiles, options: RunOptions
    ) -> Tally:
        plan = self.plan(suite, cases, harness, options)
        if self.reserve and (unplayed := self.account.unplayed(plan)) > max(
            0, self.account.episodes_left() - self.reserve
        ):
            raise ReserveReached(f"{unplayed} more episodes would eat into the final test's share")
        # Under the paper's protocol an error is a result, so one that is on record is not tried again.
        logged = self.lineage.upcoming("played")
        errored = logged["errored"] if logged else await self._run(plan, cases, harness)
        await self.lineage.record("played", {"run": plan.id, "harness": plan.harness, "errored": errored})
        self.account.book(self.stage.log, plan)
        return tally(self.stage.log, plan, without=set(errored))

    def afford(self, consultations: int) -> None:
        if consultations and self.reserve and self.account.episodes_left(consultations) < self.reserve:
            raise ReserveReached(
                f"{consultations} more calls of the designer would eat into the final test's share"
            )

    async def findings(self, played: Tally, pool: Sequence[CertifiedPair]) -> Findings:
        async with open_replayer(self.stage.log, played.plan, self.stage.catalog) as replayer:
            causes = by_cause(await diagnose(replayer))
        return Findings(pool, causes, exhibits_of(self.stage.log, played.plan, pool, causes))

    async def _run(self, plan: RunPlan, cases: Sequence[CertifiedPair], harness: HarnessFiles) -> list[str]:
        await self.stage.run(plan, cases, harness)
        errors = open_errors(self.stage.log, plan)
        if errors and not self._errors_are_wrong:
            raise RunStopped(
                f"{len(errors)} episodes of {plan.id} errored, and nothing may be learned from an error. "
                f"The first: {next(iter(errors.values())).rstrip('.')}."
            )
        return sorted(errors)
