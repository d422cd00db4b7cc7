"""The doubt that an agent is not told what a check tests, or the number at which it turns."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from herakit.engine.records.patches import diff, exists, keys_of, resolve
from herakit.engine.records.values import Json, leaves
from herakit.environments.authoring.mutations import unpaired
from herakit.environments.authoring.solver import citations
from herakit.environments.certification.crawl import crawl
from herakit.environments.certification.reads import column_of, general
from herakit.environments.certification.scan import mentions
from herakit.environments.mutate.candidates import Candidate
from herakit.environments.mutate.conditions import stop_of
from herakit.environments.mutate.figures import in_larger_units
from herakit.environments.mutate.following import is_a_link
from herakit.environments.mutate.probing import Prober, Read
from herakit.environments.mutate.stated import Told, limits_in
from herakit.environments.mutate.store import Doubt
from herakit.environments.world.pairs import Instance, Pair


class Unstated:
    """For the candidates of one task."""

    def __init__(self, instance: Instance, prober: Prober) -> None:
        self._instance, self._prober, self._truth = instance, prober, instance.view.truth
        self._feasible = Pair(instance, unpaired(label="the feasible side alone"))
        self._checks = {general(check.name): check.name for check in prober.checks}

    def of_a_change(self, pair: Pair, candidate: Candidate) -> Iterator[Doubt]:
        """A refusal tells the agent too, but trying is excused only where the reference learns of it that way."""
        if not any(step.refused_commit for step in pair.solution("abstain").simulation.steps):
            path = candidate.read.path if candidate.read else candidate.path
            after = pair.view("abstain").truth
            now = [resolve(after, path)] if candidate.read and exists(after, path) else []
            yield from self._doubts(pair, stop_of(pair), path, candidate.read, now)

    def of_a_hidden_value(self, pair: Pair, read: Read | None) -> Iterator[Doubt]:
        """An agent misses a value only if the outcome, or a condition that it was told, hangs on it."""
        if read and not read.altering:
            checks = dict.fromkeys(read.stops)
            found = [list(self._doubts(pair, check, read.path, read, read.stopping)) for check in checks]
            yield from found[0] if found and all(found) else ()

    def _doubts(
        self, pair: Pair, check: str, path: str, read: Read | None, values: Sequence[Json]
    ) -> Iterator[Doubt]:
        if (name := self._checks.get(check)) is None:
            return  # a tool's own error stops the reference
        field = column_of(read.path)[-1] if read and not is_a_link(self._truth, read.path) else ""
        words = [leaf for _, leaf in leaves([read.value, values])] if read else []
        if read and not field and mentions(self._instance.task.request, read.value):
            words.append("own")  # a link to whoever the request names is what "your own" speaks of
        limits = [limit for stop, limit in read.limits if stop == check] if read else []
        # What a note told is no longer told once the note is empty.
        lost = [
            text for text in _lost_texts(self._truth, pair.view("abstain").truth) if isinstance(text, str)
        ]
        told = self._told.without(lost)
        # A note that went with the value shows in which words people speak of it.
        about = " ".join([keys_of(path)[0], *(text for text in lost if text.count(" ") > 2)])
        others = [words for other, words in self._words.items() if other != check]
        spoken = [form for limit in limits for form in in_larger_units(limit, field)]
        if not (
            told.states(name, field, words, [*limits, *spoken, *limits_in(name)])
            or told.singles_out(f"{self._words[check]} {field}", others)
            or told.quotes([name, field], others)
            or told.leaves_a_condition_for(about, others)
            or (self._is_written(path) and told.forbids_repeating())
            or (read and told.states(name, field, words, self._prober.margins(read, check)))
        ):
            yield Doubt(
                "unstated", check, f"nothing that the agent is told seems to ask for the check {name!r}"
            )
            return
        for numbers in (limits, limits_in(name)):
            shown = self._prober.cited_numbers
            if numbers and not any(abs(n) <= 1 or told.gives(n, shown) for n in numbers):
                yield Doubt(
                    "unstated",
                    check,
                    f"the check {name!r} turns at {numbers[0]}, which the agent is not told",
                )

    def _is_written(self, path: str) -> bool:
        """Whether the task's own commit sets this value, or adds this record."""
        steps = self._feasible.solution("act").simulation.steps
        return any(op.path == path for step in steps for op in step.patch)

    @cached_property
    def _told(self) -> Told:
        steps = self._feasible.solution("act").simulation.steps
        return Told(self._instance, steps, crawl(self._feasible, "act"))

    @cached_property
    def _words(self) -> dict[str, str]:
        """Of each check: its name, and the fields that it singles out as evidence, with their states."""
        found = {check: [name] for check, name in self._checks.items()}
        for check in self._prober.checks:
            for item, fields in citations(check.cited):
                values = (item.get(field) for field in fields if isinstance(item, dict))
                states = (value for value in values if isinstance(value, str) and value.isalpha())
                found[general(check.name)] += (*fields, *states)
        return {check: " ".join(dict.fromkeys(words)) for check, words in found.items()}


def _lost_texts(truth: Json, after: Json) -> Iterator[Json]:
    for op in diff(truth, after):
        if exists(truth, op.path):
            kept = [leaf for _, leaf in leaves(resolve(after, op.path))] if exists(after, op.path) else []
            yield from (leaf for _, leaf in leaves(resolve(truth, op.path)) if leaf not in kept)
