"""`certificates.json`, which keeps certificates beside the environment or suite that they speak of."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from herakit.engine.files import check_version, parse_json, read_text, shaped, write_text
from herakit.environments.certification.certificate import Certificate, Rejection
from herakit.environments.pairs import Pair

FILE = "certificates.json"
FORMAT_VERSION = 1
MAX_BYTES = 256 << 20


class _Stored(msgspec.Struct):
    format: int
    certificates: dict[str, Certificate]


def read_certificates(folder: Path) -> dict[str, Certificate]:
    path = folder / FILE
    if not path.exists():
        return {}
    source = f"{path} (delete it, and `herakit certify` writes it anew)"
    data = parse_json(read_text(path, limit=MAX_BYTES), source)
    check_version(data.get("format") if isinstance(data, dict) else None, FORMAT_VERSION, path)
    return shaped(data, _Stored, source).certificates


def write_certificates(folder: Path, certificates: Mapping[str, Certificate]) -> None:
    stored = _Stored(FORMAT_VERSION, dict(sorted(certificates.items())))
    write_text(folder / FILE, msgspec.json.format(msgspec.json.encode(stored), indent=1).decode() + "\n")


def update_certificates(found: Mapping[Pair, Certificate | Rejection]) -> None:
    """Store what was found beside each environment, and drop the certificates of rejected pairs."""
    for folder in {pair.env.folder for pair in found if pair.env.folder is not None}:
        stored = read_certificates(folder)
        updated = dict(stored)
        for pair, result in found.items():
            # Of the endless instances of a built-in template, only the listed one is kept in the package.
            drawn = pair.env.built_in and bool(pair.instance.seed or pair.unsteady)
            if pair.env.folder == folder and not drawn:
                updated.pop(pair.id, None)
                updated |= {pair.id: result} if isinstance(result, Certificate) else {}
        if updated != stored:
            write_certificates(folder, updated)
