"""How the values of one task's world hang together, by `derive` and by mined ties alike."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from herakit.engine.errors import EnvironmentCrash, InputError
from herakit.engine.records.patches import Op, Patch, PatchError, diff, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, is_number, leaves, same, to_text
from herakit.environments.authoring.mutations import RECORDS, change
from herakit.environments.authoring.ties import Tie, breaches
from herakit.environments.certification.features import moved
from herakit.environments.certification.other_values import other_values
from herakit.environments.certification.reads import column_of, general
from herakit.environments.certification.tested_ties import stop_after
from herakit.environments.certification.variation import with_consequences
from herakit.environments.certification.watchdog import watched
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.world.pairs import Instance
from herakit.environments.world.state import View

MAX_COLUMNS_TRIED = 16
MAX_FURTHER_PARTS = 16
MAX_RELATED = 200


class Worlds:
    def __init__(self, instance: Instance, ties: Sequence[Tie]) -> None:
        self._instance, self._view, self._ties = instance, instance.view, ties
        self._sources: dict[str, list[str]] = {}
        self._after: dict[str, tuple[Patch, View] | None] = {}

    def others(self, path: str) -> list[Json]:
        return other_values(self._view.truth, path, self._instance.task.request)

    def after(self, *edits: Op) -> tuple[Patch, View] | None:
        """The edits with all that follows from them, and that world, unless it breaks an invariant."""
        if repr(edits) not in self._after:
            if len(self._after) > 32:  # each holds a copy of a table's index
                self._after.clear()
            versions = (self._built((*edits, *more)) for more in chain([()], self._offsetting(edits)))
            self._after[repr(edits)] = next(filter(None, versions), None)
        return self._after[repr(edits)]

    def stop_after(self, edits: Patch) -> str:
        """The check that fails in the world with these edits. It is empty if none does, or there is no such world."""
        world = self.after(*edits)
        return general(stop_after(self._instance, world[0]) or "") if world else ""

    def echoes(self, path: str, value: Json) -> list[Op] | None:
        """What else changes in the true records when one base value does. None if no world has that value."""
        world = self.after(change(path, value))
        if world is None:
            return None
        after = world[1].truth
        # An entry that a list gains has no place in the true records, so there the list changes as a whole.
        found = (
            Op("replace", grown, resolve(after, grown))
            if (grown := op.path.removesuffix("/-")) != op.path
            else op
            for op in diff(self._view.truth, after)
        )
        return list({op.path: op for op in found if op.path != path}.values())

    def sources(self, path: str) -> list[str]:
        """The value itself if it is a fact of its own, or else one base value of each column that feeds it."""
        if path not in self._sources:
            self._sources[path] = [path] if self._is_free(path) else list(self._feeding(path))
        return self._sources[path]

    def siblings(self, source: str, path: str) -> list[str]:
        """The records in the table of `source` that refer to the record of `path`."""
        table, key = keys_of(source)[0], keys_of(path)[1]
        return [pointer(name, other) for name, other in self._referring(key) if name == table]

    def can_do_without(self, record: str) -> bool:
        """Whether neither the agent's brief nor another record names it."""
        key = keys_of(record)[1]
        if not exists(self._view.records, record) or key in to_text(self._instance.brief):
            return False
        return next(self._referring(key), None) is None

    def _offsetting(self, edits: Patch) -> Iterator[Patch]:
        """Where a sum cannot follow its part, another part gives way: more is owed because less was paid."""
        paths, records = [op.path.removeprefix(RECORDS) for op in edits], self._view.records
        for op, path, tie in (
            (op, path, tie) for op, path in zip(edits, paths, strict=True) for tie in self._ties
        ):
            table, *keys = keys_of(path)
            terms = [term.field for term in tie.terms if not term.link]
            if (tie.table, tie.combine, tie.over, len(keys)) != (table, "+", "", 2) or keys[1] not in terms:
                continue
            for other in (pointer(table, keys[0], term) for term in terms):
                values: list[Json] = [
                    op.value,
                    *(resolve(records, p) if exists(records, p) else None for p in (path, other)),
                ]
                if other not in paths and all(map(is_number, values)):
                    now, was, part = values
                    yield from [(change(other, moved(part, was - now)),)] if part + was - now >= 0 else ()

    def _built(self, edits: Patch) -> tuple[Patch, View] | None:
        env = self._instance.env
        try:
            with watched(self._view.records):
                patch = with_consequences(self._view, edits, self._ties)
                view = self._view.patched(patch)
                breach = next(breaches(self._ties, self._view.records, view.records), None)
                if breach or env.broken_invariant(view.truth):
                    return None
        except (EnvironmentCrash, InputError, PatchError):
            return None
        return patch, view

    def _is_free(self, path: str) -> bool:
        table, *field = column_of(path)
        tied = any((tie.table, [tie.field]) == (table, field) for tie in self._ties)
        if tied or not exists(self._view.records, path):
            return False
        # `derive` may overwrite a value that is also in the base records.
        worlds = ((value, self.after(change(path, value))) for value in self.others(path))
        return next((_has(world[1], path, value) for value, world in worlds if world), True)

    def _feeding(self, path: str) -> Iterator[str]:
        columns: dict[tuple[str, ...], list[str]] = {}
        for table, key in islice(self._related(path), MAX_RELATED):
            for keys, value in leaves(self._view.records[table][key]):
                source = pointer(table, key, *keys)
                if source != path and value is not None and not (keys and is_id_field(keys[-1])):
                    columns.setdefault(column_of(source), []).append(source)
        was = resolve(self._view.truth, path)
        # A field of the same name, then one of the same type, is the likeliest source.
        ranked = sorted(
            (sources[0] for sources in columns.values()),
            key=lambda source: (
                column_of(source)[-1] != column_of(path)[-1],
                isinstance(resolve(self._view.records, source), str) != isinstance(was, str),
            ),
        )

        def feeds(source: str, values: Sequence[Json]) -> bool:
            worlds = (self.after(change(source, value)) for value in values)
            return any(world and not _has(world[1], path, was) for world in worlds)

        for source in ranked[:MAX_COLUMNS_TRIED]:
            if feeds(source, self.others(source)[:2]):
                del columns[column_of(source)]
                yield source
        # A highest value, or a sum over one kind of part, need not move with the first part.
        parts = [
            (source, value)
            for sources in columns.values()
            for source in (sources if is_number(was) and sources[1:] else ())
            if is_number(value := resolve(self._view.records, source))
        ]
        record = pointer(*keys_of(path)[:2]) + "/"
        parts.sort(key=lambda part: (part[1] != was, not part[0].startswith(record)))
        for source, value in parts[:MAX_FURTHER_PARTS]:
            if column_of(source) in columns and feeds(source, [2 * value or 1]):
                del columns[column_of(source)]
                yield source

    def _related(self, path: str) -> Iterator[tuple[str, str]]:
        """The record itself in any table, those that it refers to, and those that refer to it."""
        table, key = keys_of(path)[:2]
        named = [key, *(str(value) for _, value in leaves(self._view.truth[table][key]))]
        for other in dict.fromkeys(named):
            yield from ((name, other) for name, rows in self._tables.items() if other in rows)
        yield from self._referring(key)

    def _referring(self, key: str) -> Iterator[tuple[str, str]]:
        for name, rows in self._tables.items():
            for other, row in rows.items():
                if other != key and isinstance(row, dict) and any(_names(f, v, key) for f, v in row.items()):
                    yield name, other

    @cached_property
    def _tables(self) -> dict[str, dict[str, Json]]:
        return {name: rows for name, rows in self._view.records.items() if isinstance(rows, dict)}


def _names(field: str, value: Json, key: str) -> bool:
    if isinstance(value, int):
        return str(value) == key and is_id_field(field)
    return key in value if isinstance(value, list | dict) else bool(value == key)


def _has(view: View, path: str, value: Json) -> bool:
    return exists(view.truth, path) and same(resolve(view.truth, path), value)
