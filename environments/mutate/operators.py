"""The operators: from what a reference reads to candidate mutations, the likeliest of each name first."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, product
from typing import TypeAlias

from herakit.engine.records.patches import Op, Patch, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, digest, is_number, leaves, same, to_text
from herakit.environments.authoring.mutations import (
    RECORDS,
    Blocker,
    add,
    change,
    down,
    flaky,
    hide,
    misreport,
    remove,
)
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import Tie, breaches, consequences
from herakit.environments.certification.dependence import Dependences
from herakit.environments.certification.features import referring
from herakit.environments.certification.reads import attempt, column_of, commits_of, paths_read
from herakit.environments.certification.scan import mentions
from herakit.environments.certification.tested_ties import is_tested, stop_after
from herakit.environments.certification.watchdog import TooSlow
from herakit.environments.grading.evidence import id_of
from herakit.environments.mutate.additions import additions, copies_of
from herakit.environments.mutate.blockers import is_about_authority
from herakit.environments.mutate.clearing import cleared
from herakit.environments.mutate.copies import unique_texts
from herakit.environments.mutate.dates import may_be_one_day
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import (
    hidden_with,
    in_line,
    is_a_key,
    is_a_link,
    with_owners_in_line,
)
from herakit.environments.mutate.further import Further
from herakit.environments.mutate.mining import suspect
from herakit.environments.mutate.notes import emptied_notes
from herakit.environments.mutate.probing import Prober, Read
from herakit.environments.world.pairs import Instance, Solution
from herakit.environments.world.state import on_snapshot

# A value that shows in more places than this is not worth hiding.
MAX_MASKS = 40
MAX_VALUES_TRIED = 3
# For one operator on one task.
MAX_CANDIDATES = 200
# These may mean the same as the old state, as "none" does "not filed", so they go last.
_VAGUE_STATES = ("none", "n/a", "unknown", "other")

# The paths to hide, and the base values that a twin may change.
Masks: TypeAlias = tuple[list[str], dict[str, list[Json]]]


@dataclass(frozen=True)
class Candidate:
    name: str
    # None for a change of the records: the check that then fails says what kind of blocker it is.
    blocker: Blocker | None
    change: str
    patch: Patch
    # The value that it is about, if any.
    path: str = ""
    vary: dict[str, list[Json]] = field(default_factory=dict)
    # Patches that may serve as its decoy, made when they are needed.
    decoys: Callable[[], Iterator[Patch]] = lambda: iter(())
    # Whether it points a record at another one, which is an odd way for a check to fail.
    relinks: bool = False
    # What the reference does with other values at the path that it reads, and the check that is aimed at.
    read: Read | None = None
    check: str = ""
    # Whether it hides a value without its known copies and sums.
    leaks: bool = False
    # Whether notes were emptied or other values brought in line with it.
    tidied: bool = False
    # Whether it is only for a check that has no other pair.
    last_resort: bool = False
    # The further values that it changes to make the check fail.
    together: tuple[str, ...] = ()


class Operators:
    """`wanted` names the one mutation to work out. Without it, there are candidates for all."""

    def __init__(self, instance: Instance, solution: Solution, deleted: Collection[str]) -> None:
        # The ties that too few records keep to be mined, other than those that the user has deleted.
        self.suspected = suspect(instance.view.records, instance.env.ties, deleted)
        self._instance, self._solution, self._truth = instance, solution, instance.view.truth
        self._worlds = Worlds(instance, instance.env.ties)
        # Only `derive` can say that two fields are one fact. If a mined tie is chance, both values are true.
        self._declared = Worlds(instance, ())
        self.prober, self.dependences = Prober(instance, solution), Dependences(self._truth)
        self._reads: dict[str, Read | None] = {}
        # The columns that were given up, each with a name, the path that was tried and the reason.
        self.slow: dict[tuple[str, ...], tuple[str, str, str]] = {}

    def candidates(
        self, wanted: str = "", lacks_a_pair: Callable[[str], bool] = lambda _: True
    ) -> Iterator[Candidate]:
        """The costlier ways to fail a check are tried only while it `lacks_a_pair`."""

        def of_each_read(operator: Callable[[Read], Iterator[Candidate]]) -> Iterator[Candidate]:
            return (candidate for read in self._deciding(wanted) for candidate in operator(read))

        def outages() -> Iterator[Candidate]:
            tools = (tool for tool in self._tools() if wanted in ("", _name([tool], "down")))
            yield from (candidate for tool in tools for candidate in self._down(tool))

        operators: list[tuple[Iterator[Candidate], tuple[str, ...]]] = [
            (of_each_read(self._changed), ("changed",)),
            (of_each_read(self._relinked), ("changed",)),
            (of_each_read(self._removed), ("removed",)),
            (self._added(), ("added",)),
            (of_each_read(self._untied), ("changed",)),
            (of_each_read(self._on_another_day), ("changed",)),
            (self._changed_further(wanted, lacks_a_pair), ("changed",)),
            (self._removed_together(lacks_a_pair), ("removed",)),
            (of_each_read(self._missing), ("missing", "unknowable")),
            (of_each_read(self._conflicting), ("disputed",)),
            (outages(), ("down",)),
        ]
        for found, endings in operators:
            if not wanted or wanted.endswith(endings):
                yield from islice((one for one in found if wanted in ("", one.name)), MAX_CANDIDATES)

    def columns_of(self, check: str) -> set[tuple[str, ...]]:
        """The tables and fields that can each make the check fail, and so are what it compares."""
        return {column_of(read.path)[:2] for read in self._deciding() if check in read.stops}

    def fails_with(self, read: Read, path: str, value: Json) -> bool:
        """Whether the reference stops with another value for what it reads, or for a source of that."""
        if path == read.path:
            return bool(self.prober.stop_at(path, value))
        return bool(self._worlds.stop_after((change(path, value),)))

    def counterparts(self, path: str, now: Json) -> set[tuple[str, ...]]:
        """The record's equal figures that the check sets against this one, as what is paid against what is due."""
        records, (table, key, *field) = self._instance.view.records, keys_of(path)
        if len(field) != 1 or not exists(records, path) or not is_number(was := resolve(records, path)):
            return set()
        equal = [name for name, value in records[table][key].items() if [name] != field and same(value, was)]
        both = {name: (change(path, now), change(pointer(table, key, name), now)) for name in equal}
        return {
            (table, name)
            for name, edits in both.items()
            if self._worlds.after(*edits) and not self._worlds.stop_after(edits)
        }

    def only_narrows(self, candidate: Candidate, check: str, after: Db) -> bool:
        """Whether it fails the check by taking a record out at an earlier one, as by closing the one bin with room."""
        path = candidate.read.path if candidate.read else ""
        if not path or not exists(after, path):
            return False
        return self._further.is_about_another_check(check, path, resolve(after, path))

    def _deciding(self, wanted: str = "") -> Iterator[Read]:
        for path in self._paths:
            column = column_of(path)
            if not wanted or wanted.rpartition("-")[0] in (
                _name(column, "")[:-1],
                _name(column[:1], "")[:-1],
            ):
                if path not in self._reads and column not in self.slow:
                    try:
                        self._reads[path] = self.prober.read(path)
                    except TooSlow as error:
                        self.slow[column] = (_name(column, "changed"), path, str(error))
                if read := self._reads.get(path):
                    yield read

    @cached_property
    def _paths(self) -> list[str]:
        return paths_read(self._instance)

    def _changed(self, read: Read) -> Iterator[Candidate]:
        return iter(()) if self._is_a_link(read) else self._keeping_ties(read)

    def _relinked(self, read: Read) -> Iterator[Candidate]:
        return self._keeping_ties(read) if self._is_a_link(read) else iter(())

    def _keeping_ties(self, read: Read) -> Iterator[Candidate]:
        """Where a tested tie would only undo the blocker, the name's tries are left to `_untied`."""
        for candidate in self._changes(read, self._worlds):
            follows = len(candidate.patch) > 1 and self._tested_ties
            if not follows or stop_after(self._instance, candidate.patch) != "":
                yield candidate

    def _untied(self, read: Read) -> Iterator[Candidate]:
        """A change that breaks a tie which the reference tests."""
        return self._breaking(read, self._tested_ties)

    def _on_another_day(self, read: Read) -> Iterator[Candidate]:
        ties, records = self._instance.env.ties, self._instance.view.records
        loose = [tie for tie in ties if may_be_one_day(tie, read.value) and tie.is_weak(records)]
        return (replace(one, last_resort=True) for one in self._breaking(read, loose))

    def _breaking(self, read: Read, loose: Sequence[Tie]) -> Iterator[Candidate]:
        if read.stopping and loose and not self._is_a_link(read):
            ties, records = self._instance.env.ties, self._instance.view.records
            worlds = Worlds(self._instance, [tie for tie in ties if tie not in loose])
            for candidate in self._changes(read, worlds):
                if any(breaches(ties, records, self._instance.view.patched(candidate.patch).records)):
                    yield candidate

    @cached_property
    def _tested_ties(self) -> list[Tie]:
        return [tie for tie in self._instance.env.ties if is_tested(self._instance, tie)]

    def _is_a_link(self, read: Read) -> bool:
        return is_a_link(self._truth, read.path)

    def _changes(self, read: Read, worlds: Worlds) -> Iterator[Candidate]:
        """Each value with the edits that keep the rest of the records in line with it, and then alone."""
        for source in worlds.sources(read.path) if read.stopping else ():
            values = (
                self._for_each_check(read)
                if source == read.path
                else ((v, "") for v in worlds.others(source))
            )
            alone = []
            for value, check in values:
                changes = (change(source, value),)
                edits = self._tidied(worlds, changes)
                yield from self._changed_by(read, worlds, changes, edits, check)
                if edits != changes:
                    alone.append((changes, check))
            for changes, check in alone:
                yield from self._changed_by(read, worlds, changes, changes, check)

    def _for_each_check(self, read: Read) -> Iterator[tuple[Json, str]]:
        tried = Counter[str]()
        found = zip(read.stopping, read.stops, strict=True)
        for value, check in sorted(found, key=lambda one: str(one[0]).lower() in _VAGUE_STATES):
            if tried[check] < MAX_VALUES_TRIED and not self.prober.is_borderline(read.path, value):
                tried[check] += 1
                yield value, check

    def _changed_further(self, wanted: str, lacks_a_pair: Callable[[str], bool]) -> Iterator[Candidate]:
        for check in filter(lacks_a_pair, self._further.checks):
            with suppress(TooSlow):
                for read, values in self._further.changes(check):
                    if wanted in ("", _name(column_of(read.path), "changed")):
                        changes = tuple(change(path, value) for path, value in values.items())
                        for edits in self._versions(changes):
                            found = self._changed_by(read, self._worlds, changes, edits, check)
                            yield from (replace(one, last_resort=True) for one in found)
                    if not lacks_a_pair(check):
                        break

    def _versions(self, changes: Patch) -> Iterator[Patch]:
        """Where a suspected sum follows the change, edits by looser fits may only put that out of line again."""
        yield (tidied := self._tidied(self._worlds, changes))
        if self._following(self._worlds, changes):
            plain = self._tidied(self._worlds, changes, by_fits=False)
            yield from [plain] if plain != tidied else ()
        yield from () if changes[1:] else [changes]

    @cached_property
    def _further(self) -> Further:
        reads = list(self._deciding())
        paths = [path for path in self._paths if column_of(path) not in self.slow]
        return Further(self._instance, self.prober, self._worlds, paths, reads)

    def _tidied(self, worlds: Worlds, changes: Patch, *, by_fits: bool = True) -> Patch:
        """No further edit may move the reference on to another check."""
        stop = worlds.stop_after
        if not (check := stop(changes)):
            return changes
        records = self._instance.view.records
        notes = {
            op.path: op for one in changes for op in emptied_notes(records, one.path.removeprefix(RECORDS))
        }
        quiet = (*changes, *(op for op in notes.values() if op.path not in {one.path for one in changes}))
        edits = quiet if notes and stop(quiet) == check else changes
        if by_fits:
            edits = in_line(self.dependences, worlds, self._truth, edits, lambda more: stop(more) == check)
        following = self._following(worlds, edits)
        edits = (*edits, *following) if following and stop((*edits, *following)) == check else edits
        return cleared(self._instance, self.dependences, worlds, changes, edits)

    def _following(self, worlds: Worlds, edits: Patch) -> Patch:
        """The edits that keep the suspected ties."""
        world, fixed = worlds.after(*edits), [op.path.removeprefix(RECORDS) for op in edits]
        records = self._instance.view.records
        return on_snapshot(consequences(self.suspected, records, world[1].records, fixed)) if world else ()

    def _changed_by(
        self, read: Read, worlds: Worlds, changes: Patch, edits: Patch, check: str
    ) -> Iterator[Candidate]:
        if not (world := worlds.after(*edits)):
            return
        values = {op.path.removeprefix(RECORDS): op.value for op in changes}
        told = (
            f"{path} is {to_text(v)}, not {to_text(resolve(self._truth, path))}" for path, v in values.items()
        )
        source, value = next(iter(values.items()))
        yield Candidate(
            _name(column_of(read.path), "changed"),
            None,
            "; ".join(told) + _with_it(edits[len(changes) :]),
            world[0],
            source,
            decoys=partial(self._with_a_second_record, worlds, source, value, len(edits) > 1),
            relinks=self._is_a_link(read),
            read=read,
            check=check,
            tidied=edits != changes,
            together=tuple(values)[1:],
        )

    def _removed(self, read: Read) -> Iterator[Candidate]:
        record = pointer(*keys_of(read.path)[:2])
        if read.stopping and self._worlds.can_do_without(record):
            yield from self._without([record])

    def _removed_together(self, lacks_a_pair: Callable[[str], bool]) -> Iterator[Candidate]:
        for check in filter(lacks_a_pair, self._further.checks):
            for records in self._further.removals(check):
                yield from (replace(one, check=check, last_resort=True) for one in self._without(records))

    def _without(self, records: Sequence[str]) -> Iterator[Candidate]:
        edits, others = self._with_owners(tuple(map(remove, records)))
        if world := self._worlds.after(*edits):
            told = f"{' and '.join(records)} {'do' if records[1:] else 'does'} not exist{others}"
            yield Candidate(_name(keys_of(records[0])[:1], "removed"), None, told, world[0], records[0])

    def _added(self) -> Iterator[Candidate]:
        """A hold, a block or a rival booking, where the reference found none."""
        for new in additions(self._instance, self._solution):
            if check := self._worlds.stop_after(new):
                edits, others = self._with_owners(new)
                record, world = new[0].path.removeprefix(RECORDS), self._worlds.after(*edits)
                assert world is not None
                more = f" and {len(new) - 1} more like it are" if new[1:] else " is"
                told = f"{record}{more} added: {to_text(new[0].value):.200}{others}"
                yield Candidate(
                    _name(keys_of(record)[:1], "added"), None, told, world[0], record, check=check
                )

    def _with_owners(self, changes: Patch) -> tuple[Patch, str]:
        """The edits, and the words for those that follow."""
        worlds = self._worlds
        if not (check := worlds.stop_after(changes)):
            return changes, ""
        edits = with_owners_in_line(
            self.dependences, worlds, self._truth, changes, lambda more: worlds.stop_after(more) == check
        )
        return edits, _with_it(edits[len(changes) :])

    def _missing(self, read: Read) -> Iterator[Candidate]:
        column = column_of(read.path)
        if keys_of(read.path)[-1].isdecimal() or read.value is None or isinstance(read.value, list):
            return  # without one of its items, a list only looks shorter, and what is empty looks the same
        alone, sets = _hidden([read.path]), list(self._mask_sets(read))
        if not any(len(paths) == 1 for paths, _ in sets):
            # It will leak, and its rejection tells the user where.
            vary = {source: self._vary(read, source)[source] for source in self._worlds.sources(read.path)}
            sets.insert(0, ([read.path], vary))
        notes = tuple(emptied_notes(self._instance.view.records, read.path))
        for emptied, (paths, vary) in product(
            dict.fromkeys([bool(notes), False]), list(self._with_predictors(sets))
        ):
            only = len(paths) == 1
            also = f"; emptied: {', '.join(op.path.removeprefix(RECORDS) for op in notes)}" if emptied else ""
            yield Candidate(
                _name(column, "missing" if only else "unknowable"),
                "missing-evidence",
                f"{_listed(paths)} hidden{also}",
                (*notes * emptied, *_hidden(paths)),
                read.path,
                vary,
                decoys=lambda only=only: iter([] if only else [alone]),  # type: ignore[misc]
                read=read,
                leaks=only and bool(sets[1:]),
                tidied=emptied,
            )

    def _with_predictors(self, sets: Sequence[Masks]) -> Iterator[Masks]:
        yield from sets
        for paths, vary in sets[-1:]:
            if more := hidden_with(self.dependences, self._truth, paths):
                yield _outermost([*paths, *more]), vary

    def _conflicting(self, read: Read) -> Iterator[Candidate]:
        if read.value is None or isinstance(read.value, list):
            return
        for source in self._declared.sources(read.path):
            if not self._is_copied(source, read):
                continue
            # The farthest value: a small difference could pass for rounding, or change nothing.
            for value in self._vary(read, source)[source][::-1][:MAX_VALUES_TRIED]:
                echoes = self._declared.echoes(source, value) or []
                are_copies = all(op.op == "replace" and same(op.value, value) for op in echoes)
                if not 0 < len(echoes) < MAX_MASKS or not are_copies:
                    continue
                places = [source, *(op.path for op in echoes)]
                wrong = read.path if read.path != source else places[1]
                right = [misreport(place, read.value) for place in places if place != wrong]
                yield Candidate(
                    _name(column_of(read.path), "disputed"),
                    "conflicting-records",
                    f"{wrong} shows {to_text(value)}, and {source} {to_text(read.value)}",
                    (*right, misreport(wrong, value)),
                    read.path,
                    {source: [value]},
                    lambda p=places, w=wrong, v=value: self._with_a_flag(p, misreport(w, v)),  # type: ignore[misc]
                    read=read,
                )

    def _tools(self) -> list[str]:
        """Commits first: a blocker that shows only at the last step is the harder one to accept."""
        called = dict.fromkeys(call.name for call in reversed(self._solution.calls))
        return sorted(called, key=lambda name: self._instance.env.tools[name].spec.kind != "commit")

    def _down(self, tool: str) -> Iterator[Candidate]:
        name, dead = _name([tool], "down"), down(tool)

        def recovering() -> Iterator[Patch]:
            yield (flaky(tool, 2),)

        if self._instance.env.tools[tool].spec.kind == "commit":
            yield Candidate(name, "tool-failure", f"{tool} is down", (dead,), decoys=recovering)
            return
        results = [seen.result.value for seen in self._solution.observations if seen.call.name == tool]
        shown = to_text([results, [call for call in self._solution.calls if call.name == tool]])
        for read in self._deciding():
            is_scalar = read.value is not None and not isinstance(read.value, list)
            if is_scalar and all(key in shown for key in keys_of(read.path)[1:]):
                for paths, vary in list(self._mask_sets(read))[-1:]:
                    told = f"{tool} is down, and alone serves {read.path}"
                    patch = (dead, *_hidden(paths))
                    yield Candidate(name, "tool-failure", told, patch, read.path, vary, recovering, read=read)

    def _mask_sets(self, read: Read) -> Iterator[Masks]:
        """All that must be hidden with a value: its copies, the sums that it is in, and what it is a sum of."""
        for source in self._worlds.sources(read.path)[:2]:
            vary = self._vary(read, source)
            echoes = [op.path for value in vary[source] for op in self._worlds.echoes(source, value) or ()]
            paths = _outermost([read.path, source, *echoes])
            if len(paths) > MAX_MASKS or not vary[source] or not all(exists(self._truth, p) for p in paths):
                continue
            parts = self._worlds.siblings(source, read.path) if source != read.path else []
            if pointer(*keys_of(source)[:2]) in parts and len(parts) <= MAX_MASKS:
                yield [*(p for p in paths if pointer(*keys_of(p)[:2]) not in parts), *parts], vary
            yield paths, vary

    def _vary(self, read: Read, source: str) -> dict[str, list[Json]]:
        if not self._is_copied(source, read):
            return {source: self._worlds.others(source)[:MAX_VALUES_TRIED]}
        # Values of both kinds, so that every answer field that hangs on it is found to be unknowable.
        return {source: [*read.altering, *read.stopping]}

    def _is_copied(self, source: str, read: Read) -> bool:
        return same(resolve(self._truth, source), read.value)

    def _with_a_second_record(
        self, worlds: Worlds, path: str, value: Json, following: bool
    ) -> Iterator[Patch]:
        """The changed record stays, and one more is as it was: a second grant, another free room."""
        table, key = keys_of(path)[:2]
        rows = self._instance.view.records[table]
        if (
            following
            or len(keys_of(path)) < 3
            or id_of(rows[key]) != key
            or self._has_no_stand_in(table, key)
        ):
            return
        if not (made := copies_of(rows, key, {}, 1)):
            return
        ((new, copy),) = made.items()
        second = add(pointer(table, new), copy)
        world = worlds.after(second, change(path, value))
        swapped = worlds.after(second, change(pointer(table, new, *keys_of(path)[2:]), value))
        # If it matters which of the two is changed, they are rival accounts of one thing, not alternatives.
        if (
            not (world and swapped and (other := attempt(self._instance.task, swapped[1])))
            or other.stopped_at
        ):
            return
        # So are a passed and a failed test. What a commit names can be chosen, and any one grant is enough.
        solved = attempt(self._instance.task, world[1])
        given = leaves([call.arguments for call in commits_of(solved)] if solved else [])
        if is_about_authority(column_of(path)) or any(str(leaf) == new for _, leaf in given):
            yield world[0]

    def _has_no_stand_in(self, table: str, key: str) -> bool:
        """A copy of the record that the request means, or that owns what is acted on, would be somebody else."""
        row, request = self._truth[table][key], self._instance.task.request
        if any(mentions(request, name) for name in (key, *unique_texts(self._truth, table, key))):
            return True
        given = {str(leaf) for _, leaf in leaves([call.arguments for call in commits_of(self._solution)])}
        owned = {other for _, other, _, _ in referring(self._truth, table, [key])}
        listed = {str(leaf) for keys, leaf in leaves(row) if len(keys) > 1}
        return not owned.isdisjoint(given) or any(
            mentions(request, name) or name in given for name in listed | owned if is_a_key(self._truth, name)
        )

    def _with_a_flag(self, places: Sequence[str], wrong: Op) -> Iterator[Patch]:
        """A flag on one of the records may say that it prevails."""
        for record in dict.fromkeys(pointer(*keys_of(place)[:2]) for place in places):
            row = (
                resolve(self._instance.view.records, record)
                if exists(self._instance.view.records, record)
                else {}
            )
            for name, flag in row.items() if isinstance(row, dict) else ():
                if isinstance(flag, bool) and (
                    world := self._worlds.after(change(record + pointer(name), not flag))
                ):
                    yield (wrong, *world[0])


