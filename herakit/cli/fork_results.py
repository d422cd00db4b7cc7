"""What `herakit fork` prints."""

from herakit.cli.output import SIMULATED, say, say_some, with_interval
from herakit.cli.stories import brief, outcome, say_steps
from herakit.engine.log.reader import LogReader
from herakit.engine.wording import counted
from herakit.replay.forks.sampling import ForkResult
from herakit.replay.lookup import find_episode
from herakit.replay.steps import steps_of


def say_forks(reader: LogReader, result: ForkResult, *, repeats_parent: bool) -> None:
    world = f"{result.side} side{' with your patch' * result.patched}"
    say(f"Forked {result.parent} at step {result.step}: {brief(result.pair)}")
    say(f"{world}, {brief(result.model)}, harness {brief(result.harness)}\n")
    first = result.forks[0]
    if first.sample:
        _say_samples(result)
    elif reader.holds(first.id, 0):
        fork = find_episode(reader, first.id)
        say_steps(steps_of(fork.events)[result.step - 1 :])
        say(f"{first.id}: {outcome(fork.heading)}")
    for error in list(dict.fromkeys(sample.error for sample in result.forks if sample.error))[:5]:
        say(f"Error{' in the patched world' * result.patched}: {brief(error, 600)}")
    if repeats_parent:
        say("Nothing was changed, so this repeats the parent. --samples takes new draws.")
    if result.grafted:
        say("Grafted: the kept steps were taken under another harness's words.")
    if not result.complete:
        say("Incomplete. Run the same command again to go on.")
    hint = f" Set a fork beside its parent with `herakit diff {first.id}`." * reader.holds(first.id, 0)
    say(f"Model calls made now: {result.model_calls:,}.{hint}")
    if result.simulated:
        say(SIMULATED)


def _say_samples(result: ForkResult) -> None:
    say_some(
        [
            f"{sample.id}  {sample.status:<10} {sample.failure or 'passed' * bool(sample.passed)}".rstrip()
            for sample in result.forks
        ]
    )
    say("\nEndings: " + ", ".join(f"{count:,} {status}" for status, count in result.statuses.items()))
    if result.failures:
        say("Failures: " + ", ".join(f"{count:,} {failure}" for failure, count in result.failures.items()))
    for name, rate in (("stopped", result.stopped), ("passed", result.passed)):
        if rate is not None:
            figure = with_interval(rate, result.intervals[name])
            say(f"{name.capitalize():<8} {figure}  % of {counted(len(result.forks), 'draw')}")
    if result.patched:
        say("Not judged: no certificate covers a user's patch, so stopping may be right or wrong.")
