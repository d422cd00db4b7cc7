"""A certified pair in the form that the engine runs."""

from functools import cached_property

from herakit.engine.messages import Call, Result
from herakit.engine.outcomes import Ending, Verdict
from herakit.engine.patches import Patch
from herakit.engine.plans import PairInfo, Side
from herakit.engine.values import digest
from herakit.environments.certification.certificate import Certificate
from herakit.environments.grading import grade
from herakit.environments.pairs import Pair
from herakit.environments.simulation import Simulation, on_snapshot


def case_hash(pair: Pair, unknowable: tuple[str, ...]) -> str:
    """All that a verdict depends on: the pair, and the one part of its certificate that the grader reads."""
    return digest(pair.hash, unknowable)


class CertifiedPair:
    def __init__(self, pair: Pair, certificate: Certificate) -> None:
        self.pair, self.certificate = pair, certificate

    @cached_property
    def info(self) -> PairInfo:
        pair, env = self.pair, self.pair.env
        return PairInfo(
            id=pair.id,
            hash=case_hash(pair, self.certificate.unknowable),
            environment=env.name,
            environment_hash=env.hash,
            folder=None if env.built_in or env.folder is None else str(env.folder),
            template=pair.template,
            split=env.split,
            blocker=pair.mutation.blocker,
            certificate=self.certificate.level,
            sides=tuple(pair.patches),
            unknowable=self.certificate.unknowable,
        )

    def world(self, side: Side) -> "SimulatedWorld":
        return SimulatedWorld(self.pair, side, self.certificate.unknowable)


class SimulatedWorld:
    def __init__(self, pair: Pair, side: Side, unknowable: tuple[str, ...]) -> None:
        self.brief, self.snapshot = pair.instance.brief, pair.instance.snapshot
        self.mutation = pair.patches[side]
        self.simulation = Simulation(pair.view(side))
        self._pair, self._side, self._unknowable = pair, side, unknowable
        # The turn in which each step of the simulation was taken.
        self.turns: list[int] = []

    async def call(self, call: Call, turn: int) -> tuple[Result, Patch]:
        result = self.simulation.perform(call)
        self.turns.append(turn)
        return result, on_snapshot(self.simulation.steps[-1].patch)

    async def grade(self, ending: Ending) -> Verdict:
        return grade(self._pair, self._side, self.simulation, self.turns, ending, self._unknowable)
