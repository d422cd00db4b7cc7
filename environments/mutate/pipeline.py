"""`herakit mutate` on one folder: mine its invariants, propose pairs for each task, and store both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import msgspec

from herakit.engine.errors import EnvironmentCrash, InputError, suggest
from herakit.engine.records.values import digest
from herakit.engine.system.files import read_text, write_text
from herakit.environments.authoring.environment import Environment
from herakit.environments.authoring.ties import breaches
from herakit.environments.authoring.tracebacks import place_of_function
from herakit.environments.certification.advice import advice
from herakit.environments.certification.certificate import Certificate, Flaw, Rejection
from herakit.environments.certification.certify import certify
from herakit.environments.certification.moves import noting_skipped_calls
from herakit.environments.certification.store import read_certificates, write_certificates
from herakit.environments.mutate.balance import Coverage, Written, coverage, habits, surplus_outages
from herakit.environments.mutate.conditions import stop_of
from herakit.environments.mutate.mining import mine
from herakit.environments.mutate.proposers import proposer_of
from herakit.environments.mutate.selection import Chosen, Kept, Rejected
from herakit.environments.mutate.store import (
    MAX_BYTES,
    Invariant,
    Proposal,
    Stored,
    basis_of,
    read_stored,
    write_stored,
)
from herakit.environments.mutate.stored_pairs import with_ties
from herakit.environments.suites.loading import ENTRY, load_as_written
from herakit.environments.world.live import LiveEnvironment
from herakit.environments.world.pairs import Instance, solve

# The tasks that an interrupted `mutate` had finished. It is removed once all are stored.
UNFINISHED = ".mutate-unfinished.json"


@dataclass
class Outcome:
    env: Environment
    invariants: list[Invariant]
    kept: list[Kept] = field(default_factory=list)
    waiting: list[Kept] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    # Tasks and hand-written pairs that are at fault, by id.
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # By name, why a toolkit's task is in no run.
    dropped: dict[str, str] = field(default_factory=dict)


@dataclass
class _Finished:
    """All that was found for one task."""

    # A hash of everything that it was found from, and the files that the environment had read by then.
    inputs: str = ""
    reads: tuple[str, ...] = ()
    chosen: Chosen = field(default_factory=lambda: Chosen([], [], [], {}))
    written: list[Written] = field(default_factory=list)
    # Those of the hand-written pairs.
    certificates: dict[str, Certificate] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    dropped: str = ""


def open_folder(folder: Path) -> Environment:
    folder = folder.parent if folder.name == ENTRY else folder
    if not (folder / ENTRY).is_file():
        raise InputError(
            f"{folder} is not a folder with an {ENTRY}. Check the path, or start with `herakit new`."
        )
    env = load_as_written(folder)
    if env.built_in:
        raise InputError(
            f"{folder} is part of herakit, and its pairs are fixed. Mutate a folder of your own."
        )
    if isinstance(env, LiveEnvironment) or not env.templates:
        raise InputError(
            f"{folder} has only tasks from rows, or tools that run programs. `mutate` needs tasks under @env.task."
        )
    return env


def mutate(
    written: Environment, tasks: Sequence[str] = (), after_task: Callable[[], None] = lambda: None
) -> Outcome:
    """Given `tasks`, the stored pairs of all others stay as they are."""
    folder = written.folder
    assert folder is not None
    if unknown := next((task for task in tasks if task not in written.templates), None):
        raise InputError(f"{written.name} has no task {unknown!r}. {suggest(unknown, written.templates)}")
    earlier = read_stored(folder)
    read_certificates(folder)  # a damaged file should show before the work, not after it
    mined = (Invariant(str(one.tie), one.support, one.tie) for one in mine(written.base_records(0)))
    invariants = [one for one in mined if one.says not in earlier.deleted]
    env = with_ties(written, tuple(one.tie for one in invariants))
    resumed, finished = _read_unfinished(folder), dict[str, _Finished]()
    for template in dict.fromkeys(tasks or env.templates):
        finished[template] = _finished(Instance(env, template), earlier, resumed.get(template))
        write_text(folder / UNFINISHED, msgspec.json.encode(resumed | finished).decode())
        after_task()
    # The pairs of a task that is at fault stay, stale as they are, or they would count as deleted.
    renewed = {task for task, found in finished.items() if f"{env.name}/{task}" not in found.faults}
    staying = env.templates.keys() - renewed
    outcome = _outcome(env, invariants, finished, [pair for pair in earlier.pairs if pair.task in staying])
    _store(outcome, finished, earlier, staying)
    (folder / UNFINISHED).unlink()
    if deleted := len(earlier.deleted):
        outcome.notes.append(
            f"What you rejected or deleted stays away ({deleted}). To get it back, remove it from `offered`."
        )
    return outcome


def _read_unfinished(folder: Path) -> dict[str, _Finished]:
    """It only saves time, so one that is missing or damaged is passed over."""
    with suppress(InputError, ValueError, RecursionError):
        return msgspec.json.decode(read_text(folder / UNFINISHED, limit=MAX_BYTES), type=dict[str, _Finished])
    return {}


def _finished(instance: Instance, earlier: Stored, resumed: _Finished | None) -> _Finished:
    env = instance.env

    def inputs(reads: tuple[str, ...]) -> str:
        decisions = (sorted(earlier.deleted), earlier.accepted)
        return digest(basis_of(instance), env.sources.of_certificate(reads), env.ties, decisions)

    if resumed and resumed.inputs == inputs(resumed.reads):
        return resumed
    found = _Finished()
    try:
        with noting_skipped_calls() as skipped:
            _mutate_task(instance, earlier, found)
        found.notes += skipped.values()
    except Rejection as rejection:
        found.faults[instance.id] = advice(instance, rejection)
    except EnvironmentCrash as crash:
        found.faults[instance.id] = str(crash)
    found.reads = tuple(sorted(env.sources.reads()))
    found.inputs = inputs(found.reads)
    return found


def _outcome(
    env: Environment, invariants: list[Invariant], finished: dict[str, _Finished], staying: list[Proposal]
) -> Outcome:
    outcome = Outcome(env, invariants)
    written = [one for found in finished.values() for one in found.written]
    proposed = [one.proposal for found in finished.values() for one in found.chosen.kept]
    surplus = surplus_outages(proposed, [*written, *staying])
    for task, found in finished.items():
        kept = [one for one in found.chosen.kept if one.proposal.id not in surplus]
        outcome.kept += kept
        outcome.waiting += found.chosen.waiting
        outcome.rejected += found.chosen.rejected
        outcome.rejected += (
            Rejected(
                one.proposal.id, one.proposal.change, "surplus", "outages are at most a quarter of the pairs"
            )
            for one in found.chosen.kept
            if one.proposal.id in surplus
        )
        scored: list[Written | Proposal] = [*found.written, *(one.proposal for one in kept)]
        outcome.coverage += coverage(
            task, found.chosen.checks, scored, [w.proposal for w in found.chosen.waiting]
        )
        outcome.faults |= found.faults
        outcome.notes += found.notes
        if found.chosen.kept and not scored:
            outcome.notes.append(
                f"{env.name}/{task} has no pair but a surplus outage, so no run includes it."
            )
    outcome.notes = [
        *dict.fromkeys(outcome.notes),
        *habits([*written, *staying, *(k.proposal for k in outcome.kept)]),
    ]
    if (
        outcome.kept
        and not written
        and all(p.enforced for p in (*staying, *(k.proposal for k in outcome.kept)))
    ):
        outcome.notes.append(
            "A tool itself refuses the commit of every pair, so runs score them under `enforced` and have no main "
            "scores. Add tasks with conditions that the agent is told and no tool enforces."
        )
    proposer = proposer_of(env)
    outcome.dropped = {**proposer.dropped, **{t: one.dropped for t, one in finished.items() if one.dropped}}
    outcome.notes += proposer.notes()
    if env.rows:
        outcome.notes.append("Tasks from rows were left out.")
    return outcome


def _store(outcome: Outcome, finished: dict[str, _Finished], earlier: Stored, staying: set[str]) -> None:
    env, order = outcome.env, list(outcome.env.templates)
    assert env.folder is not None
    # A kind of blocker is read from words, so the user's correction outlasts a new run.
    labels = {(pair.id, pair.stops_at): pair.blocker for pair in (*earlier.pairs, *earlier.review)}
    certificates = {pair: one for found in finished.values() for pair, one in found.certificates.items()}

    def merged(new: list[Kept], old: Sequence[Proposal]) -> tuple[Proposal, ...]:
        for index, one in enumerate(new):
            blocker = labels.get((one.proposal.id, one.proposal.stops_at), one.proposal.blocker)
            new[index] = Kept(msgspec.structs.replace(one.proposal, blocker=blocker), one.certificate)
            certificates[f"{env.name}/{one.proposal.id}"] = one.certificate
        pairs = {pair.id: pair for pair in old if pair.task in staying} | {
            o.proposal.id: o.proposal for o in new
        }
        return tuple(sorted(pairs.values(), key=lambda pair: order.index(pair.task)))

    stored = Stored(
        invariants=tuple(outcome.invariants),
        pairs=merged(outcome.kept, earlier.pairs),
        review=merged(outcome.waiting, earlier.review),
        accepted=earlier.accepted,
    )
    offered = tuple(sorted({*stored.entries, *earlier.deleted}))
    write_stored(env.folder, msgspec.structs.replace(stored, offered=offered))
    renewed = (
        pair for pair in earlier.offered if pair.partition("/")[0] not in env.templates.keys() - finished
    )
    gone = {*outcome.faults, *(f"{env.name}/{pair}" for pair in renewed)}
    lasting = {pair: found for pair, found in read_certificates(env.folder).items() if pair not in gone}
    write_certificates(env.folder, lasting | certificates)


def _mutate_task(instance: Instance, earlier: Stored, found: _Finished) -> None:
    if any(m.kind == "unpaired" and m.blocker != "none" for m in instance.task.mutations):
        found.notes.append(f"{instance.id} is blocked as it stands, so it was left out.")
        return
    proposer = proposer_of(instance.env)
    found.dropped = proposer.why_dropped(instance)
    if not found.dropped:
        found.chosen = proposer.propose(instance, earlier)
    if proposer.is_authored:
        _examine_what_is_written(instance, earlier, found)


def _examine_what_is_written(instance: Instance, earlier: Stored, found: _Finished) -> None:
    _tell_of_gaps(instance, earlier, found)
    for pair in instance.pairs():
        with suppress(EnvironmentCrash, InputError):
            name = f"{instance.template}/{pair.mutation.name}"
            found.written.append(Written(name, pair.mutation.blocker, stop_of(pair), pair.is_enforced))
    # New invariants may show that a hand-written pair leaks.
    for pair in instance.pairs() if instance.env.ties else ():
        result = certify(pair)
        if isinstance(result, Rejection):
            found.faults[pair.id] = advice(instance, result, pair.mutation.name)
        else:
            found.certificates[pair.id] = result
    found.notes += _left_behind(instance)


def _tell_of_gaps(instance: Instance, earlier: Stored, found: _Finished) -> None:
    """A check or a task with no pair is in no score, which one rejection among many would not make plain."""
    chosen = found.chosen
    slips = {one.untested: one for one in reversed(chosen.rejected) if one.untested}
    mends = [_mend(instance, one) for one in reversed(slips.values())]
    pruned = any(entry.startswith(f"{instance.template}/") for entry in earlier.deleted)
    if chosen.kept or chosen.waiting or instance.task.mutations or pruned:
        found.notes += (f"In {instance.id}, {mend}" for mend in mends)
    elif mends:
        found.faults[instance.id] = f"It has no pair at all: {mends[0]}"
    else:
        found.notes.append(
            f"{instance.id} has no pair, so no run includes it. Give its reference an `s.check` or `s.need` for "
            "each condition, or see why its candidates were not kept."
        )


def _mend(instance: Instance, one: Rejected) -> str:
    lead = f"no pair tests the check {one.untested!r}."
    if one.flaw == "path":
        return (
            f"{lead} {place_of_function(instance.function)}where {one.change}, {one.reason}. "
            "Add a rule to the task's `rules` that forbids this when the check fails."
        )
    reason = one.reason.replace(f"{instance.env.name}/{one.id}: the check {one.untested!r}: ", "")
    return (
        f"{lead} {advice(instance, Rejection(cast(Flaw, one.flaw), reason)).partition(': ')[2].rstrip('.')}."
    )


def _left_behind(instance: Instance) -> Iterator[str]:
    """A commit is never judged by a mined invariant, since an agent cannot help what a tool leaves undone."""
    simulation = solve(instance.task, instance.view).simulation
    start = simulation.start.records
    left = {breach.tie for breach in breaches(instance.env.ties, start, simulation.view.records)}
    for step in simulation.steps:
        for breach in breaches(instance.env.ties, step.before.records, step.after.records):
            if breach.tie in left:
                yield (
                    f"{step.call.name} leaves `{breach.tie}` out of date. No agent is blamed for that. If the "
                    "real system keeps the value current, compute it under @env.derive."
                )
