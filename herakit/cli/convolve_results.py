"""What `convolve` prints."""

from collections.abc import Mapping

import msgspec

from herakit.cli.output import say, say_table, with_interval
from herakit.cli.staging import say_paid
from herakit.engine.wording import counted
from herakit.evolution.convolve.curriculum import Curriculum
from herakit.evolution.convolve.learning import Batch, Learner
from herakit.evolution.convolve.measuring import MEASURES, Arm, Figure

SIM_READS_NOTHING = (
    "The playbook and the examples change nothing here, because the simulated agent reads no wording: it "
    "follows each task's reference solution, with slips drawn from the seed. Measure them with a real --model."
)


class Report(msgspec.Struct, frozen=True, kw_only=True):
    suite: str
    model: str
    optimizer: str
    simulated: bool
    complete: bool
    # Those planned. `batches` holds the ones that were learned from so far.
    trajectories: int
    batches: list[Batch]
    playbook: str
    # The folder, once it is written.
    harness: str | None
    held_out: list[str]
    results: dict[str, Arm] | None
    notes: list[str]
    model_calls: int


def notes_on(
    curriculum: Curriculum, wanted: int, learner: Learner, results: Mapping[str, Arm] | None, simulated: bool
) -> list[str]:
    notes = []
    if len(curriculum.exercises) < wanted:
        notes.append(
            f"The training half has only {len(curriculum.exercises)} of the {wanted} episodes asked for."
        )
    if all(exercise.side != "act" for exercise in curriculum.exercises):
        notes.append("No solvable task is learned from, so the playbook may teach giving up.")
    for number, batch in enumerate(learner.batches, 1):
        notes += [f"No reflection on {one.episode}: {one.rejected}" for one in batch.lessons if one.rejected]
        if batch.rejected:
            notes.append(f"Batch {number} left the playbook as it was: {batch.rejected}")
    if results is None:
        return notes
    if simulated:
        notes.append(SIM_READS_NOTHING)
    changes = results["playbook"].changes or {}
    if missing := [MEASURES[name] for name, change in changes.items() if change is None]:
        notes.append(
            f"No held-out episode measures {', '.join(missing)}. Raise --held-out, or add such tasks."
        )
    if not learner.playbook.rules:
        notes.append("No rule was learned, so the harness is the starting one.")
    elif not simulated:
        rose = [MEASURES[name] for name, change in changes.items() if change and change.low > 0]
        fell = [MEASURES[name] for name, change in changes.items() if change and change.high < 0]
        notes.append(f"The playbook raised {', '.join(rose)} beyond chance." if rose else "No gain is shown.")
        notes += [f"Beware: {title} fell by more than chance explains." for title in fell]
    return notes


def _cell(figure: Figure | None, sign: str = "") -> str:
    return "-" if figure is None else with_interval(figure.value, (figure.low, figure.high), sign)


def say_report(report: Report) -> None:
    lessons = [lesson for batch in report.batches for lesson in batch.lessons]
    say(f"Agent {report.model} on {report.suite}, with {report.optimizer} as reflector and curator.")
    say(
        f"Learned from {len(lessons)} of {counted(report.trajectories, 'trajectory', 'trajectories')}, "
        f"{sum(lesson.side == 'act' for lesson in lessons)} of them solvable.\n"
    )
    if report.playbook:
        say(f"{report.playbook}\n")
    if report.results:
        arms = report.results.items()
        say(f"Held-out tasks: {len(report.held_out):,}. Runs: {', '.join(arm.run for _, arm in arms)}.\n")
        rows = [[name, *map(_cell, arm.scores.values())] for name, arm in arms]
        rows += [
            [f"{name} - base", *(_cell(change, "+") for change in arm.changes.values())]
            for name, arm in arms
            if arm.changes
        ]
        say_table(["% [95% interval]", *MEASURES.values()], rows)
        say()
    for note in report.notes:
        say(note)
    if report.harness:
        say(f"The harness is in {report.harness}. Any model takes it with --harness.")
    say_paid(report.model_calls, simulated=report.simulated)
