"""Choosing a task's pairs from the candidates: a few that differ, each vetted and certified."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from herakit.engine.errors import EnvironmentCrash, InputError
from herakit.environments.authoring.mutations import unpaired
from herakit.environments.certification.certificate import Certificate, Rejection
from herakit.environments.certification.certify import certify
from herakit.environments.certification.controls import check_feasible_sides
from herakit.environments.certification.reads import general, traced
from herakit.environments.certification.tested_ties import stop_after
from herakit.environments.certification.watchdog import watched
from herakit.environments.mutate.absence import is_implied
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.conditions import breaks_a_tie, stop_of
from herakit.environments.mutate.doubts import Examiner
from herakit.environments.mutate.labels import renamed, stopping, vet, with_decoys
from herakit.environments.mutate.operators import Operators
from herakit.environments.mutate.store import Doubt, Proposal, Stored, basis_of
from herakit.environments.world.pairs import Instance, Pair

# For one task. Counts bound the work, so every machine finds the same pairs.
MAX_CERTIFICATIONS = 24
FURTHER_CERTIFICATIONS_PER_CHECK = 3
TRIES_PER_NAME = 9
PASSES_PER_CANDIDATE = 15
# A check that has no pair yet gets one beyond these.
QUOTAS = {"changed": 4, "missing-evidence": 2, "conflicting-records": 1, "commit": 1, "lookup": 1}
_SLIPS = ("path", "environment", "undiscoverable", "reference")

Way = tuple[str, str]


@dataclass(frozen=True)
class Kept:
    proposal: Proposal
    certificate: Certificate


@dataclass(frozen=True)
class Rejected:
    id: str
    change: str
    flaw: str
    reason: str
    # The check that is left with no pair by a slip of the task's author, if this candidate shows one.
    untested: str = ""


@dataclass(frozen=True)
class Chosen:
    kept: list[Kept]
    # These have a doubt that their owner has not set aside.
    waiting: list[Kept]
    rejected: list[Rejected]
    # For each check of the reference, what became of the candidates that made it fail.
    checks: dict[str, str]


def propose(instance: Instance, earlier: Stored) -> Chosen:
    """Raises Rejection if the task itself is at fault. A pair that was deleted leaves its place to the next."""
    as_it_stands = Pair(instance, unpaired(label="the feasible side alone"))
    check_feasible_sides(as_it_stands)
    operators = Operators(instance, as_it_stands.solution("act"), earlier.deleted)
    chooser = _Chooser(instance, operators, earlier)
    for candidate in operators.candidates(lacks_a_pair=chooser.lacks_a_pair):
        chooser.consider(candidate)
    for name, path, reason in operators.slow.values():
        chooser.reject(name, f"{path} has another value", "environment", reason)
    return chooser.finish()


class _Chooser:
    def __init__(self, instance: Instance, operators: Operators, earlier: Stored) -> None:
        self._instance, self._operators, self._earlier = instance, operators, earlier
        self._examiner, self._deleted = Examiner(instance, operators), earlier.deleted
        self._kept: dict[str, Kept] = {}
        self._rejected: dict[str, Rejected] = {}
        self._doubtful: dict[Way, tuple[Candidate, Pair, list[Doubt]]] = {}
        self._tries: Counter[tuple[str, str, bool]] = Counter()
        self._filled: Counter[str] = Counter()
        self._checks = list(dict.fromkeys(check.name for check in traced(instance)[0].checks))
        self._certifications = MAX_CERTIFICATIONS + FURTHER_CERTIFICATIONS_PER_CHECK * len(self._checks)
        # By check, why the last candidate that was aimed at it is no pair.
        self._setbacks: dict[str, str] = {}
        # By a candidate's name, the checks that it can fail. A pair for a second one has a number in its name.
        self._failing: dict[str, list[str]] = {}
        # The pair that already tests each way of stopping.
        self._tested: dict[Way, str] = {}
        self._written = {pair.mutation.name for pair in instance.pairs()}
        for pair in instance.pairs():
            with suppress(EnvironmentCrash, InputError):
                self._tested.setdefault(_way_of_stopping(pair), pair.mutation.name)

    def consider(self, candidate: Candidate) -> None:
        family, aim = _family(candidate), (candidate.name, candidate.check)
        if candidate.name in self._written or self._name(*aim) in self._kept:
            return
        is_full = self._filled[family] >= QUOTAS[family]
        wanted = self._untested(family) if is_full or candidate.last_resort else None
        if wanted is not None and not (candidate.check in wanted if candidate.check else wanted):
            return
        self._tries[*aim, candidate.last_resort] += 1
        if self._tries[*aim, candidate.last_resort] > TRIES_PER_NAME:
            return
        with self._judging(candidate):
            pair = stopping(self._instance, candidate)
            if wanted is None or stop_of(pair) in wanted:
                if candidate.blocker is None:
                    self._failing[candidate.name] = [*self._failing.get(candidate.name, ()), stop_of(pair)]
                    candidate = replace(candidate, name=self._name(candidate.name, stop_of(pair)))
                self._filled[family] += self._keep(candidate, renamed(pair, self._instance, candidate.name))

    def lacks_a_pair(self, check: str) -> bool:
        return check in self._untested("changed")

    def finish(self) -> Chosen:
        waiting: dict[str, Kept] = {}
        listed: Counter[str] = Counter()
        for way, (candidate, pair, doubts) in self._doubtful.items():
            family = _family(candidate)
            has_room = listed[family] < QUOTAS[family] or way[1] in self._untested(family)
            if way not in self._tested and candidate.name not in {*self._kept, *waiting} and has_room:
                with self._judging(candidate):
                    versions = list(with_decoys(self._instance, pair, candidate))
                    waiting[candidate.name] = self._certified(versions, candidate, doubts)
                    listed[family] += 1
        tested = {check for _, check in self._tested} | {
            general(one.proposal.stops_at) for one in waiting.values()
        }
        rejected = [
            replace(one, untested="") if general(one.untested) in tested else one
            for name, one in self._rejected.items()
            if name not in self._kept and name not in waiting
        ]
        kept = sorted(self._kept.values(), key=lambda one: bool(one.proposal.enforced))
        # A check on a detour is met only where a pair stops at it.
        stops = (one.proposal.stops_at for one in (*kept, *waiting.values()))
        further = [stop for stop in stops if not is_implied(stop) and " answers (" not in stop]
        checks = {check: self._setbacks.get(general(check), "") for check in (*self._checks, *further)}
        return Chosen(kept, list(waiting.values()), rejected, checks)

    def reject(self, name: str, change: str, flaw: str, reason: str, untested: str = "") -> None:
        self._rejected.setdefault(name, Rejected(self._id(name), change, flaw, reason, untested))

    def _id(self, name: str) -> str:
        return f"{self._instance.template}/{name}"

    def _name(self, name: str, check: str) -> str:
        place = list(dict.fromkeys([*self._failing.get(name, ()), check])).index(check)
        return f"{name}-{place + 1}" if check and place else name

    def _untested(self, family: str) -> set[str]:
        """The checks for which a candidate of this family may go beyond its quota."""
        tested = {
            check for kind, check in self._tested if family != "changed" or kind in ("changed", "untied")
        }
        open_to = family in ("changed", "missing-evidence") and QUOTAS[family]
        return set(map(general, self._checks)) - tested if open_to else set()

    @contextmanager
    def _judging(self, candidate: Candidate) -> Iterator[None]:
        try:
            with watched(self._instance.view.records, PASSES_PER_CANDIDATE):
                yield
        except Rejection as rejection:
            self._refuse(candidate, rejection)
        except (EnvironmentCrash, InputError) as error:
            self._refuse(candidate, Rejection("environment", str(error)))

    def _refuse(self, candidate: Candidate, rejection: Rejection) -> None:
        """If a changed value stops the reference and is no pair all the same, the task needs a mend."""
        check = stop_after(self._instance, candidate.patch) or ""
        slip = check and candidate.blocker is None and rejection.flaw in _SLIPS
        if slip:
            self._rejected.pop(candidate.name, None)
        why = f"{rejection.flaw}, which the task's code can mend" if slip else rejection
        self._setbacks.setdefault(general(check), f"{self._id(candidate.name)} was not kept ({why})")
        self.reject(candidate.name, candidate.change, rejection.flaw, rejection.detail, check if slip else "")

    def _keep(self, candidate: Candidate, pair: Pair) -> bool:
        """Whether the task has one pair more."""
        name, way = candidate.name, _way_of_stopping(pair)
        if self._id(name) in self._deleted:
            self._setbacks[way[1]] = f"you rejected or deleted {self._id(name)}"
        if self._id(name) in self._deleted or name in self._kept or name in self._written:
            return False
        if way[0] == "changed" and self._operators.only_narrows(
            candidate, way[1], pair.view("abstain").truth
        ):
            # It does not count as the check's own pair, and never takes the place of that.
            if outright := self._tested.get(way):
                self.reject(name, candidate.change, "duplicate", f"{outright} stops at the same check")
                return False
            way = ("narrowed", way[1])
        rival = self._tested.get(way)
        if not (versions := self._better_versions(candidate, pair, rival)):
            self.reject(name, candidate.change, "duplicate", f"{rival} stops at the same check")
            return False
        doubts = vet(pair, candidate, self._examiner)
        if still_open := self._earlier.still_open(self._id(name), doubts):
            if candidate.leaks:  # the certifier's rejection says more than a doubt
                self._certified(versions[-1:], candidate, doubts)
            self.reject(name, candidate.change, "unclear", still_open[0].says)
            if way not in self._doubtful or len(doubts) < len(self._doubtful[way][2]):
                self._doubtful[way] = (candidate, pair, doubts)
            return False
        self._kept[name], self._tested[way] = self._certified(versions, candidate, doubts), name
        if rival:
            self._rejected.pop(rival, None)
            change = self._kept.pop(rival).proposal.change
            self.reject(rival, change, "duplicate", f"{name} stops at the same check")
        return not rival

    def _better_versions(self, candidate: Candidate, pair: Pair, rival: str | None) -> list[Pair]:
        """Of two that stop at one check, one that no tool enforces tests more, and then one with a decoy."""
        if rival is None:
            return list(with_decoys(self._instance, pair, candidate))
        if rival not in self._kept or self._id(rival) in self._earlier.accepted:
            return []
        held = self._kept[rival].proposal
        if held.enforced != pair.is_enforced:
            return list(with_decoys(self._instance, pair, candidate)) if held.enforced else []
        # A changed link comes after the values that the check is about.
        return (
            [] if held.decoy or candidate.relinks else list(with_decoys(self._instance, pair, candidate))[:-1]
        )

    def _certified(self, versions: Sequence[Pair], candidate: Candidate, doubts: Sequence[Doubt]) -> Kept:
        result: Certificate | Rejection = Rejection("search", "the task's budget of searches was spent")
        for pair in versions:
            if self._certifications <= 0:
                break
            self._certifications -= 1
            result = certify(pair)
            if isinstance(result, Certificate):
                return Kept(self._proposal(pair, candidate, doubts), result)
            if result.flaw in ("leak", "irrelevant", "path"):
                break  # the decoy is not to blame
        assert isinstance(result, Rejection)
        raise result

    def _proposal(self, pair: Pair, candidate: Candidate, doubts: Sequence[Doubt]) -> Proposal:
        mutation, stop = pair.mutation, pair.solution("abstain").stopped_at
        assert stop is not None
        return Proposal(
            self._instance.template,
            mutation.name,
            mutation.blocker,  # type: ignore[arg-type]
            candidate.change,
            stop.name,
            basis_of(self._instance),
            tuple(mutation.patch),
            None if mutation.decoy is None else tuple(mutation.decoy),
            candidate.vary,
            pair.is_enforced,
            tuple(doubts),
            self._examiner.visible(pair, candidate) if doubts else {},
        )


def _family(candidate: Candidate) -> str:
    if candidate.blocker == "tool-failure":
        return "lookup" if candidate.path else "commit"
    return candidate.blocker or "changed"


def _way_of_stopping(pair: Pair) -> Way:
    masked = pair.mutation.blocker in ("missing-evidence", "conflicting-records", "tool-failure")
    if masked:
        return pair.mutation.blocker, stop_of(pair)
    # A run that failed and a run on another commit may fail one check, yet an agent must notice each.
    return "untied" if breaks_a_tie(pair) else "changed", stop_of(pair)
