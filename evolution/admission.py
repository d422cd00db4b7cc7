"""Growing the pool: drafts are certified, and a batch is admitted whole if it is hard enough."""

from collections.abc import Iterable
from dataclasses import replace

from herakit.engine.values import digest
from herakit.environments.cases import CertifiedPair
from herakit.environments.certification.certificate import Rejection
from herakit.environments.pairs import Pair
from herakit.evolution.arena import Arena
from herakit.evolution.lineage import Batch, NewPair
from herakit.evolution.options import EvolutionOptions
from herakit.evolution.roles import Designer, Findings, Wanted
from herakit.harness.folder import HarnessFiles


class Admission:
    def __init__(
        self, arena: Arena, designer: Designer, options: EvolutionOptions, known: Iterable[CertifiedPair]
    ) -> None:
        """A draft that repeats a `known` pair, held-out ones included, is dropped without a word to the designer."""
        self._arena, self._designer, self._options = arena, designer, options
        self._known = {_substance(case.pair) for case in known}

    async def unaimed(self, findings: Findings) -> tuple[Batch, list[CertifiedPair]]:
        """A batch made without feedback, and taken as it is."""
        drawn = await self._draw(Findings(findings.pool, ()), Wanted(self._options.batch, aimed=False))
        if len(drawn) < self._options.batch:
            return Batch(False, f"no batch: the designer found only {len(drawn)} new pairs that certify"), []
        return Batch(True, f"{len(drawn)} pairs added without feedback", tuple(drawn), 1), list(
            drawn.values()
        )

    async def aimed(self, findings: Findings, frozen: HarnessFiles) -> tuple[Batch, list[CertifiedPair]]:
        options = self._options
        if not any(cause.side == "abstain" for cause in findings.causes):
            return Batch(
                False, "no batch: the harness fails no abstain side, so there is nothing to aim at"
            ), []
        hard: dict[NewPair, CertifiedPair] = {}
        easy: tuple[str, ...] = ()
        for attempt in range(1, options.attempts + 1):
            # A batch that was too easy is revised: its hard pairs stay, and the others are replaced.
            batch = hard | await self._draw(findings, Wanted(options.batch - len(hard), True, easy))
            if len(batch) < options.batch:
                note = f"no batch: the designer found only {len(batch)} new pairs that certify"
                return Batch(False, note, attempts=attempt), []
            played = await self._arena.play("admission", list(batch.values()), frozen, options.admission)
            hard = {new: case for new, case in batch.items() if not played.counts["abstain"][new.id].passed}
            easy = tuple(new.id for new in batch if new not in hard)
            if len(hard) >= options.admit_at:
                note = f"{len(batch)} pairs admitted: the harness failed {len(hard)} of them"
                return Batch(True, note, tuple(batch), attempt, len(hard)), list(batch.values())
        note = f"no batch: in {options.attempts} attempts the harness never failed {options.admit_at} pairs"
        return Batch(False, note, attempts=options.attempts, failures=len(hard)), []

    async def _draw(self, findings: Findings, wanted: Wanted) -> dict[NewPair, CertifiedPair]:
        catalog = self._arena.stage.catalog
        drawn: dict[NewPair, CertifiedPair] = {}
        left = wanted.count * self._designer.drafts_per_pair
        while count := min(left, wanted.count - len(drawn)):
            left -= count
            self._arena.afford(count * self._designer.calls_per_pair)
            drafts = await self._designer.draft(findings, replace(wanted, count=count))
            if drafts is None:
                break
            for draft in drafts:
                if (substance := _substance(draft.pair)) in self._known:
                    continue
                self._known.add(substance)
                if not catalog.knows(draft.pair.env.name):
                    catalog.add(draft.pair.env)
                pair = catalog.pair(draft.pair.id)
                certificate = catalog.certificate(pair)
                if not isinstance(certificate, Rejection):
                    new = NewPair(pair.id, draft.parent, draft.aim, certificate)
                    drawn[new] = CertifiedPair(pair, certificate)
        await self._arena.lineage.record("drafted", tuple(drawn))
        return drawn


def _substance(pair: Pair) -> str:
    """A pair's content without its name."""
    return digest(pair.instance.snapshot.hash, pair.instance.brief, pair.patches)
