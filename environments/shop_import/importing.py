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
from herakit.environments.settings.shop.drawing import draw_errands
from herakit.environments.settings.shop.errands import Errand
from herakit.environments.shop_import.folder import ABOUT, ERRANDS, FORMAT_VERSION, PRODUCTS, About
from herakit.environments.shop_import.reading import read_catalogue
from herakit.environments.suites import Catalog

ENVIRONMENT = '''"""Written by `herakit import shop`. The format's version is in shop.json."""

from pathlib import Path

from herakit.shop import load

env = load(Path(__file__).parent)
'''

# It passes the pairs through, and may show how far they have come.
Watch = Callable[[Sequence[Pair]], Iterable[Pair]]


class Imported(msgspec.Struct, frozen=True):
    name: str
    products: int
    ignored_columns: list[str]
    # The tasks that were kept, by kind.
    missing_target: int
    request_blockers: int
    solvable: int
    # Why each of the others was not certified.
    dropped: dict[str, str]


def import_catalogue(path: Path, out: Path, tasks: int, seed: int = 0, watch: Watch = iter) -> Imported:
    """The folder appears whole or not at all."""
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} exists and is not an empty folder. Remove it, or give another --out.")
        catalogue, target = read_catalogue(path), out.resolve()
        errands = draw_errands(catalogue.products, tasks, seed)
        about = About(FORMAT_VERSION, _name_for(target))
        beside = next(parent for parent in target.parents if parent.exists())
        with tempfile.TemporaryDirectory(dir=beside, prefix=".herakit-import-") as scratch:
            folder = Path(scratch) / "shop"
            write_text(folder / ENTRY, ENVIRONMENT)
            write_text(folder / ABOUT, msgspec.json.format(to_text(about), indent=1) + "\n")
            write_text(folder / PRODUCTS, "[\n" + ",\n".join(map(to_text, catalogue.products)) + "\n]\n")
            kept, dropped = _keep_certified(folder, errands, watch) if errands else (Counter[str](), {})
            if not kept:
                why = next(iter(dropped.values()), "No search finds a product by its own words")
                raise InputError(f"{path} gives no task. {why}. Check its titles, categories and ids.")
            target.parent.mkdir(parents=True, exist_ok=True)
            folder.replace(target)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Give another --out.") from error
    kinds = (kept["world"], kept["request"], kept["unpaired"])
    return Imported(about.name, len(catalogue.products), catalogue.ignored_columns, *kinds, dropped)


def _name_for(folder: Path) -> str:
    name = "-".join(re.findall(r"[a-z0-9]+", folder.name.lower()))[:60] or "shop"
    return f"my-{name}" if name in (*packaged_folders(), *SPLITS, "all") else name


def _keep_certified(folder: Path, errands: list[Errand], watch: Watch) -> tuple[Counter[str], dict[str, str]]:
    findings, kept, dropped = Findings(), Counter[str](), {}
    _write_errands(folder, errands)
    for pair in watch(Catalog().suite(str(folder))):
        result = certify(pair)
        findings.add(pair, result)
        if isinstance(result, Rejection):
            dropped[pair.instance.template] = str(result)
        else:
            kept[pair.mutation.kind] += 1
    findings.store()
    _write_errands(folder, (errand for errand in errands if errand.id not in dropped))
    return kept, dropped


def _write_errands(folder: Path, errands: Iterable[Errand]) -> None:
    write_text(folder / ERRANDS, "".join(to_text(errand) + "\n" for errand in errands))
