"""What `evolve` prints."""

from dataclasses import dataclass

from herakit.cli.compare import change_cell
from herakit.cli.output import say, say_table
from herakit.cli.results import rate_cell, title_of
from herakit.cli.staging import say_paid
from herakit.engine.wording import counted
from herakit.evolution.evolve import Evolution, FinalTest
from herakit.evolution.lineage import Round
from herakit.evolution.options import PAPER_DIFFERENCES
from herakit.evolution.output_folder import OutputFolder
from herakit.replay.results import RunResult


@dataclass(frozen=True)
class Tested:
    test: FinalTest
    base: RunResult
    final: RunResult


@dataclass(frozen=True)
class Evolved:
    evolution: Evolution
    folder: OutputFolder
    # None if it was stopped.
    tested: Tested | None
    simulated: bool
    model_calls: int

    def as_json(self) -> dict[str, object]:
        evolution, tested = self.evolution, self.tested
        return {
            "evolution": evolution.id,
            "complete": tested is not None,
            "options": evolution.options,
            "rounds": evolution.rounds,
            "harness": str(self.folder.harness),
            "harness_hash": evolution.harness.content.hash,
            "pool": str(self.folder.pool),
            "test": {
                "base": tested and tested.base,
                "final": tested and tested.final,
                "differences": tested and tested.test.differences,
                "held_out": evolution.splits.held_out,
                "gain": tested and tested.test.claims_gain,
            },
            "notes": evolution.notes,
            "warnings": evolution.splits.warnings(),
            "paper_differences": PAPER_DIFFERENCES if evolution.options.protocol == "paper" else None,
            "simulated": self.simulated,
            "model_calls": self.model_calls,
        }

    def say(self) -> None:
        evolution = self.evolution
        say(f"Evolution {evolution.id}: {evolution.options.setting}{' (simulated)' * self.simulated}")
        for played in evolution.rounds:
            _say_round(played)
        for note in evolution.notes:
            say(note)
        if self.tested:
            _say_test(self.tested.test, self.tested.base, self.tested.final)
        say(f"\nThe harness is in {self.folder.harness}, the pool in {self.folder.pool}.")
        say_paid(self.model_calls, simulated=self.simulated)


def outcome_of(played: Round) -> str:
    return f"{'selected' if played.changed else 'kept'} {played.selected}"


def _say_round(played: Round) -> None:
    mark = "" if played.complete else " (incomplete)"
    say(f"\nRound {played.round}{mark}: pool of {played.pool}, {outcome_of(played)}")
    say(f"  {played.batch.note}")
    for pattern in played.analysis.patterns if played.analysis else ():
        say(f"  cause on {pattern.side}: {pattern.name}\n        {pattern.explanation}")
    if played.analysis and played.analysis.rejected:
        say(f"  no analysis: {played.analysis.rejected}")
    for candidate in played.candidates:
        say(f"  {candidate.name}: {candidate.rationale}\n        {candidate.verdict}: {candidate.reason}")
    if not played.candidates:
        say("  no candidate: the optimizer found no failure that an untried edit aims at")


def _say_test(test: FinalTest, base: RunResult, final: RunResult) -> None:
    mark = ", simulated" * base.simulated
    pairs = counted(len(test.base.plan.pairs), "pair")
    say(f"\nTest split: {pairs}, model {base.model}{mark}. Runs {base.run} and {final.run}.\n")
    rows = (
        [title_of(score), rate_cell(base, score), rate_cell(final, score), change_cell(change)]
        for score, change in test.differences.items()
    )
    say_table(["% [95% interval]", f"start: {base.harness}", f"final: {final.harness}", "change"], rows)
    unchanged = base.harness_hash == final.harness_hash
    say()
    if base.tokens and final.tokens and not unchanged:
        say(f"The final harness takes {final.tokens / base.tokens:.2f} times the tokens.")
    pair = test.differences["pair"]
    if unchanged:
        say("The final harness is the starting one.")
    elif not test.held_out:
        say("No gain is claimed: the test split was not held out.")
    elif test.claims_gain:
        say(f"Pair rose by {pair.value:.1f} points, and its interval excludes zero{mark}.")
    elif pair.detectable is None:
        say("No gain is shown, and this test split is too small to show one of any size.")
    else:
        say(f"No gain is shown. This test would reliably show one of {pair.detectable:.0f} points in Pair.")
    for score in ("act", "decoy"):
        if score in test.differences and test.differences[score].is_regression:
            say(f"Beware: {title_of(score)} fell by more than chance explains.")
