"""One harness against a baseline, on a model that it was not evolved for."""

from collections.abc import Sequence

import msgspec

from herakit.engine.errors import RunStopped, Waiting
from herakit.engine.plans import RunOptions
from herakit.engine.rollouts import plan_run
from herakit.environments.cases import CertifiedPair
from herakit.evolution.arena import Stage
from herakit.harness.folder import HarnessFiles
from herakit.replay.comparison import GATED, Difference, compare
from herakit.replay.results import RunResult, summarize
from herakit.replay.scores import Score, Tally, tally


class Arm(msgspec.Struct, frozen=True):
    result: RunResult
    tokens_per_episode: float | None
    cost_per_episode: float | None
    # The cost of all episodes, over the trials in which Pair was scored.
    cost_per_solved_pair: float | None


class Transfer(msgspec.Struct, frozen=True):
    model: str
    simulated: bool
    base: Arm
    harness: Arm
    # Empty while either run is incomplete.
    differences: dict[Score, Difference]
    # The scores that fell at all, and those that fell by more than chance explains.
    worse: list[Score]
    regressions: list[Score]
    stopped: str | None


async def transfer(
    stage: Stage,
    suite: str,
    cases: Sequence[CertifiedPair],
    baseline: HarnessFiles,
    harness: HarnessFiles,
    options: RunOptions,
) -> Transfer:
    """A model that cannot be reached gives an incomplete result, so that the others can still be tried."""
    runs, arms = [], []
    stopped: RunStopped | None = None
    for files in (baseline, harness):
        plan, paid = plan_run(suite, cases, stage.model.info, files, options), stage.rollouts.meter.calls
        try:
            # Both arms go into one batch.
            if stopped is None or isinstance(stopped, Waiting):
                await stage.run(plan, cases, files)
        except RunStopped as stop:
            stopped = stop
        runs.append(tally(stage.log, plan))
        arms.append(
            _arm(summarize(stage.log, runs[-1], model_calls=stage.rollouts.meter.calls - paid), runs[-1])
        )
    differences = compare(runs[0], runs[1]) if all(run.complete for run in runs) else {}
    gated = {score: differences[score] for score in GATED if score in differences}
    return Transfer(
        stage.model.info.name,
        stage.model.info.simulated,
        arms[0],
        arms[1],
        differences,
        [score for score, change in gated.items() if change.value < 0],
        [score for score, change in gated.items() if change.is_regression],
        None if stopped is None else str(stopped),
    )


def _arm(result: RunResult, run: Tally) -> Arm:
    solved = sum(count.passed for count in run.counts["pair"].values())
    return Arm(
        result,
        result.tokens / result.scored if result.tokens is not None and result.scored else None,
        result.cost / result.scored if result.cost is not None and result.scored else None,
        result.cost / solved if result.cost is not None and solved and result.complete else None,
    )
