"""A report as one page that needs no other file, runs no script and may fetch nothing."""

import base64
import hashlib
from pathlib import Path

from markupsafe import Markup

from herakit.engine.wording import visible
from herakit.replay import html
from herakit.replay.reports.document import Document, Example, Paragraph, Plots, Table

_KINDS = {Table: "table", Paragraph: "paragraph", Plots: "plots", Example: "example"}


def as_html(document: Document) -> str:
    here = Path(__file__).parent
    style = html.stylesheet() + Markup((here / "report.css").read_text(encoding="utf-8"))
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    template = html.environment(here).get_template("report.html")
    return visible(template.render(document=document, style=style, style_hash=style_hash, kinds=_KINDS))
