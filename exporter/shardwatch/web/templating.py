"""The templates, and the ways in which they write values."""

import hashlib
import time
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from shardwatch import __version__
from shardwatch.outputs.terminal import printable
from shardwatch.text.wording import UNITS

_DAY = 86400


def render(template: str, *, root: str = "./", **values: object) -> str:
    """`root` leads from the page to the status page. Links are relative, so that they work under a proxy's prefix."""
    return _TEMPLATES.get_template(template).render(root=root, **values)


def _visible(value: object) -> object:
    """Spells out characters that would hide or reorder text, so that no name can pass for another."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _lines(text: str) -> Markup:
    return escape("\n".join(map(printable, text.split("\n"))))


def _anchor(*names: object) -> str:
    """An id that stays the same from refresh to refresh, whatever characters the names have."""
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:12]


def _clock(moment: float, now: float) -> str:
    same_day = moment // _DAY == now // _DAY
    return time.strftime("%H:%M:%S" if same_day else "%Y-%m-%d %H:%M:%S", time.gmtime(moment))


def _deviation(ratio: float) -> str:
    return f"{ratio:+,.0%}".replace("-", "−") if abs(ratio) > 0.005 else "fair"


def _link(**parameters: str | None) -> str:
    return "?" + urlencode({name: value for name, value in parameters.items() if value}, errors="backslashreplace")


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("shardwatch.web"),
    autoescape=True,
    auto_reload=False,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(version=__version__, units=UNITS, anchor=_anchor, link=_link)
_TEMPLATES.filters.update(digits=UNITS["count"], deviation=_deviation, clock=_clock, lines=_lines)
