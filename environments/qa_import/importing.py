"""Writing the folder, and certifying what is in it."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from herakit.engine.errors import InputError
from herakit.engine.files import write_text
from herakit.engine.values import to_text
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.certify import certify
from herakit.environments.certification.store import Findings
from herakit.environments.environment import SPLITS
from herakit.environments.loading import ENTRY, packaged_folders
from herakit.environments.pairs import Pair
from herakit.environments.qa_import.reading import read_source
from herakit.environments.qa_import.sifting import REASONS, Dropped, Reason, Sieve
from herakit.environments.settings.qa.folder import ABOUT, FORMAT_VERSION, PASSAGES, QUESTIONS, About
from herakit.environments.settings.qa.questions import Question
from herakit.environments.suites import Catalog

DROPPED = "dropped.jsonl"
ENVIRONMENT = '''"""Written by `herakit import qa`. The source of the questions is named in qa.json."""

from pathlib import Path

from herakit.qa import load

env = load(Path(__file__).parent)
'''

# It passes the pairs through, and may show how far they have come.
Watch = Callable[[Sequence[Pair]], Iterable[Pair]]


class Imported(msgspec.Struct, frozen=True):
    name: str
    source: str
    read: int
    passages: int
    # The questions that were kept: with two sides, only to answer, and only to abstain from.
    pairs: int
    solvable: int
    should_abstain: int
    dropped: dict[Reason, int]


def import_questions(path: Path, out: Path, source: str | None = None, watch: Watch = iter) -> Imported:
    """The folder appears whole or not at all."""
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} exists and is not an empty folder. Remove it, or give another --out.")
        target = out.resolve()
        beside = next(parent for parent in target.parents if parent.exists())
        with tempfile.TemporaryDirectory(dir=beside, prefix=".herakit-import-") as scratch:
            folder = Path(scratch) / "qa"
            about, passages, places, dropped = _write_candidates(path, folder, _name_for(target), source)
            read = len(places) + len(dropped)
            kept = _keep_certified(folder, places, dropped, watch) if places else Counter[str]()
            counts = Counter(drop.reason for drop in dropped)
            if not kept:
                why = "; ".join(f"{count:,} because {REASONS[reason]}" for reason, count in counts.items())
                raise InputError(
                    f"{path} has no question to keep. " + (f"Dropped: {why}." if why else "Add some.")
                )
            _write_lines(folder / DROPPED, dropped)
            target.parent.mkdir(parents=True, exist_ok=True)
            folder.replace(target)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Give another --out.") from error
    kinds = (kept["passage-removed"], kept["solvable"], kept["blocked"])
    return Imported(about.name, about.source, read, passages, *kinds, dict(counts.most_common()))


def _name_for(folder: Path) -> str:
    name = "-".join(re.findall(r"[a-z0-9]+", folder.name.lower()))[:60] or "questions"
    return f"my-{name}" if name in (*packaged_folders(), *SPLITS, "all") else name


def _write_candidates(
    path: Path, folder: Path, name: str, credit: str | None
) -> tuple[About, int, dict[str, str], list[Dropped]]:
    """What the folder is about, its number of passages, each row's place in the file, and what was dropped."""
    source = read_source(path)
    sieve, credit = Sieve(source), credit or source.name
    about = About(FORMAT_VERSION, name, credit, f"imported from {credit}, with its labels", source.license)
    rows, places, dropped = [], {}, []
    for entry, outcome in sieve.sift():
        if isinstance(outcome, Question):
            rows.append(outcome)
            places[outcome.id] = entry.place
        else:
            dropped.append(Dropped(entry.place, entry.question, outcome))
    write_text(folder / ENTRY, ENVIRONMENT)
    write_text(folder / ABOUT, msgspec.json.format(to_text(about), indent=1) + "\n")
    _write_lines(folder / QUESTIONS, rows)
    if sieve.passages:
        write_text(folder / PASSAGES, "[\n" + ",\n".join(map(to_text, sieve.passages.values())) + "\n]\n")
    return about, len(sieve.passages), places, dropped


def _keep_certified(
    folder: Path, places: dict[str, str], dropped: list[Dropped], watch: Watch
) -> Counter[str]:
    """Move the rows that are rejected to `dropped`, and count the others by their mutation."""
    findings, kept, rejected = Findings(), Counter[str](), set()
    for pair in watch(Catalog().suite(str(folder))):
        result, name = certify(pair), pair.instance.template
        findings.add(pair, result)
        if isinstance(result, Rejection):
            rejected.add(name)
            dropped.append(Dropped(places[name], pair.task.request, "not-certified", str(result)))
        else:
            kept[pair.mutation.name] += 1
    findings.store()
    if rejected:
        rows = msgspec.json.Decoder(Question).decode_lines((folder / QUESTIONS).read_bytes())
        _write_lines(folder / QUESTIONS, (row for row in rows if row.id not in rejected))
    return kept


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    write_text(path, "".join(to_text(row) + "\n" for row in rows))
