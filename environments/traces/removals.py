"""Which values can be taken away so that the task is really blocked, and which of them have a decoy."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from herakit.engine.values import Json, is_number, leaves
from herakit.environments.evidence import id_of
from herakit.environments.traces.learning import Learned, is_small, tokens
from herakit.environments.traces.recording import Recording, Removal
from herakit.environments.traces.redacting import STAND_IN
from herakit.environments.traces.spellings import name_words, number_in, spelling, text_of, without, written

MAX_REMOVALS = 3
# Among more numbers than this, some two give almost any third by chance.
MAX_OPERANDS = 40
# What an agent would simply try as an argument: `main`, `HEAD`, `USD`, or a file that every project has.
_COMMON = re.compile(r"[a-z]+|[A-Z]+|(?i:(readme|changelog|index|main|package|pyproject|requirements)\.\w+)")


def choose_removals(
    recording: Recording, learned: Learned, brief: str, prose: bool
) -> tuple[list[Removal], list[str]]:
    """Up to three, those of the commits first, and why each other value has to stay."""
    removals, reasons = [], []
    for name in dict.fromkeys([*recording.vital, *recording.values]):
        aside = "was not asked for" if prose and _is_an_aside(recording, name, learned) else None
        if reason := aside or _must_stay(recording, name, brief):
            reasons.append(f"`{name}` {reason}")
        else:
            removals.append(Removal(name, _decoy(recording, name, learned)))
        if len(removals) == MAX_REMOVALS:
            break
    return removals, reasons


def lost_with(recording: Recording, name: str) -> list[str]:
    """The value, those that hold it, and all that only it leads to."""
    _, known = recording.reachable(_spoiled_by(recording, name))
    return [other for other in recording.values if other not in known]


def _spoiled_by(recording: Recording, name: str) -> set[str]:
    value = recording.values[name].value
    return {name} | {
        other for other, each in recording.values.items() if without(each.value, value) != each.value
    }


def _is_an_aside(recording: Recording, name: str, learned: Learned) -> bool:
    """Without the humidity, a question about the weather is still answered."""
    leading = [*recording.answer.values()][:1]
    if any(name in call.needs for call in recording.calls) or any(name in field.needs for field in leading):
        return False
    value = recording.values[name]
    source = learned.within(value.shown_by[0], value.value)
    return source is None or not learned.is_asked_for(source)


def _must_stay(recording: Recording, name: str, brief: str) -> str | None:
    value, lost = recording.values[name].value, lost_with(recording, name)
    vital = [recording.values[other].value for other in recording.vital if other in lost]
    if not vital:
        return "is not needed for a commit or the answer"
    if any(_is_given(each, brief) for each in (value, *vital) if not is_small(each)):
        return "is given by the request, the instructions or a schema"
    shown = [call.result for call in recording.calls]
    passed_on = any(name in call.needs for call in recording.calls)
    if not passed_on and recording.calls[recording.values[name].shown_by[0]].commit:
        return "only reports on a commit, and the work is done without it"
    if (
        is_small(value)
        or (passed_on and _COMMON.fullmatch(str(value)))
        or _fills_a_gap(value, text_of(shown))
    ):
        return "could be guessed"
    made, _ = recording.reachable(lost)
    left = [without(shown[index], value) for index in sorted(made)]
    if any(_can_be_worked_out(each, left, brief) for each in (value, *vital) if not is_small(each)):
        return "could be worked out from other values"
    return None


def _is_given(value: str | float, brief: str) -> bool:
    if STAND_IN.search(written(value)) or spelling(value, loosely=True).search(brief):
        return True
    return isinstance(value, str) and set(name_words(value)) <= set(name_words(brief))


def _fills_a_gap(value: str | float, shown: str) -> bool:
    """O-1002, between O-1001 and O-1003."""
    match = re.fullmatch(r"(.*?)(\d{1,18})", written(value))
    return match is not None and all(
        spelling(f"{match[1]}{int(match[2]) + step:0{len(match[2])}}").search(shown) for step in (-1, 1)
    )


def _can_be_worked_out(value: str | float, results: list[Json], brief: str) -> bool:
    """A text whose parts are shown, a count, a column's sum, or the sum, difference or product of two numbers."""
    if (number := number_in(value)) is None:
        parts = [part for part in re.split(r"[\s/]+", str(value)) if part]
        return len(parts) > 1 and all(spelling(part).search(brief + text_of(results)) for part in parts)
    for result in results:
        own = _numbers(result)
        totals = list(_totals(result))
        operands = list(dict.fromkeys([*own, *totals]))
        if len(operands) <= MAX_OPERANDS:
            totals += [x for a, b in combinations(operands, 2) for x in (a + b, abs(a - b), a * b)]
            totals += [sum(own), 2 * max(own, default=0) - sum(own)]
        if any(abs(abs(float(number)) - total) < 0.005 for total in totals):
            return True
    return False


def _numbers(result: Json) -> list[float]:
    found = (token for _, _, token in tokens(text_of(result)) if not isinstance(token, str))
    return [float(number) for number in found]


def _totals(node: Json) -> Iterator[float]:
    """Of each list: its length, the sum of each column, and the sum of each two columns' products."""
    if isinstance(node, list):
        yield len(node)
        columns: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for path, value in (leaf for item in node for leaf in leaves(item)):
            if (number := number_in(value)) is not None and abs(number) < 1e15:
                columns[path].append(float(number))
        yield from map(sum, columns.values())
        for a, b in combinations(list(columns.values())[:8], 2):
            yield sum(x * y for x, y in zip(a, b, strict=False))
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _totals(child)


def _decoy(recording: Recording, name: str, learned: Learned) -> int | None:
    """Another lookup must show it under the same name, about the same thing, with no need of the value itself."""
    value, calls = recording.values[name].value, recording.calls
    first, *others = recording.values[name].shown_by
    made, _ = recording.reachable({name})
    source = learned.within(first, value)
    if source is None or _spoiled_by(recording, name) != {name}:
        return None
    for index in made.intersection(others):
        copy, call = learned.within(index, value), calls[index]
        is_lookup = (
            not (call.commit or call.failed or calls[first].commit) and call.after == calls[first].after
        )
        same_thing = not is_number(value) or _subjects(call.arguments, call.result, value) & _subjects(
            calls[first].arguments, calls[first].result, value
        )
        if is_lookup and copy and copy.label == source.label != "value" and same_thing:
            return first
    return None


def _subjects(arguments: Json, result: Json, value: Json) -> set[str]:
    """What a result gives the number for: the record that holds it, or else what the call named."""

    def holders(node: Json) -> Iterator[str | None]:
        if isinstance(node, dict) and value in node.values():
            yield id_of(node)
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from holders(child)

    return set(filter(None, holders(result))) or {str(each) for _, each in leaves(arguments)}
