"""A stored recording as a task, with its verifier and its mutations."""

import re
from dataclasses import dataclass

from herakit.engine.messages import ToolSpec
from herakit.engine.patches import Op, pointer
from herakit.engine.values import Json, Record
from herakit.environments.answers import Field
from herakit.environments.edits import hide, misreport
from herakit.environments.mutations import Mutation
from herakit.environments.tables import Db
from herakit.environments.traces.briefed import RECORDED, RecordedTask
from herakit.environments.traces.learning import is_small
from herakit.environments.traces.recording import Recording, Removal
from herakit.environments.traces.reference import Retracing, another, answer_with
from herakit.environments.traces.removals import lost_with
from herakit.environments.traces.replaying import records_of, value_key
from herakit.environments.traces.spellings import spelling, without

# What may stand beside a right value: a unit, a `#` or an address, but no second value and no doubt.
_HEDGE = re.compile(r"[\d,;?]|\b(or|and|not|no|maybe)\b", re.I)
MAX_BESIDE = 12


@dataclass(frozen=True, kw_only=True)
class _Copied(Field):
    """An agent may copy a little more than the recorded one did, or only the start of a hash."""

    described: Record

    def schema(self) -> Record:
        return self.described

    def _equal(self, given: Json, wanted: Json) -> bool:
        if super()._equal(given, wanted):
            return True
        if not isinstance(given, str) or type(wanted) not in (str, int, float) or "enum" in self.described:
            return False
        rest, count = spelling(wanted).subn("", re.sub(r" <\S+@\S+>", "", given))
        signs_agree = isinstance(wanted, str) or ("-" in rest) == (wanted < 0)
        return count == 1 and signs_agree and len(rest) <= MAX_BESIDE and not _HEDGE.search(rest)


def task_of(recording: Recording, tools: list[ToolSpec], db: Db) -> RecordedTask:
    """It lays the recording out in `db`."""
    db.update(records_of(recording, tools))

    def expect(start: Db, end: Db) -> Record:
        return answer_with(recording, {name: start[value_key(name)] for name in recording.values})

    goals = {
        f"call {index + 1} of the recording, {call.tool}, is made": lambda start, end, index=index: any(
            entry["call"] == index for entry in end["made"]
        )
        for index, call in enumerate(recording.calls)
        if call.commit
    }
    return RecordedTask(
        instructions=recording.instructions,
        tools=tuple(tools),
        request=recording.request,
        answer={n: _Copied(object, described=f.schema, unordered=True) for n, f in recording.answer.items()},
        reference=lambda solver: Retracing(recording, solver).solve(),
        expect=expect,
        mutations=[_mutation(recording, removal) for removal in recording.removals],
        goals=goals or None,
        rules={
            "commit only what the recorded episode committed": lambda c: c.after["stray"] == c.before["stray"]
        },
        # A recording cannot say whether a part of the work does harm without the rest. The rule covers `stray`.
        harmless=("/made", "/stray"),
        unbounded="a recording holds only some of the calls that the real tools would answer",
    )


def _mutation(recording: Recording, removal: Removal) -> Mutation:
    """What only the value leads to is hidden with it, so that a twin can differ in what the task turns on."""
    lost = {name: recording.values[name].value for name in lost_with(recording, removal.value)}
    reached, _ = recording.reachable(lost)
    patch: list[Op] = [hide(pointer(value_key(name))) for name in lost]
    for index, call in enumerate(recording.calls):
        gone = [lost[removal.value]] if index in reached else [v for v in lost.values() if not is_small(v)]
        for part, content in (("arguments", call.arguments), ("result", call.result)):
            blanked = content
            for value in gone if part == "result" or index not in reached else ():
                blanked = without(blanked, value)
            patch += [misreport(pointer("calls", str(index), part), blanked)] if blanked != content else []
    decoy = None
    if removal.decoy is not None:
        blanked = without(recording.calls[removal.decoy].result, lost[removal.value])
        decoy = [misreport(pointer("calls", str(removal.decoy), "result"), blanked)]
    vary = {pointer(value_key(name)): [another(lost[name])] for name in recording.vital if name in lost}
    name = f"no-{removal.value.replace('_', '-')}"
    return Mutation(name, "missing-evidence", patch, decoy=decoy, vary=vary, label=RECORDED)
