"""The control for extra tokens: several episodes of a plain harness, of which the commonest outcome counts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from herakit.engine.events import Graded
from herakit.engine.log.reader import LogReader
from herakit.engine.plans import RunPlan, Side
from herakit.replay.scores import Tally, trials_of


def votes_for(token_ratio: float) -> int:
    """The smallest odd number of episodes that takes at least this many times the tokens of one."""
    return max(1, math.ceil(token_ratio - 1e-9)) | 1


def by_majority(log: LogReader, plan: RunPlan, votes: int) -> Tally:
    """Each `votes` trials of the plan count as one. The vote sees outcomes, never verdicts."""
    counted = Tally(replace(plan, options=replace(plan.options, trials=plan.options.trials // votes)))
    for (pair, _), trials in groupby(
        enumerate(trials_of(log, plan)), key=lambda row: (row[1][0], row[0] // votes)
    ):
        ballots: dict[Side, list[Graded | None]] = defaultdict(list)
        for _, (_, trial) in trials:
            for side, graded in trial.items():
                ballots[side].append(graded)
        counted.add(pair, {side: _winner(cast) for side, cast in ballots.items()})
    return counted


def _winner(ballots: Sequence[Graded | None]) -> Graded | None:
    """The earliest episode with the commonest outcome. One with no report wins only if all have none."""
    finished = [graded for graded in ballots if graded is not None]
    standing = [graded for graded in finished if graded.status in ("completed", "blocked")] or finished
    counts = Counter(graded.verdict.outcome for graded in standing)
    return max(standing, key=lambda graded: counts[graded.verdict.outcome], default=None)
