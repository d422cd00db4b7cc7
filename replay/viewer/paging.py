"""A part of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    pages: int
    # The place in the whole list of its first item, from 1, and the length of that list.
    first: int
    total: int
    size: int

    def holding(self, place: int) -> int:
        """The number of the page with this place, from 1."""
        return (place - 1) // self.size + 1


def page_of(items: Sequence[T], number: int, size: int, *, backwards: bool = False) -> Page[T]:
    """A number out of range gives the nearest page, since a live list can shrink under a link."""
    pages = max(1, -(-len(items) // size))
    number = min(max(number, 1), pages)
    places = range(len(items))[:: -1 if backwards else 1][(number - 1) * size : number * size]
    return Page([items[place] for place in places], number, pages, (number - 1) * size + 1, len(items), size)
