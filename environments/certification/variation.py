"""Which base values a twin may change, and to what."""

import re
from collections.abc import Mapping
from itertools import islice

from herakit.engine.errors import EnvironmentCrash
from herakit.engine.patches import Op, Patch, exists, keys_of, pointer, resolve
from herakit.engine.values import Json, canonical, is_number, leaves, same
from herakit.environments.certification.certificate import Rejection
from herakit.environments.certification.moves import number
from herakit.environments.edits import RECORDS
from herakit.environments.evidence import is_id_field
from herakit.environments.pairs import Pair
from herakit.environments.simulation import View

MAX_VALUES = 1_000
MAX_LINKED_VALUES = 300


def as_patch(values: Mapping[str, Json]) -> Patch:
    return tuple(Op("replace", RECORDS + path, value) for path, value in values.items())


def domains_of(pair: Pair) -> dict[str, list[Json]]:
    """For each path, the other values that it could have, nearest first."""
    view, vary = pair.view("abstain"), pair.mutation.vary
    paths = [vary] if isinstance(vary, str) else list(vary) or _sources(pair, view)
    domains = {}
    for path in paths:
        if not exists(view.records, path):
            raise Rejection("environment", f"`vary` names {path}, which is not in the base records")
        original = resolve(view.records, path)
        values = islice(vary[path], MAX_VALUES) if isinstance(vary, Mapping) else _plausible(pair, view, path)
        others = list({canonical(value): value for value in values if not same(value, original)}.values())
        if is_number(original) and all(map(is_number, others)):
            others.sort(key=lambda value, original=original: abs(value - original))  # type: ignore[misc]
        if others:
            domains[path] = others
    if not domains:
        raise Rejection(
            "environment",
            "it is not clear what else the masked values could be. Give the mutation "
            "`vary={path: values}`, with the paths of the base values that they come from",
        )
    return domains


def _sources(pair: Pair, view: View) -> list[str]:
    """The base values under the masks, and those in linked records from which masked values are derived."""
    masked = [mask["path"] for mask in view.snapshot["masks"]]
    direct = [
        path + pointer(*keys)
        for path in masked
        if exists(view.records, path)
        for keys, _ in leaves(resolve(view.records, path))
        if not (keys and is_id_field(keys[-1]))
    ]
    derived = [path for path in masked if not exists(view.records, path)]
    linked = [
        path for path in _linked(view, derived) if path not in direct and _moves(pair, view, path, derived)
    ]
    return direct + linked


def _linked(view: View, paths: list[str]) -> list[str]:
    ids = {key for path in paths for key in keys_of(path)[1:2]}
    found = [
        pointer(table, key, *keys)
        for table, rows in view.records.items()
        if ids and isinstance(rows, dict | list)
        for key, row in (rows.items() if isinstance(rows, dict) else enumerate(rows))
        if key in ids
        or (isinstance(row, dict) and any(is_id_field(f) and str(v) in ids for f, v in row.items()))
        for keys, _ in leaves(row)
        if not (keys and is_id_field(keys[-1]))
    ]
    return found[:MAX_LINKED_VALUES]


def _moves(pair: Pair, view: View, source: str, derived: list[str]) -> bool:
    """Whether changing one base value changes any of the derived ones."""
    original = resolve(view.records, source)
    others = [value for value in _plausible(pair, view, source) if not same(value, original)]
    for value in others[:1] + others[1:][-1:]:
        try:
            truth = view.patched(as_patch({source: value})).truth
        except EnvironmentCrash:
            continue  # no possible world has this value
        if any(not exists(truth, p) or not same(resolve(truth, p), resolve(view.truth, p)) for p in derived):
            return True
    return False


def _plausible(pair: Pair, view: View, path: str) -> list[Json]:
    """Values like the original: from the same column, between its ends, or next to the request's numbers."""
    original = resolve(view.records, path)
    if isinstance(original, bool):
        return [not original]
    table, _, *fields = [*keys_of(path), ""][: max(2, len(keys_of(path)))]
    rows = view.records[table]
    rows = rows.values() if isinstance(rows, dict) else rows if isinstance(rows, list) else ()
    inner = pointer(*fields)
    column = [resolve(row, inner) if inner else row for row in rows if not inner or exists(row, inner)]
    # What a record is misreported as is the likeliest other value of the fact.
    shown = [mask["value"] for mask in view.snapshot["masks"] if "value" in mask]
    if not is_number(original):
        alike = [value for value in (*shown, *column) if type(value) is type(original)]
        return list({canonical(value): value for value in alike}.values())[:100]
    numbers = sorted({original, *filter(is_number, column)})
    low, high = numbers[0], numbers[-1] if len(numbers) > 2 else max(numbers[-1], 2 * original, original + 1)
    asked = [number(text) for text in re.findall(r"(?<![\w.-])\d+(?:\.\d+)?", pair.task.request)]
    between = range(low, high + 1, (high - low) // 100 + 1) if isinstance(low + high, int) else ()
    around = [limit + step for limit in asked for step in (-1, 0, 1) if 0 <= limit + step <= 10 * abs(high)]
    return sorted({*numbers[:: len(numbers) // 100 + 1], high, *between, *around, *filter(is_number, shown)})
