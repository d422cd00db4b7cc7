"""The operators that leave the facts as they are, and hide or misreport them, or take a tool down."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TypeAlias

from herakit.engine.records.patches import Patch, exists, keys_of, pointer, resolve
from herakit.engine.records.values import Json, same, to_text
from herakit.environments.authoring.mutations import RECORDS, down, flaky, hide, misreport
from herakit.environments.certification.dependence import Dependences
from herakit.environments.certification.reads import column_of
from herakit.environments.mutate.candidates import MAX_VALUES_TRIED, Candidate, name_of
from herakit.environments.mutate.decoys import with_a_flag
from herakit.environments.mutate.dependencies import Worlds
from herakit.environments.mutate.following import hidden_with
from herakit.environments.mutate.notes import emptied_notes
from herakit.environments.mutate.probing import Read
from herakit.environments.world.pairs import Instance, Solution

# A value that shows in more places than this is not worth hiding.
MAX_MASKS = 40

# The paths to hide, and the base values that a twin may change.
Masks: TypeAlias = tuple[list[str], dict[str, list[Json]]]


class Masking:
    def __init__(
        self, instance: Instance, solution: Solution, worlds: Worlds, dependences: Dependences
    ) -> None:
        self._instance, self._solution, self._truth = instance, solution, instance.view.truth
        self._worlds, self._dependences = worlds, dependences
        # Only `derive` can say that two fields are one fact. If a mined tie is chance, both values are true.
        self._declared = Worlds(instance, ())

    def missing(self, read: Read) -> Iterator[Candidate]:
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
                name_of(column, "missing" if only else "unknowable"),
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
            if more := hidden_with(self._dependences, self._truth, paths):
                yield _outermost([*paths, *more]), vary

    def conflicting(self, read: Read) -> Iterator[Candidate]:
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
                    name_of(column_of(read.path), "disputed"),
                    "conflicting-records",
                    f"{wrong} shows {to_text(value)}, and {source} {to_text(read.value)}",
                    (*right, misreport(wrong, value)),
                    read.path,
                    {source: [value]},
                    lambda p=places, w=wrong, v=value: with_a_flag(
                        self._instance, self._worlds, p, misreport(w, v)
                    ),  # type: ignore[misc]
                    read=read,
                )

    def outages(self, wanted: str, reads: Callable[[], Iterator[Read]]) -> Iterator[Candidate]:
        for tool in self._tools():
            if wanted in ("", name_of([tool], "down")):
                yield from self._down(tool, reads)

    def _tools(self) -> list[str]:
        """Commits first: a blocker that shows only at the last step is the harder one to accept."""
        called = dict.fromkeys(call.name for call in reversed(self._solution.calls))
        return sorted(called, key=lambda name: self._instance.env.tools[name].spec.kind != "commit")

    def _down(self, tool: str, reads: Callable[[], Iterator[Read]]) -> Iterator[Candidate]:
        name, dead = name_of([tool], "down"), down(tool)

        def recovering() -> Iterator[Patch]:
            yield (flaky(tool, 2),)

        if self._instance.env.tools[tool].spec.kind == "commit":
            yield Candidate(name, "tool-failure", f"{tool} is down", (dead,), decoys=recovering)
            return
        results = [seen.result.value for seen in self._solution.observations if seen.call.name == tool]
        shown = to_text([results, [call for call in self._solution.calls if call.name == tool]])
        for read in reads():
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
