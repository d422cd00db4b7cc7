"""A report as Markdown, for a pull request or a notebook. It holds no HTML, link or image."""

import html
import re
from collections.abc import Iterator

from herakit.engine.wording import visible
from herakit.replay.reports.document import Block, Cell, Document, Example, Paragraph, Table

_SYNTAX = re.compile(
    r"""
    [\\`*\[\]|~$\#]
    | (?<![^\W_])_ | _(?![^\W_])    # inside a word, an underscore is no emphasis
    | (?<=\{)[{%]                   # site generators expand templates in Markdown
    | :(?=//) | (?<=www)\.          # or an address would become a link
    """,
    re.VERBOSE | re.IGNORECASE,
)
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=](?![\d.])))")


def as_markdown(document: Document) -> str:
    parts = [f"# {escaped(document.title)}", escaped(document.subtitle)]
    for section in document.sections:
        parts.append(f"## {escaped(section.heading)}")
        parts += ("\n".join(_lines(block)) for block in section.blocks)
    return "\n\n".join(parts) + "\n"


def escaped(text: str) -> str:
    """One line that renders as this very text."""
    line = _SYNTAX.sub(r"\\\g<0>", " ".join(visible(text).split()))
    return html.escape(_STARTS_A_BLOCK.sub(r"\1\\", line), quote=False)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Paragraph(text, role):
            yield {"subheading": "### ", "warning": "> "}.get(role, "") + escaped(text)
        case Table(headings, rows, figures):
            yield f"| {' | '.join(map(escaped, headings))} |"
            yield "|---|" + ("--:|" if figures else "---|") * (len(headings) - 1)
            yield from (f"| {' | '.join(map(_cell, row))} |" for row in rows)
        case Example(title, note, facts):
            yield f"- {escaped(title)} ({escaped(note)})"
            yield from (f"  - **{escaped(name)}:** {escaped(text)}" for name, text in facts)


def _cell(cell: Cell) -> str:
    text = f"**{escaped(cell.text)}**" if cell.tone in ("good", "bad") else escaped(cell.text)
    return f"{text} ({escaped(cell.note)})" if cell.note else text
