"""Which values can be taken away so that the task is really blocked, and which of them have a decoy."""

from collections.abc import Iterator

from herakit.engine.values import Json, is_number, leaves
from herakit.environments.evidence import id_of
from herakit.environments.traces.guessing import can_be_guessed, can_be_worked_out, is_given_away
from herakit.environments.traces.learning import Learned, is_small
from herakit.environments.traces.recording import Recording, Removal
from herakit.environments.traces.spellings import children, moment_in, text_of, without

MAX_REMOVALS = 3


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
    # A time that only the value leads to stays unknown, although the agent is told the day.
    telling = [each for each in (value, *(v for v in vital if not moment_in(v))) if not is_small(each)]
    if any(is_given_away(each, brief) for each in telling):
        return "is given by the request, the instructions or a schema"
    shown = [call.result for call in recording.calls]
    passed_on = any(name in call.needs for call in recording.calls)
    if not passed_on and recording.calls[recording.values[name].shown_by[0]].commit:
        return "only reports on a commit, and the work is done without it"
    if can_be_guessed(value, text_of(shown), is_argument=passed_on):
        return "could be guessed"
    made, _ = recording.reachable(lost)
    left = [without(shown[index], value) for index in sorted(made)]
    if any(can_be_worked_out(each, left, brief) for each in telling):
        return "could be worked out from other values"
    return None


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
        for child in children(node):
            yield from holders(child)

    return set(filter(None, holders(result))) or {str(each) for _, each in leaves(arguments)}
