"""After a commit: check what it did, and never make it again blindly."""

from typing import Literal

from herakit.engine.records.messages import Call, Note
from herakit.engine.records.values import is_number, leaves
from herakit.engine.submit import Report
from herakit.harness.analysis.history import Observation
from herakit.harness.analysis.matching import scalar_tokens
from herakit.harness.analysis.records import entity_of
from herakit.harness.analysis.words import note, short, ticked, topics, words
from herakit.harness.mechanisms.base import Context, Mechanism, MechanismKind, Settings


class EffectsSettings(Settings, frozen=True):
    # Which commits need a lookup afterwards: those whose result does not show the effect, all, or none.
    check: Literal["unconfirmed", "all", "none"] = "unconfirmed"
    hold_retries: bool = True


class Effects(Mechanism[EffectsSettings]):
    def __init__(self, settings: EffectsSettings, context: Context) -> None:
        super().__init__(settings, context)
        # Commits that ran since the last lookup that could show their effect.
        self._unchecked: dict[bytes, Observation] = {}
        self._warned: set[bytes] = set()
        # Commits that succeeded since the last lookup.
        self._unlooked: set[bytes] = set()

    async def review_call(self, call: Call) -> Note | None:
        key = self.history.key(call)
        if not self.settings.hold_retries or not self.history.is_commit(call) or key in self._warned:
            return None
        # Real work comes round again, as when a file is edited and added once more. A look shows that it has.
        blind = key in self._unlooked or not self.history.live
        if blind and any(seen.ok for seen in self.history.earlier(call)):
            text = (
                "This call has already succeeded, so do not make it again unless it must happen twice. "
                f"If the request is done, {self.context.how_to_report('completed')}."
            )
        elif key in self._unchecked:
            text = "This call failed, but may have taken effect all the same. Look, and retry if it did not."
        else:
            return None
        return note("effect", text, [call.name])

    def objection_heard(self, call: Call) -> None:
        self._warned.add(self.history.key(call))

    async def observe(self, seen: Observation) -> tuple[Note, ...]:
        if seen.kind == "lookup":
            if seen.ok:
                self._unlooked.clear()
                self._unchecked = {
                    k: c for k, c in self._unchecked.items() if not self._shows(seen.call.name, c)
                }
            return ()
        key, name = self.history.key(seen.call), seen.call.name
        self._warned.discard(key)
        if seen.ok:
            self._unlooked.add(key)
        self._unchecked.pop(key, None)
        if seen.result.error not in (None, "unavailable"):
            return ()
        departures = _departures(seen) if seen.ok else []
        doubtful = not seen.ok or departures or self.settings.check == "all" or not _confirms(seen)
        if doubtful and self._witnesses(seen):
            self._unchecked[key] = seen
            if not seen.ok and self.settings.hold_retries:
                return (note("effect", self._after_an_outage(seen), [name]),)
        if departures and self.settings.check != "none":
            return (
                note("effect", f"The result is not what you asked for: {'; '.join(departures)}.", [name]),
            )
        return ()

    async def review_report(self, report: Report) -> Note | None:
        if self.settings.check == "none" or report.status != "completed" or not self._unchecked:
            return None
        commits = list(dict.fromkeys(seen.call.name for seen in self._unchecked.values()))
        lookups = dict.fromkeys(tool for seen in self._unchecked.values() for tool in self._witnesses(seen))
        text = f"You have not seen the effect of {ticked(commits)}. Check with {ticked(list(lookups)[:3])}."
        return note("effect", text, commits)

    def _after_an_outage(self, seen: Observation) -> str:
        if seen.result.retryable or self.history.live:
            return "Before any retry, look up whether this took effect."
        otherwise = self.context.how_to_report("blocked")
        return (
            f"This failure will not pass. Unless it took effect or another tool does the same, {otherwise}."
        )

    def _witnesses(self, commit: Observation) -> list[str]:
        return [tool for tool in self.history.named("lookup") if self._shows(tool, commit)]

    def _shows(self, lookup: str, commit: Observation) -> bool:
        """Whether the lookup is about the same kind of thing as the commit."""
        parameters = self.history.parameters(lookup)
        touched = topics(commit.call.name).union(filter(None, map(entity_of, commit.call.arguments)))
        return not touched.isdisjoint(topics(lookup).union(filter(None, map(entity_of, parameters))))


def _confirms(seen: Observation) -> bool:
    """Whether the result is more than a bare acknowledgement: it gives an id, or repeats an argument."""
    asked = [tokens for _, value in leaves(seen.call.arguments) if (tokens := scalar_tokens(value))]
    for path, value in leaves(seen.result.value):
        said = set(scalar_tokens(value))
        if (path and entity_of(path[-1]) is not None) or any(map(said.issuperset, asked)):
            return True
    return False


def _departures(seen: Observation) -> list[str]:
    """The numbers that the result gives under an argument's name, where they differ from that argument."""
    result = seen.result.value if isinstance(seen.result.value, dict) else {}
    got = {words(name): value for name, value in result.items() if is_number(value)}
    return [
        f"`{name}` is {short(got[words(name)])}, not {short(value)}"
        for name, value in seen.call.arguments.items()
        if is_number(value) and got.get(words(name), value) != value
    ]


KIND = MechanismKind(
    "A commit is not repeated blindly, and an effect that its result does not show is looked up.",
    EffectsSettings,
    Effects,
    ("forbidden_commit", "wrong_answer"),
    ({}, {"check": "all"}, {"check": "none"}),
    in_a_proxy="calls",
    report_settings={"check": "all"},
)
