"""What every HTML page shares: a Jinja set-up in which data stays text, and the base stylesheet."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from herakit.engine.wording import counted, dollars
from herakit.replay import wording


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
    made.filters.update(
        rate=wording.rate,
        number=wording.number,
        dollars=dollars,
        words=wording.words,
        heading=wording.title,
        counted=counted,
    )
    return made


def stylesheet() -> Markup:
    """Colours for light and dark, type and tables. It is fit to inline, and names no other file."""
    return Markup(Path(__file__).with_name("base.css").read_text(encoding="utf-8"))
