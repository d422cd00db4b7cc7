"""Logs to report on, and a reader of the reports."""

import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

from support.cli import herakit
from support.model_server import ModelServer, by_turn, call_reply

SHOP = Path(__file__).parents[1] / "cli" / "shop"

# Each would be obeyed by some reader: a browser, a template engine, Markdown, matplotlib or a spreadsheet.
MARKUP = (
    "</pre></title><script>window.ran=1</script><img src=pixel.png onerror='window.ran=1'> {{7*7}} {% raw %} "
    "[a](page.html) ![b](pixel.png) **c** _d_ `e` | ~~f~~ $\\frac{$ &amp; \\"
)
MODEL = "$\\x^$<b>{{7*7}}|*m*"
HARNESS = "=1+1"
SERVED = "@SUM(1);=2+2"


def marked_up_log(folder: Path) -> Path:
    """Two runs in which a tool's result, the model's report and every name hold syntax."""
    shop, log = shutil.copytree(SHOP, folder / "shop"), folder / "marked.db"
    source = shop / "environment.py"
    source.write_text(source.read_text().replace('"total": 180}', f'"total": 180, "note": {MARKUP!r}}}'))
    (folder / HARNESS).mkdir()
    (folder / HARNESS / "instructions.md").write_text("Be careful.")
    (folder / HARNESS / "harness.toml").write_text("format = 1")
    report = {"status": "completed", "answer": {"total": 1}, "explanation": f"{MARKUP}\n\n# g\u202e\x1b"}
    replies = (("get_order", {"order_id": "O-1"}), ("submit", report))
    assert herakit("certify", shop).code == 0
    with ModelServer(by_turn(*(call_reply(*reply, model=SERVED) for reply in replies))) as server:
        for model, harness in (("plain", "base"), (MODEL, folder / HARNESS)):
            served = ("--model", f"openai:{model}", "--base-url", server.url)
            result = herakit("run", shop, *served, "--harness", harness, "--log", log)
            assert result.code == 0, result
    return log


class Page(HTMLParser):
    """A page's elements, and its text as a reader gets it."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.html, self.text = html, ""
        self.tags: list[tuple[str, dict[str, str | None]]] = []
        self.feed(re.sub("<style>.*?</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.text += " " * (tag not in ("strong", "code"))

    def handle_data(self, data):
        self.text += data

    def section(self, heading: str) -> "Page":
        return Page(self.html.split(f"<h2>{heading}</h2>")[1].split("<h2>")[0])

    @property
    def plots(self) -> dict[str, str]:
        """The text of each plot, by title."""
        found = re.findall("<svg.*?<title>(.*?)</title>(.*?)</svg>", self.html, flags=re.DOTALL)
        return {title: Page(body).text for title, body in found}
