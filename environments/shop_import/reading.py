"""Reading a catalogue from CSV, JSON or JSON Lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.engine.files import read_text
from herakit.engine.values import Json
from herakit.environments.qa_import.reading import csv_rows, is_json, json_lines, whole_json
from herakit.environments.settings.shop.products import Product
from herakit.environments.shop_import.columns import is_header, is_known, product_of
from herakit.environments.shop_import.folder import MAX_BYTES

# A missing target is certified by buying each product, and an exhaustive search makes no more calls.
MAX_PRODUCTS = 20_000

Cells = list[tuple[str, Json]]


@dataclass(frozen=True)
class Catalogue:
    products: list[Product]
    ignored_columns: list[str]


def read_catalogue(path: Path) -> Catalogue:
    text = read_text(path, limit=MAX_BYTES)
    try:
        if is_json(text):
            return _catalogue((place, _cells(place, item)) for place, item in _json_items(text))
        return _catalogue(csv_rows(text, is_header, "title,price"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply. Flatten it.") from error


def _json_items(text: str) -> Iterable[tuple[str, Json]]:
    data = whole_json(text)
    if data is None:
        return json_lines(text)
    if isinstance(data, dict):
        lists = [value for key, value in data.items() if key.casefold() in ("products", "items", "data")]
        data = [data] if is_header(data) else next(iter(lists), None)
    if not isinstance(data, list):
        raise InputError("it holds no list of products. Give a list, or an object with one under `products`.")
    return ((f"item {number}", item) for number, item in enumerate(data, 1))


def _cells(place: str, item: Json) -> Cells:
    if not isinstance(item, dict):
        raise InputError(f"{place} is {item!r:.40}. Give a JSON object.")
    return list(item.items())


def _catalogue(rows: Iterable[tuple[str, Cells]]) -> Catalogue:
    found: dict[str, tuple[str, Product]] = {}
    ignored: set[str] = set()
    for place, cells in rows:
        try:
            product = product_of(cells)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        # A row that is repeated exactly adds nothing.
        first_place, first = found.setdefault(product.id, (place, product))
        if first != product:
            raise InputError(
                f"{place} has the id {product.id!r}, as {first_place} has. "
                "Give each row its own id, or list a product's options in one row."
            )
        if len(found) > MAX_PRODUCTS:
            raise InputError(f"it has more than {MAX_PRODUCTS:,} products. Split it, such as by category.")
        ignored.update(name.strip() for name, _ in cells if name.strip() and not is_known(name))
    if not found:
        raise InputError("it has no products. Add some.")
    return Catalogue([product for _, product in found.values()], sorted(ignored))
