"""The packaged runbooks as pages."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from shardwatch.alerting import runbooks
from shardwatch.checks import CATALOGUE
from shardwatch.web import templating


def render(alert: str, system: str | None) -> str | None:
    """None if there is no such alert. A system that has no runbooks gets what is common to all."""
    known_system = system if system in runbooks.SYSTEMS else None
    markdown = runbooks.runbook(alert, known_system)
    if markdown is None:
        return None
    root = "../../" if system else "../"
    if system and not known_system:
        markdown = markdown.replace("](./", "](../")
    body = Markup(_MARKDOWN.render(markdown))
    return templating.render("runbook.html", root=root, alert=alert, system=known_system, body=body)


def render_index() -> str:
    summaries = {f"Shardwatch{check.name}": check.summary for check in reversed(CATALOGUE)}
    return templating.render("runbooks.html", root="../", summaries=sorted(summaries.items()))


def _command(_renderer: object, tokens: Sequence[Token], index: int, *_: Any) -> str:
    block = Markup('<div class="command"><code>{}</code><button class="copy" type="button">Copy</button></div>')
    return str(block.format(tokens[index].content.rstrip("\n")))


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_MARKDOWN.add_render_rule("fence", _command)
