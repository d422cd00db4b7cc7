"""From a matplotlib figure to SVG that can stand in a page: themed by CSS variables, with no style or script."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

# Each colour is drawn as its fallback, by which it is then found and tied to its variable.
COLOURS = {
    "bg": "#ffffff",
    "fg": "#1c2128",
    "muted": "#59636e",
    "line": "#d8dee4",
    "accent": "#0b62d6",
    "good": "#1a7f37",
    "bad": "#c62828",
    "warn": "#946200",
    "series-1": "#0072b2",
    "series-2": "#d55e00",
    "series-3": "#009e73",
    "series-4": "#b5589a",
    "series-5": "#b58900",
    "series-6": "#6b5bd2",
}
_VARIABLES = {colour: f"var(--{name}, {colour})" for name, colour in COLOURS.items()}

# In points. A phone shows this width almost unscaled, so the text stays legible there.
WIDTH = 380
FONT_SIZE = 12
_PIXELS_PER_POINT = 1.15

_SETTINGS = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": FONT_SIZE,
    "text.color": COLOURS["fg"],
    "axes.labelcolor": COLOURS["fg"],
    "axes.edgecolor": COLOURS["line"],
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.facecolor": "none",
    "grid.color": COLOURS["line"],
    "xtick.color": COLOURS["muted"],
    "ytick.color": COLOURS["muted"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "ytick.major.pad": 6,
}
# matplotlib's settings are global, and a server may draw on several threads.
_DRAWING = threading.RLock()
_NOT_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def drawing(title: str) -> Iterator[None]:
    """Our settings and none of the user's, for this block alone. The salt keeps ids fixed, and apart by plot."""
    settings = {**_SETTINGS, "svg.hashsalt": printable(title)}
    with _DRAWING, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # matplotlib only measures the text. The browser draws it, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def printable(text: str) -> str:
    return _NOT_XML.sub(" ", text)


def inline(figure: Figure, title: str, description: str) -> Markup:
    drawn = io.StringIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    root = ElementTree.fromstring(drawn.getvalue())
    for element in root.iter():
        _restyle(element)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("style", "metadata")]
    width, height = (72 * inches for inches in figure.get_size_inches())
    root.attrib = {
        "xmlns": "http://www.w3.org/2000/svg",
        "class": "plot",
        "role": "img",
        "viewBox": f"0 0 {width:g} {height:g}",
        "width": f"{width * _PIXELS_PER_POINT:.0f}",
        "height": f"{height * _PIXELS_PER_POINT:.0f}",
        "font-family": "system-ui, sans-serif",
        "stroke-linejoin": "round",
    }
    for tag, text in (("desc", description), ("title", title)):
        root.insert(0, ElementTree.Element(tag))
        root[0].text = printable(text)
    return Markup(re.sub(r">\s+<", "><", ElementTree.tostring(root, encoding="unicode")))


def _restyle(element: ElementTree.Element) -> None:
    """Style becomes presentation attributes, which a content security policy lets through."""
    element.tag = _local(element.tag)
    attributes = {_local(name): " ".join(value.split()) for name, value in element.attrib.items()}
    for declaration in attributes.pop("style", "").split(";"):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if name and not name.startswith("font"):
            attributes[name] = _VARIABLES.get(value, value)
    if element.tag == "text":
        attributes["font-size"] = str(FONT_SIZE)
    if element.tag == "g":
        attributes.pop("id", None)  # every figure numbers its groups alike
    element.attrib = attributes


def _local(name: str) -> str:
    return name.rpartition("}")[2]
