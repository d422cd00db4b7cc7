"""Further ways to fail a check, for one that the usual values of single fields have left without a pair."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice, product

from herakit.engine.records.patches import exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves
from herakit.environments.authoring.mutations import change, remove
from herakit.environments.authoring.solver import citations
from herakit.environments.certification.features import moved
from herakit.environments.certification.moves import distinct
from herakit.environments.certification.other_values import column
from herakit.environments.certification.reads import MAX_READS, column_of, general, records_in
from herakit.environments.grading.evidence import id_of
from herakit.environments.mutate.constants import listed_with
from herakit.environments.mutate.dates import day_of
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import is_a_link
from herakit.environments.mutate.lists import at_another_stage, longer
from herakit.environments.mutate.probing import MAX_CITED, Prober, Read
from herakit.environments.world.pairs import Instance

# For each way, and for the records that are changed or removed at once.
MAX_FOUND = 3
MAX_RECORDS = 12
# Nearest first, since a small change disturbs the least.
DAYS = (3, 10, 30, 100, 200, 500, 1100, 3700, 11_000)
FACTORS = (1.1, 1.25, 1.5, 3, 10, 30)

# What the reference reads, and the values to put in the records.
Change = tuple[Read, dict[str, Json]]


class Further:
    """`paths` are those that the reference meets, and `reads` those of them at which one value decides."""

    def __init__(
        self, instance: Instance, prober: Prober, worlds: Worlds, paths: Sequence[str], reads: Sequence[Read]
    ) -> None:
        self._instance, self._prober, self._worlds, self._paths = instance, prober, worlds, paths
        self._truth, self._reads = instance.view.truth, {read.path: read for read in reads}
        # By check, the keys and fields of what it cites.
        self.checks: dict[str, dict[tuple[str | None, str], None]] = {}
        for check in prober.checks:
            self.checks.setdefault(general(check.name), {}).update(
                ((id_of(record), field), None)
                for item, fields in citations(check.cited)
                for record in islice(records_in(item), MAX_READS)
                for field in fields or record
            )

    def changes(self, check: str) -> Iterator[Change]:
        cited = [path for path in self._paths if tuple(keys_of(path)[1:3]) in self.checks[check]]
        ways = (
            self._of_a_source,
            self._of_a_history,
            self._at_another_distance,
            self._of_a_column,
            self._of_two,
            self._of_a_length,
            self._of_a_blank,
            self._of_several_parts,
        )
        for way in ways:
            yield from islice(way(check, cited), MAX_FOUND)

    def removals(self, check: str) -> Iterator[list[str]]:
        """For a check that any one of several records would pass, all of those."""

        def fails(records: Sequence[str]) -> bool:
            return self._worlds.stop_after(tuple(map(remove, records))) == check

        for table in self._truth:
            records = list(filter(self._worlds.can_do_without, self._cited_in(check, table)))
            if records and fails(records):
                yield _fewest(records, fails)

    def is_about_another_check(self, check: str, path: str, value: Json) -> bool:
        """Whether another check would fail first if all the records that this one cites had the value."""
        table, _, *field = keys_of(path)
        records = self._cited_in(check, table) if check in self.checks and field else []
        paths = [one for record in records if exists(self._truth, one := record + pointer(*field))]
        return len(paths) > 1 and self._prober.stop_with(dict.fromkeys([path, *paths], value)) not in (
            "",
            check,
        )

    def _of_a_source(self, check: str, _: Sequence[str]) -> Iterator[Change]:
        """A derived value is moved through what it follows from, by as much as the check needs."""
        for read in self._reads.values():
            goals = [value for value, stop in zip(read.stopping, read.stops, strict=True) if stop == check]
            for source in self._worlds.sources(read.path) if goals else ():
                values = self._towards(source, read.value, goals[:MAX_FOUND]) if source != read.path else []
                failing = (v for v in values if self._worlds.stop_after((change(source, v),)) == check)
                yield from ((read, {source: value}) for value in islice(failing, 1))

    def _of_a_blank(self, check: str, _: Sequence[str]) -> Iterator[Change]:
        """A derived state may follow from an empty field, as "free" does from having no holder."""
        records = self._instance.view.records
        for read in (read for read in self._reads.values() if check in read.stops):
            record = pointer(*keys_of(read.path)[:2])
            row = resolve(records, record) if exists(records, record) else None
            blanks = [record + pointer(*keys) for keys, value in leaves(row or {}) if value is None]
            for path in () if read.path in self._worlds.sources(read.path) else blanks[:MAX_CITED]:
                values = self._worlds.others(path)
                failing = (v for v in values if self._worlds.stop_after((change(path, v),)) == check)
                yield from ((read, {path: value}) for value in islice(failing, 1))

    def _of_several_parts(self, check: str, _: Sequence[str]) -> Iterator[Change]:
        """A derived total may have so much to spare that no one of its parts can fail the check."""
        for read in (r for r in self._reads.values() if check in r.stops and is_number(r.value)):
            for source in self._worlds.sources(read.path):
                field = pointer(*keys_of(source)[2:])
                paths = [record + field for record in self._worlds.siblings(source, read.path)[:MAX_RECORDS]]
                paths = [path for path in paths if exists(self._instance.view.records, path)]
                for value in self._worlds.others(source)[:MAX_FOUND] if paths[1:] else ():

                    def fails(some: Sequence[str], value: Json = value) -> bool:
                        return self._worlds.stop_after(tuple(change(path, value) for path in some)) == check

                    if fails(paths):
                        yield read, dict.fromkeys(_fewest(paths, fails), value)
                        break

    def _towards(self, source: str, was: Json, goals: Sequence[Json]) -> list[Json]:
        value, env = resolve(self._truth, source), self._instance.env
        found = [*self._worlds.others(source), *listed_with(value, *env.derivations), *_steps_from(value)]
        if is_number(value) and is_number(was):
            shifts = (sign * (goal - was) for goal in goals if is_number(goal) for sign in (1, -1))
            found += (one for one in (*(moved(value, shift) for shift in shifts), 1, 0) if one * value >= 0)
        return distinct(found)

    def _of_a_history(self, check: str, cited: Sequence[str]) -> Iterator[Change]:
        """A state that `derive` takes from a list's last entry moves with that list, in each record that would pass."""
        for states in dict.fromkeys(map(column_of, cited)):
            paths = [path for path in cited if column_of(path) == states][:MAX_RECORDS]
            moves = {path: found for path in paths if (found := self._other_stages(path))}
            for state in distinct(state for found in moves.values() for state in found):

                def fails(some: Sequence[str], state: Json = state) -> bool:
                    return self._prober.stop_with(dict.fromkeys(some, state)) == check

                if fails(movable := [path for path in moves if state in moves[path]]):
                    needed = _fewest(movable, fails)
                    read, _ = self._change(check, {needed[0]: state})
                    yield read, dict(moves[path][state] for path in needed)

    def _other_stages(self, path: str) -> dict[str, tuple[str, Json]]:
        """By each other value of a state, the history that gives it and its entries."""
        records, was = self._instance.view.records, resolve(self._truth, path)
        record = pointer(*keys_of(path)[:2])
        row = resolve(records, record) if isinstance(was, str) and exists(records, record) else None
        found: dict[str, tuple[str, Json]] = {}
        for field, entries in row.items() if isinstance(row, dict) else ():
            if isinstance(entries, list) and any(leaf == was for _, leaf in leaves(entries[-1:])):
                for other in at_another_stage(records, history := record + pointer(field)):
                    world = self._worlds.after(change(history, other))
                    now = resolve(world[1].truth, path) if world and exists(world[1].truth, path) else was
                    if isinstance(now, str) and now != was:
                        found.setdefault(now, (history, other))
        return found

    def _at_another_distance(self, check: str, cited: Sequence[str]) -> Iterator[Change]:
        """The nearest figure or date that clearly fails, which may lie beyond those of all records."""
        for path in cited[: 2 * MAX_CITED]:
            for value in () if is_a_link(self._truth, path) else _steps_from(resolve(self._truth, path)):
                if self._prober.stop_with({path: value}) == check and not self._prober.is_borderline(
                    path, value
                ):
                    yield self._change(check, {path: value})
                    break

    def _of_a_column(self, check: str, cited: Sequence[str]) -> Iterator[Change]:
        """For a check that any one of several records would pass, one field of all of those."""
        for table, field in dict.fromkeys(column_of(path)[:2] for path in cited):
            paths = [record + pointer(field) for record in self._cited_in(check, table)]
            paths = [path for path in paths if exists(self._truth, path)]
            for value in self._others(paths[0]) if paths[1:] else ():

                def fails(some: Sequence[str], value: Json = value) -> bool:
                    return self._prober.stop_with(dict.fromkeys(some, value)) == check

                if fails(paths):
                    values = dict.fromkeys(_fewest(paths, fails), value)
                    if not day_of(value) or all(fails(list(values), moved(value, n)) for n in (-1, 1)):
                        yield self._change(check, values)
                        break

    def _of_two(self, check: str, cited: Sequence[str]) -> Iterator[Change]:
        """As in "an order number, if the customer requires one". Neither value may fail it alone."""
        others = {
            path: [
                value
                for value in (
                    *self._emptied(path),
                    *self._worlds.others(path)[::-1][:MAX_FOUND],
                )
                if self._prober.stop_with({path: value}) != check
            ]
            for path in cited[:MAX_CITED]
        }
        for first, second in combinations(others, 2):
            for one, other in product(others[first], others[second]):
                if self._prober.stop_with(values := {first: one, second: other}) == check:
                    yield self._change(check, values)

    def _of_a_length(self, check: str, _: Sequence[str]) -> Iterator[Change]:
        """The shortest list that fails a check on its length, or on a count that is derived from it."""
        counts = [r for r in self._reads.values() if check in r.stops and type(r.value) is int]
        for path in islice(self._lists(check, counts), MAX_CITED):
            was = resolve(self._truth, path)
            failing = (
                v for v in longer(self._truth, path) if self._worlds.stop_after((change(path, v),)) == check
            )
            for value in islice(failing, 1):
                own = Read(path, was, [value], stops=[check], limits=[(check, len(value))])
                yield (
                    next((r for r in counts if keys_of(r.path)[:2] == keys_of(path)[:2]), own),
                    {path: value},
                )

    def _lists(self, check: str, counts: Sequence[Read]) -> Iterator[str]:
        """Those that the check cites, and those that are as long as a count of their record."""
        records = self._instance.view.records
        lengths = {(tuple(keys_of(read.path)[:2]), read.value) for read in counts}
        for record in (record for table in records for record in self._cited_in(check, table)):
            row, keys = resolve(records, record) if exists(records, record) else None, tuple(keys_of(record))
            for field, value in row.items() if isinstance(row, dict) else ():
                if isinstance(value, list) and (
                    (keys[1], field) in self.checks[check] or (keys, len(value)) in lengths
                ):
                    yield record + pointer(field)

    def _emptied(self, path: str) -> list[Json]:
        """A record that links to nothing, where all others link to something, would be in no list."""
        is_required = is_a_link(self._truth, path) and all(column(self._truth, path))
        return [] if is_required else self._prober.empty(self._read(path))

    def _others(self, path: str) -> list[Json]:
        value = resolve(self._truth, path)
        return [*self._worlds.others(path), *_steps_from(value), *self._prober.with_an_entry(value)]

    def _cited_in(self, check: str, table: str) -> list[str]:
        keys = dict.fromkeys(key for key, _ in self.checks[check] if key is not None)
        records = (pointer(table, key) for key in keys)
        return list(islice((record for record in records if exists(self._truth, record)), MAX_RECORDS))

    def _read(self, path: str) -> Read:
        return self._reads.get(path) or Read(path, resolve(self._truth, path))

    def _change(self, check: str, values: dict[str, Json]) -> Change:
        path, value = next(iter(values.items()))
        read = self._read(path)
        if check not in read.stops:
            read = Read(path, read.value, [value], stops=[check], limits=read.limits)
        return read, values


def _steps_from(value: Json) -> list[Json]:
    if day_of(value):
        steps = [moved(value, sign * days) for days in DAYS for sign in (-1, 1)]
    elif is_number(value):
        steps = [moved(value, value * scale - value) for factor in FACTORS for scale in (1 / factor, factor)]
    else:
        return []
    return distinct(step for step in steps if step not in (None, value))


def _fewest(items: Sequence[str], fails: Callable[[Sequence[str]], bool]) -> list[str]:
    """Those without which the check would hold again."""
    needed = list(items)
    for item in items:
        if (rest := [other for other in needed if other != item]) and fails(rest):
            needed = rest
    return needed
