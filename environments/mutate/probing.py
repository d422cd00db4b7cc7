"""Which of the values that a reference reads decide what it does."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice, product

from herakit.engine.records.patches import keys_of, resolve
from herakit.engine.records.values import Json, freeze, is_number, leaves, to_text
from herakit.environments.authoring.mutations import misreport
from herakit.environments.authoring.solver import citations
from herakit.environments.certification.features import is_empty, linked, moved, quantity
from herakit.environments.certification.moves import distinct, numbers_in
from herakit.environments.certification.other_values import column, is_short, other_values
from herakit.environments.certification.reads import (
    MAX_READS,
    attempt,
    commits_of,
    general,
    records_in,
    traced,
)
from herakit.environments.grading.evidence import is_id_field
from herakit.environments.mutate.constants import MAX_CONSTANTS, around_constants, constants_of
from herakit.environments.mutate.dates import day_of
from herakit.environments.world.pairs import Instance, Solution

MAX_WORDS_TRIED = 40
MAX_CITED = 6
HAIR = 1e-6


@dataclass(frozen=True)
class Read:
    """A value of the true records, and the other values at which the reference acts otherwise."""

    path: str
    value: Json
    # With these it stops, and with those it completes the task in another way.
    stopping: list[Json] = dataclasses.field(default_factory=list)
    altering: list[Json] = dataclasses.field(default_factory=list)
    # For each of `stopping`, the check that fails.
    stops: list[str] = dataclasses.field(default_factory=list)
    # The checks that turn at a number which is written in the code, each with that number.
    limits: list[tuple[str, float]] = dataclasses.field(default_factory=list)
    # With these it does the same as before.
    harmless: list[Json] = dataclasses.field(default_factory=list)

    def must_match(self, check: str) -> bool:
        """Whether the check takes this value and no other, as when a caller gives a date of birth."""
        failing = [value for value, stop in zip(self.stopping, self.stops, strict=True) if stop == check]
        if self.harmless or self.altering or len(failing) < 2:
            return False
        amounts = [amount for amount in map(quantity, failing) if amount is not None]
        own = quantity(self.value)
        return own is None or min(amounts, default=own) < own < max(amounts, default=own)


class Prober:
    """Other values are served by a mask, which costs no `derive`."""

    def __init__(self, instance: Instance, solution: Solution) -> None:
        self._instance, self._solution = instance, solution
        self.checks = traced(instance)[0].checks
        cited = [cite for check in self.checks for cite in citations(check.cited)]
        # A record that is cited whole stands for all of its fields.
        shown = [(r, fields) for item, fields in cited for r in islice(records_in(item), MAX_READS)]
        self._cited = {field for record, fields in shown for field in fields or record}
        # A check that no record is overdue cites an empty list, and still names its field.
        self._cited |= {field for _, fields in cited for field in fields}
        self.cited_numbers = [
            record[field]
            for record, fields in shown
            for field in fields or record
            if is_number(record.get(field)) and not is_id_field(field)
        ]
        texts = (record.get(field) for record, fields in shown for field in fields or record)
        self._cited_words = distinct(text for text in texts if isinstance(text, str) and is_short(text))
        self._stops: dict[tuple[str, str], str] = {}
        self._constants = constants_of(instance.task.reference, *(instance.task.rules or {}).values())

    def read(self, path: str) -> Read | None:
        """None if no other value makes a difference."""
        truth = self._instance.view.truth
        read = Read(path, resolve(truth, path))
        for value in other_values(truth, path, self._instance.task.request):
            self._try(read, value)
        if not self._cited.isdisjoint(keys_of(path)[2:]):
            self._try_numbers(read)
            self._try_words(read)
            self._try_for_a_new_check(read, self.with_an_entry(read.value))
            self._try_days(read)
            self._try_links(read)
            self._try_for_a_new_check(read, self.empty(read))
        return read if read.stopping or read.altering else None

    def stop_with(self, values: Mapping[str, Json]) -> str:
        """The check that fails if the tools show these values, if any does."""
        other = self._with(values)
        return general(other.stopped_at.name) if other and other.stopped_at else ""

    def stop_at(self, path: str, value: Json) -> str:
        if (key := (path, repr(value))) not in self._stops:
            self._stops[key] = self.stop_with({path: value})
        return self._stops[key]

    def with_an_entry(self, entries: Json) -> list[Json]:
        """A list may have to lack a word that the checks cite or a call gives, as days off must lack the day."""
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            return []
        given = (leaf for _, leaf in leaves([call.arguments for call in self._solution.calls]))
        words = distinct(
            [*self._cited_words[:MAX_WORDS_TRIED], *(w for w in given if isinstance(w, str) and is_short(w))]
        )
        return [freeze([*entries, word]) for word in words if word not in entries]

    def is_borderline(self, path: str, value: Json) -> bool:
        """Whether a day more or less lifts the stop, so that it hangs on who counts the last day."""
        return day_of(value) is not None and not all(self.stop_at(path, moved(value, n)) for n in (-1, 1))

    def margins(self, read: Read, check: str) -> list[float]:
        """The constants by which the check wants the value to clear a cited figure, as in `depth >= draft + 0.5`."""
        if not is_number(read.value):
            return []
        constants = [constant for constant in self._constants if is_number(constant) and constant]
        figures = [figure for figure in distinct(self.cited_numbers) if figure][:MAX_WORDS_TRIED]

        def turns_at(edge: float) -> bool:
            stops = (self.stop_at(read.path, edge + side) for side in (-HAIR, HAIR))
            return set(stops) == {"", check}

        return [
            constant
            for constant in constants[:MAX_CONSTANTS]
            if any(turns_at(figure + sign * constant) for figure, sign in product(figures, (1, -1)))
        ]

    def empty(self, read: Read) -> list[Json]:
        """No value, written as other records write that. If all have one, only a text that nothing else decides."""
        if is_empty(read.value) or isinstance(read.value, bool | list):
            return []
        usual = [peer for peer in column(self._instance.view.truth, read.path) if is_empty(peer)][:1]
        return usual or [None] * (isinstance(read.value, str) and not read.stopping and not read.altering)

    def _try_links(self, read: Read) -> None:
        """A link may have to differ from a record that the task names, as an approver must from the author."""
        truth = self._instance.view.truth
        given = distinct(leaf for _, leaf in leaves([call.arguments for call in self._solution.calls]))
        for table, _ in linked(truth, keys_of(read.path)[-1], read.value):
            self._try_for_a_new_check(read, (one for one in given if str(one) in truth[table]))

    def _try_days(self, read: Read) -> None:
        """Days on either side of each date that the checks cite, clear of any question of who counts the day."""
        if (was := day_of(read.value)) is not None:
            cited = [day for word in self._cited_words if word != read.value and (day := day_of(word))]
            near = (
                moved(read.value, (day - was).days + side) for day in cited[:MAX_CITED] for side in (-2, 2)
            )
            for value in near:
                if value not in (None, read.value, *read.stopping) and self.stop_at(read.path, value):
                    self._try(read, value)

    def _try_numbers(self, read: Read) -> None:
        """A limit may lie beyond every value that the records have."""
        truth, asked = self._instance.view.truth, numbers_in(self._instance.task.request)
        for constant, values in around_constants(truth, read.path, self._constants).items():
            stops = {self.stop_at(read.path, value) for value in values}
            if "" in stops:
                read.limits.extend((stop, constant) for stop in sorted(stops - {""}))
            self._try_for_a_new_check(read, values)
        others = [number for number in (*asked, *self.cited_numbers) if number != read.value]
        for values in around_constants(truth, read.path, distinct(others)).values():
            self._try_for_a_new_check(read, values[:2])

    def _try_words(self, read: Read) -> None:
        """A state that the code names and no record is in, or else the plain negation of the present one."""
        if not isinstance(read.value, str) or re.search(r"\d", read.value):
            return
        negation = f"not {read.value}"
        usual = self.stop_at(read.path, negation)
        words = [word for word in self._constants if isinstance(word, str) and word != read.value]
        self._try_for_a_new_check(
            read, (w for w in words[:MAX_WORDS_TRIED] if self.stop_at(read.path, w) != usual)
        )
        if read.value in self._constants:
            self._try_for_a_new_check(read, [negation])

    def _try_for_a_new_check(self, read: Read, values: Iterable[Json]) -> None:
        for value in values:
            if value != read.value and self.stop_at(read.path, value) not in ("", *read.stops):
                self._try(read, value)

    def _try(self, read: Read, value: Json) -> None:
        other = self._with({read.path: value})
        if other is not None and other.stopped_at is not None:
            read.stopping.append(value)
            read.stops.append(general(other.stopped_at.name))
        elif other is not None and _outcome(other) != _outcome(self._solution):
            read.altering.append(value)
        elif other is not None:
            read.harmless.append(value)

    def _with(self, values: Mapping[str, Json]) -> Solution | None:
        masks = tuple(misreport(path, value) for path, value in values.items())
        return attempt(self._instance.task, self._instance.view.patched(masks))


def _outcome(solution: Solution) -> str:
    return to_text([solution.report.answer, commits_of(solution)])