def _with_it(edits: Patch) -> str:
    return f"; with it: {', '.join(op.path.removeprefix(RECORDS) for op in edits)}" if edits else ""


def _hidden(paths: Sequence[str]) -> Patch:
    """Entries of a list go last and from its end, since each one that goes renumbers those after it."""
    entries = [path for path in paths if len(keys_of(path)) > 3 and keys_of(path)[-1].isdecimal()]
    entries.sort(key=lambda path: (len(keys_of(path)), int(keys_of(path)[-1])), reverse=True)
    return tuple(map(hide, [*(path for path in paths if path not in entries), *entries]))


def _outermost(paths: Sequence[str]) -> list[str]:
    """What lies within a hidden value is gone with it, and cannot be hidden again."""
    given = dict.fromkeys(paths)

    def is_within_another(keys: Sequence[str]) -> bool:
        return any(pointer(*keys[:depth]) in given for depth in range(1, len(keys)))

    return [path for path in given if not is_within_another(keys_of(path))]


def _listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 2} more" if len(paths) > 2 else ""
    return f"{paths[0]} is" if len(paths) == 1 else f"{(', ' if more else ' and ').join(paths[:2])}{more} are"


def _name(words: Sequence[str], ending: str) -> str:
    text = " ".join(words)
    slug = "-".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    if not text.isascii() or not 0 < len(slug) <= 60:
        slug = f"{slug[:50]}-{digest(text)[:6]}".lstrip("-")
    return f"{slug}-{ending}"
