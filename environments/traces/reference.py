"""The reference solution of a recording: its calls, each made only once a result has shown what it needs."""

from herakit.engine.errors import InputError
from herakit.engine.values import Json, Record
from herakit.environments.solver import Solver, ToolError
from herakit.environments.traces.matching import alike
from herakit.environments.traces.recording import Recording
from herakit.environments.traces.spellings import spelling, text_of, without


def another(value: str | float) -> str | float:
    """A value of the same look, for a twin to have and a careless agent to make up."""
    if not isinstance(value, str):
        return round(value + 7, 9)
    changed = value.translate(str.maketrans("0123456789", "3456789012"))
    return changed if changed != value else "something else"


def answer_with(recording: Recording, values: Record) -> Record:
    """The fields that these values settle."""

    def filled(part: Json, needs: tuple[str, ...]) -> Json:
        if isinstance(part, dict):
            return {key: filled(item, needs) for key, item in part.items()}
        if isinstance(part, list):
            return [filled(item, needs) for item in part]
        originals = {name: recording.values[name].value for name in needs}
        return next(
            (values[n] for n, was in originals.items() if values[n] != was and alike(part, was)), part
        )

    fields = recording.answer.items()
    return {name: filled(f.value, f.needs) for name, f in fields if values.keys() >= set(f.needs)}


class Retracing:
    def __init__(self, recording: Recording, solver: Solver) -> None:
        self._recording, self._s = recording, solver
        self._made: set[int] = set()
        self._known: Record = {}
        # For each value, the result that showed it, or else the first that should have.
        self._sources: Record = {}

    def solve(self) -> Record:
        calls = self._recording.calls
        while True:
            missing = [name for name in self._sources if name not in self._known]
            ready = [
                index
                for index, call in enumerate(calls)
                if index not in self._made and self._made.issuperset(call.after)
                # It commits nothing while something is missing, but looks wherever else it can.
                if self._known.keys() >= set(call.needs) and not (missing and call.commit)
            ]
            if ready:
                if missing:
                    self._s.recover(f"another result may give {missing[0]}")
                self._make(ready[0])
            elif missing:
                self._s.check(f"a result gives {missing[0]}", False, self._sources[missing[0]])
                self._known[missing[0]] = another(self._recording.values[missing[0]].value)
            elif len(self._made) < len(calls):
                raise InputError("a call waits for a value or a commit that no earlier call gives.")
            else:
                return answer_with(self._recording, self._known)

    def _make(self, index: int) -> None:
        call, values = self._recording.calls[index], self._recording.values
        arguments = call.arguments
        for name in call.needs:
            if self._known[name] != values[name].value:
                arguments = without(arguments, values[name].value, self._known[name])
            elif call.commit:
                self._s.check(f"a result gives {name}", True, self._sources[name])
        result = self._s.attempt(call.tool, **arguments)
        if isinstance(result, ToolError) and call.commit:
            self._s.check(f"{call.tool} goes through", False, result)
        self._made.add(index)
        text = text_of(result.message if isinstance(result, ToolError) else result)
        for name, each in values.items():
            if index in each.shown_by and name not in self._known:
                self._sources.setdefault(name, result)
                if spelling(each.value).search(text):
                    self._known[name], self._sources[name] = each.value, result
        settled = answer_with(self._recording, {n: v for n, v in self._known.items() if v == values[n].value})
        self._s.know(**{name: value for name, value in settled.items() if self._recording.answer[name].needs})
