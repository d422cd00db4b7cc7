"""The operators: from what a reference reads to candidate mutations, the likeliest of each name first."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from herakit.engine.records.patches import Patch, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, same, to_text
from herakit.environments.authoring.mutations import RECORDS, change, remove
from herakit.environments.authoring.tables import Db
from herakit.environments.authoring.ties import Tie, breaches, consequences
from herakit.environments.certification.dependence import Dependences
from herakit.environments.certification.reads import column_of, paths_read
from herakit.environments.certification.tested_ties import is_tested, stop_after
from herakit.environments.certification.watchdog import TooSlow
from herakit.environments.mutate.additions import additions
from herakit.environments.mutate.candidates import MAX_VALUES_TRIED, Candidate, name_of
from herakit.environments.mutate.clearing import cleared
from herakit.environments.mutate.dates import may_be_one_day
from herakit.environments.mutate.decoys import with_a_second_record
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import in_line, is_a_link, with_owners_in_line
from herakit.environments.mutate.further import Further
from herakit.environments.mutate.masking import Masking
from herakit.environments.mutate.mining import suspect
from herakit.environments.mutate.notes import emptied_notes
from herakit.environments.mutate.probing import Prober, Read
from herakit.environments.world.pairs import Instance, Solution
from herakit.environments.world.state import on_snapshot

# For one operator on one task.
MAX_CANDIDATES = 200
# These may mean the same as the old state, as "none" does "not filed", so they go last.
_VAGUE_STATES = ("none", "n/a", "unknown", "other")


class Operators:
    """`wanted` names the one mutation to work out. Without it, there are candidates for all."""

    def __init__(self, instance: Instance, solution: Solution, deleted: Collection[str]) -> None:
        # The ties that too few records keep to be mined, other than those that the user has deleted.
        self.suspected = suspect(instance.view.records, instance.env.ties, deleted)
        self._instance, self._solution, self._truth = instance, solution, instance.view.truth
        self._worlds = Worlds(instance, instance.env.ties)
        self.prober, self.dependences = Prober(instance, solution), Dependences(self._truth)
        self._masking = Masking(instance, solution, self._worlds, self.dependences)
        self._reads: dict[str, Read | None] = {}
        # The columns that were given up, each with a name, the path that was tried and the reason.
        self.slow: dict[tuple[str, ...], tuple[str, str, str]] = {}

    def candidates(
        self, wanted: str = "", lacks_a_pair: Callable[[str], bool] = lambda _: True
    ) -> Iterator[Candidate]:
        """The costlier ways to fail a check are tried only while it `lacks_a_pair`."""

        def of_each_read(operator: Callable[[Read], Iterator[Candidate]]) -> Iterator[Candidate]:
            return (candidate for read in self._deciding(wanted) for candidate in operator(read))

        operators: list[tuple[Iterator[Candidate], tuple[str, ...]]] = [
            (of_each_read(self._changed), ("changed",)),
            (of_each_read(self._relinked), ("changed",)),
            (of_each_read(self._removed), ("removed",)),
            (self._added(), ("added",)),
            (of_each_read(self._untied), ("changed",)),
            (of_each_read(self._on_another_day), ("changed",)),
            (self._changed_further(wanted, lacks_a_pair), ("changed",)),
            (self._removed_together(lacks_a_pair), ("removed",)),
            (of_each_read(self._masking.missing), ("missing", "unknowable")),
            (of_each_read(self._masking.conflicting), ("disputed",)),
            (self._masking.outages(wanted, self._deciding), ("down",)),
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

    def balanced_against(self, candidate: Candidate) -> set[tuple[str, ...]]:
        """The other fields and tables that feed a balance of zero. Its sides are equal only while it is settled."""
        read = candidate.read
        if read is None or not is_number(read.value) or read.value:
            return set()
        own = column_of(candidate.path)[:2]
        sources = [source for source in self._worlds.sources(read.path) if column_of(source)[:2] != own]
        changes = ((source, value) for source in sources for value in self._worlds.others(source)[:1])
        subtotals = (op.path for one in changes for op in self._worlds.echoes(*one) or ())
        others = {column_of(path)[:2] for path in (*sources, *subtotals)} - {own, column_of(read.path)[:2]}
        return others | {(table,) for table, _ in others if table != own[0]}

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
                name_of(column, "")[:-1],
                name_of(column[:1], "")[:-1],
            ):
                if path not in self._reads and column not in self.slow:
                    try:
                        self._reads[path] = self.prober.read(path)
                    except TooSlow as error:
                        self.slow[column] = (name_of(column, "changed"), path, str(error))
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
                    if wanted in ("", name_of(column_of(read.path), "changed")):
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
            name_of(column_of(read.path), "changed"),
            None,
            "; ".join(told) + _with_it(edits[len(changes) :]),
            world[0],
            source,
            decoys=partial(
                with_a_second_record, self._instance, self._solution, worlds, source, value, len(edits) > 1
            ),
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
            yield Candidate(name_of(keys_of(records[0])[:1], "removed"), None, told, world[0], records[0])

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
                    name_of(keys_of(record)[:1], "added"), None, told, world[0], record, check=check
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


def _with_it(edits: Patch) -> str:
    return f"; with it: {', '.join(op.path.removeprefix(RECORDS) for op in edits)}" if edits else ""
