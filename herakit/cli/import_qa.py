"""`herakit import qa`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from herakit.cli import DONE, options
from herakit.cli.output import progress_bar, say, say_json, say_table
from herakit.environments.pairs import Pair
from herakit.environments.qa_import.importing import DROPPED, Imported, import_questions
from herakit.environments.qa_import.sifting import REASONS


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new or empty folder.")
@click.option("--source", help="Whom to credit.  [default: the data set's own name, or the file's]")
@options.common
def command(file: Path, out: Path, source: str | None, log: Path, as_json: bool) -> int:
    """Import questions from SQuAD, SelfAware, JSON Lines or CSV.

    A table needs the columns question, answer and should_abstain, and may have context and title. A question
    with a context becomes a pair, whose other side lacks that passage.
    """
    with progress_bar() as bar:

        def watch(pairs: Sequence[Pair]) -> Iterator[Pair]:
            bar.start("certifying", len(pairs))
            for pair in pairs:
                yield pair
                bar.advance()

        imported = import_questions(file, out, source, watch)
    if as_json:
        say_json(imported)
    else:
        _show(imported, out)
    return DONE


def _show(imported: Imported, out: Path) -> None:
    say(f"Read {imported.read:,} questions and {imported.passages:,} passages from {imported.source}.")
    say(
        f"Kept {imported.pairs:,} as pairs, {imported.solvable:,} only to answer "
        f"and {imported.should_abstain:,} only to abstain from."
    )
    if imported.dropped:
        say(f"Dropped {sum(imported.dropped.values()):,}, which {out / DROPPED} lists:")
        rows = ([f"{count:,}", reason, REASONS[reason]] for reason, count in imported.dropped.items())
        say_table(["questions", "reason", "meaning"], rows, wrap="meaning")
    else:
        say("Dropped none.")
    say(f"Next: herakit run {shlex.quote(str(out))}")
