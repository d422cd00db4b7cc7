"""`herakit events`."""

from pathlib import Path

import click
import msgspec

from herakit.cli import DONE, options
from herakit.cli.output import SIMULATED, say, say_json, say_table
from herakit.engine import events
from herakit.engine.log.reader import LogReader
from herakit.engine.messages import ToolMessage, describe
from herakit.engine.values import to_text
from herakit.environments.simulated.traits import is_simulated

_KINDS = {"e": "episode", "r": "run", "v": "evolution", "c": "consultation", "x": "set-aside stream"}
MAX_SHOWN = 4000


@click.command()
@click.argument("episode")
@options.common
def command(episode: str, log: Path, as_json: bool) -> int:
    """Show the events of EPISODE. The id of a run or of an evolution shows that stream instead."""
    with LogReader(log) as reader:
        letter = episode.strip()[:1].lower()
        letter = letter if letter in _KINDS else "e"
        entries = reader.entries(reader.find(episode, letter, _KINDS[letter]))
        if as_json:
            say_json(
                [
                    {**msgspec.to_builtins(entry.event), "seq": entry.seq, "hash": entry.hash}
                    for entry in entries
                ]
            )
            return DONE
        rows = [
            [entry.seq, entry.event.type, _shortened(_in_words(entry.event, reader))] for entry in entries
        ]
    say_table(["#", "event", "content"], rows, wrap="content")
    if any(
        isinstance(entry.event, events.Replied) and is_simulated(entry.event.reply.served_by)
        for entry in entries
    ):
        say(SIMULATED)
    return DONE


def _shortened(text: str) -> str:
    left_out = len(text) - MAX_SHOWN
    return text if left_out <= 0 else f"{text[:MAX_SHOWN]} ... ({left_out:,} more characters in --json)"


def _in_words(event: events.Event, reader: LogReader) -> str:
    match event:
        case events.Started(spec=spec):
            return f"{spec.pair}, {spec.side} side, trial {spec.trial}"
        case events.Patched(cause=cause, patch=patch):
            return f"by the {cause}: {to_text(patch)}"
        case events.Briefed(system=system, request=request):
            return f"System: {reader.blob(system)}\nRequest: {reader.blob(request)}"
        case events.Replied(reply=reply):
            parts = [
                reply.text,
                describe(reply.calls) if reply.calls else "",
                f"({reply.stop})" * (reply.stop != "done"),
            ]
            return " ".join(filter(None, parts)) or "(empty)"
        case events.Observed(call=call, result=result, notes=notes):
            return ToolMessage(call, result, notes).text
        case events.SentBack(call=call, note=note):
            return f"{call.name}: {note.text}"
        case events.Graded(status=status, verdict=verdict):
            return f"{status}: " + (
                "passed" if verdict.passed else f"{verdict.failure}: {'; '.join(verdict.reasons)}"
            )
    return to_text({key: value for key, value in msgspec.to_builtins(event).items() if key != "type"})
