"""The `--out` folder: the chosen harness and the grown pool, as ordinary folders."""

from collections.abc import Sequence
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.engine.files import parse_json, read_text, write_text
from herakit.engine.values import to_text
from herakit.environments.cases import CertifiedPair
from herakit.environments.suite_folder import write_suite
from herakit.harness.folder import HarnessFiles, load_harness

# It says what `evolve` last wrote, so that a harness which someone has edited since is never overwritten.
STAMP = ".evolved.json"


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.harness, self.pool, self._stamp = path / "harness", path / "pool", path / STAMP

    def check(self, start: str) -> None:
        """Refuse, before anything is paid, a folder that cannot be written or holds someone's work."""
        advice = "Name another folder with --out."
        if Path(start).exists() and Path(start).resolve().is_relative_to(self.harness.resolve()):
            raise InputError(f"The result would replace the starting harness, {self.harness}. {advice}")
        if self._stamp.exists():
            stamp = parse_json(read_text(self._stamp), self._stamp)
            written = stamp.get("harness") if isinstance(stamp, dict) else "?"
            if written and self.harness.exists() and load_harness(self.harness).content.hash != written:
                raise InputError(
                    f"{self.harness} was edited after `evolve` wrote it, and would be lost. {advice}"
                )
        elif taken := next((folder for folder in (self.harness, self.pool) if folder.exists()), None):
            raise InputError(f"{taken} was not written by `evolve`, and would be lost. {advice}")
        else:
            self._mark(None)

    def write(self, harness: HarnessFiles, pool: Sequence[CertifiedPair]) -> None:
        self._mark(None)  # a kill from here on leaves files that are ours to replace
        harness.write(self.harness)
        write_suite(self.pool, pool)
        self._mark(harness.content.hash)

    def _mark(self, harness: str | None) -> None:
        write_text(self._stamp, to_text({"format": 1, "harness": harness}) + "\n")
