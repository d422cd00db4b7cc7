"""What every HTML page shares: a Jinja set-up in which data stays text, and the base stylesheet."""

from pathlib import Path

import jinja2
from markupsafe import Markup

MISSING = "\N{EN DASH}"


def environment(templates: Path) -> jinja2.Environment:
    """For the templates in a folder. Every value is escaped, and a name that is not defined is an error."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(templates),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(rate=rate, number=number, dollars=dollars, words=words)
    return made


def stylesheet() -> Markup:
    """Colours for light and dark, type and tables. It is fit to inline, and names no other file."""
    return Markup(Path(__file__).with_name("base.css").read_text(encoding="utf-8"))


def rate(value: float | None) -> str:
    return MISSING if value is None else f"{value:.1f}"


def number(value: int | None) -> str:
    return MISSING if value is None else f"{value:,}"


def dollars(value: float | None) -> str:
    return MISSING if value is None else f"${value:,.{4 if 0 < value < 0.1 else 2}f}"


def words(name: str) -> str:
    """A name such as `never_looked`, for people."""
    return name.replace("_", " ")
