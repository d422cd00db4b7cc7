"""Playing a branch's samples at once, and what they add up to."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import anyio
import msgspec

from herakit.engine.calls import Meter, PaidReplies
from herakit.engine.errors import InputError, RunStopped, Waiting, account_of
from herakit.engine.log.reader import LogReader
from herakit.engine.log.writer import Log
from herakit.engine.plans import EpisodeSpec, Side
from herakit.engine.protocols import Model
from herakit.replay import statistics
from herakit.replay.branching import Branch
from herakit.replay.forks import fork_info

# The samples of one branch are alike, so after this many errors in a row the rest would fail too.
MAX_ERRORS_IN_A_ROW = 20


class Sample(msgspec.Struct, frozen=True):
    id: str
    sample: int
    # How it ended, or "errored" or "unfinished".
    status: str
    passed: bool | None
    failure: str | None
    turns: int | None
    error: str | None


class ForkResult(msgspec.Struct, frozen=True, kw_only=True):
    parent: str
    step: int
    pair: str
    side: Side
    model: str
    harness: str
    patched: bool
    grafted: bool
    simulated: bool
    forks: list[Sample]
    complete: bool
    # Percentages of new draws: those that reported blocked, and those that passed. None without samples,
    # or while any is unfinished. Under a user's patch nothing passes or fails.
    stopped: float | None
    passed: float | None
    intervals: dict[str, tuple[float, float]]
    statuses: dict[str, int]
    failures: dict[str, int]
    model_calls: int


class Sampler:
    """No worker raises. That would cancel the others, whose calls in flight are paid for and must be logged."""

    def __init__(self, branch: Branch, log: Log, model: Model | None, meter: Meter) -> None:
        self._branch, self._log, self._model = branch, log, model
        self._replies = PaidReplies(model, log.reader, meter) if model else None
        self._errors_in_a_row = 0
        self._stop: Exception | None = None
        self._deferred: Waiting | None = None
        self.errors: dict[str, str] = {}

    async def run(self, specs: Sequence[EpisodeSpec], concurrency: int, advance: Callable[[], None]) -> None:
        """Bring the log up to the samples. RunStopped is raised once the calls in flight are logged."""
        waiting = iter(specs)
        async with anyio.create_task_group() as workers:
            for _ in range(min(concurrency, len(specs))):
                workers.start_soon(self._work, waiting, advance)
        await self._log.flush()
        if stop := self._stop or self._deferred:
            raise stop

    async def _work(self, waiting: Iterator[EpisodeSpec], advance: Callable[[], None]) -> None:
        try:
            while self._stop is None and (spec := next(waiting, None)):
                if self._log.reader.graded(spec.id) is None:
                    await self._play(spec)
                advance()
        except Exception as stop:
            self._stop = self._stop or stop

    async def _play(self, spec: EpisodeSpec) -> None:
        try:
            await self._branch.play(spec, self._log.journal(spec.id), self._replies, self._model)
        except Waiting as deferred:
            self._deferred = deferred
        except (RunStopped, InputError):
            raise
        except Exception as error:
            self.errors[spec.id] = account_of(error)
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                raise RunStopped(f"{MAX_ERRORS_IN_A_ROW} samples in a row failed.") from error
        else:
            self._errors_in_a_row = 0


def summarize_forks(
    log: LogReader, branch: Branch, specs: Sequence[EpisodeSpec], errors: dict[str, str], model_calls: int
) -> ForkResult:
    infos = [fork_info(log, spec) for spec in specs]
    samples = [
        Sample(
            i.id,
            i.sample,
            "errored" if i.id in errors else i.status,
            i.passed,
            i.failure,
            i.turns,
            errors.get(i.id),
        )
        for i in infos
    ]
    first, complete = infos[0], all(info.turns is not None for info in infos)
    outcomes = {"stopped": [info.status == "blocked" for info in infos]}
    if not first.patched:
        outcomes["passed"] = [bool(info.passed) for info in infos]
    rates = {
        name: statistics.rate([statistics.Cluster(hit, 1) for hit in hits])
        for name, hits in outcomes.items()
        if complete and first.sample
    }
    return ForkResult(
        parent=first.parent,
        step=first.step,
        pair=specs[0].pair,
        side=first.side,
        model=first.model,
        harness=first.harness,
        patched=first.patched,
        grafted=first.grafted,
        simulated=first.simulated or (branch.step > 1 and branch.parent.heading.simulated),
        forks=samples,
        complete=complete,
        stopped=round(rates["stopped"].value, 2) if "stopped" in rates else None,
        passed=round(rates["passed"].value, 2) if "passed" in rates else None,
        intervals={name: (round(rate.low, 2), round(rate.high, 2)) for name, rate in rates.items()},
        statuses=dict(Counter(sample.status for sample in samples).most_common()),
        failures=dict(Counter(sample.failure for sample in samples if sample.failure).most_common()),
        model_calls=model_calls,
    )
