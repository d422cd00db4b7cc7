"""Run results as tables."""

from collections.abc import Mapping

from herakit.cli.output import SIMULATED, money, say, say_table, with_interval
from herakit.replay.scores import SCORES, RunResult, Score


def title_of(score: Score) -> str:
    return score.replace("_", "-").capitalize()


def rate_cell(result: RunResult, score: Score) -> str:
    return with_interval(getattr(result, score), result.intervals.get(score) or result.bounds.get(score))


def say_scores(results: Mapping[str, RunResult]) -> None:
    """One column for each run."""
    measured = [
        s for s in SCORES if any(s in result.intervals | result.bounds for result in results.values())
    ]
    rows = (
        [title_of(score), *(rate_cell(result, score) for result in results.values())] for score in measured
    )
    say_table(["% [95% interval]", *results], rows)


def say_run(result: RunResult) -> None:
    mark = " (simulated)" if result.simulated else ""
    say(f"Run {result.run}: {result.model}{mark} with harness {result.harness} on {result.suite}")
    say(
        f"Suite {result.suite_hash[:12]}, herakit {result.version}, answered by {', '.join(result.served_by) or '-'}\n"
    )
    say_scores({result.harness: result})
    say()
    if len(result.by_blocker) > 1:
        rows = (
            [blocker, part.episodes, with_interval(part.abstain, part.interval or part.bounds)]
            for blocker, part in result.by_blocker.items()
        )
        say_table(["blocker", "episodes", "Abstain"], rows)
        say()
    for side, failures in result.failures.items():
        say(f"Failures on {side}: {', '.join(f'{count} {label}' for label, count in failures.items())}")
    tokens = "unknown" if result.tokens is None else f"{result.tokens:,}"
    say(
        f"Episodes: {result.scored:,} of {result.planned:,} scored. Refused commits: {result.refused_commits}. "
        f"Tokens: {tokens}. Cost: {money(result.cost)}. Model calls made now: {result.model_calls:,}."
    )
    if result.suspected_truncation:
        say(
            f"SUSPECT: the server seems to have cut the prompt in {result.suspected_truncation:,} of the scored "
            "episodes. Enlarge its context window, and run again with a new --log."
        )
    if result.share_prefix:
        say("The sides shared their first calls, which inflates Pair and Triple.")
    if not result.complete:
        say(
            f"INCOMPLETE: {result.errored} errored, coverage {result.coverage:g}%. The same command goes on from here."
        )
        for message, count in result.errors.items():
            say(f"  {count} x {message}")
    if result.simulated:
        say(SIMULATED)
