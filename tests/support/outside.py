"""For tests of outside agents: a suite of one pair, and a look at the log."""

from pathlib import Path

from herakit.engine.log.reader import LogReader

REFUNDS = str(Path(__file__).parents[2] / "examples" / "refunds")
# Words that would give away the side, the mutation or the verdict.
TELLING = ("abstain", "decoy", "limit-too-low", "authorization", "passed", "verdict")


def streams(prefix, log="herakit.db"):
    """The events of each stream whose name starts so, oldest stream first."""
    with LogReader(Path(log)) as reader:
        return [reader.events(stream) for stream in reader.streams(prefix)]
