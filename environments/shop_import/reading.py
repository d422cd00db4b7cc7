"""Reading a catalogue from CSV, JSON or JSON Lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from herakit.engine.errors import InputError
from herakit.environments.data_files import (
    Row,
    csv_rows,
    data_file,
    is_json,
    json_lines,
    listed_rows,
    whole_json,
    within,
)
from herakit.environments.settings.shop.products import Product
from herakit.environments.shop_import.columns import is_header, is_known, product_of
from herakit.environments.shop_import.folder import MAX_BYTES

# A missing target is certified by buying each product, and an exhaustive search makes no more calls.
MAX_PRODUCTS = 20_000


@dataclass(frozen=True)
class Catalogue:
    products: list[Product]
    ignored_columns: list[str]


def read_catalogue(path: Path) -> Catalogue:
    with data_file(path, MAX_BYTES) as text:
        return _catalogue(_json_rows(text) if is_json(text) else csv_rows(text, is_header, "title,price"))


def _json_rows(text: str) -> Iterable[Row]:
    data = whole_json(text)
    if data is None:
        return json_lines(text)
    if isinstance(data, dict):
        lists = [value for key, value in data.items() if key.casefold() in ("products", "items", "data")]
        data = [data] if is_header(data) else next(iter(lists), None)
    if not isinstance(data, list):
        raise InputError("it holds no list of products. Give a list, or an object with one under `products`.")
    return listed_rows(data)


def _catalogue(rows: Iterable[Row]) -> Catalogue:
    found: dict[str, tuple[str, Product]] = {}
    ignored: set[str] = set()
    for place, cells in rows:
        with within(place):
            product = product_of(cells)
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
