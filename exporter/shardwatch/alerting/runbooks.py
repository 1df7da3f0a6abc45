"""The runbook for one alert on one system, put together from the Markdown in docs/runbooks.

A file at the top of that folder says what alerts mean on any system. A file in a system's folder gives that system's
steps. Either has a `## ShardwatchName` section for each alert. A folder's README.md says where its commands are run.
"""

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from shardwatch.advice import Command
from shardwatch.checks import CATALOGUE
from shardwatch.text.wording import QUOTING, pieces

SOURCES = Path(__file__).parents[1] / "shipped/runbooks"

_POSTGRES_LAYOUTS = ("citus", "postgres_fdw", "opentenbase")
_PATRONI = "patroni"
SYSTEMS = (
    "picodata",
    "vshard",
    "postgres",
    *_POSTGRES_LAYOUTS,
    *(f"{system}-{_PATRONI}" for system in ("postgres", *_POSTGRES_LAYOUTS)),
)

_HEADING = re.compile(r"^## (Shardwatch\w+)\n", re.MULTILINE)
# {{ picodata.commands.NAME }} is the Command of that name in shardwatch.systems.picodata.commands.
_COMMAND = re.compile(r"(?P<indent>^ *)?\{\{ (?P<path>[\w.]+) \}\}(?P<line_end>$)?", re.MULTILINE)
_RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
_DANGER = "**This can destroy data. Run it only if the check above allows it.**"


def alerts() -> list[str]:
    return sorted({f"Shardwatch{check.name}" for check in CATALOGUE})


def system_name(system: str, manager: str = "") -> str | None:
    """Whose steps a cluster needs, or None if only the common part applies."""
    name = f"{system}-{manager}" if manager else system
    return name if name in SYSTEMS else None


def runbook(alert: str, system: str | None = None, *, link_suffix: str = "") -> str | None:
    """Markdown, or None if there is no such alert or system. It links to other alerts by their names and the suffix."""
    rules = [check for check in CATALOGUE if f"Shardwatch{check.name}" == alert]
    if not rules or (system is not None and system not in SYSTEMS):
        return None
    parts = [f"# {alert}", f"{rules[0].summary}.", sections("").get(alert, "")]
    folders = _folders(system, alert) if system else []
    if folders:
        parts += ["## Steps", *(sections(folder)[alert] for folder in folders)]
    if system and folders:
        parts += ["## Where commands run", _introduction(system)]
    elif system is None:
        parts += _choice_of_systems(alert, link_suffix)
    return "\n\n".join(_with_commands(_with_links(part, link_suffix)) for part in parts if part) + "\n"


@cache
def sections(folder: str) -> Mapping[str, str]:
    """The text under each alert's heading, in all the files of one folder."""
    found: dict[str, str] = {}
    for path in sorted((SOURCES / folder).glob("*.md")):
        _, *rest = _HEADING.split(path.read_text("utf-8"))
        for alert, text in zip(rest[::2], rest[1::2], strict=True):
            found[alert] = f"{found.get(alert, '')}\n\n{text.strip()}".lstrip()
    return found


def _all_folders(system: str) -> list[str]:
    """From the most general to the most particular."""
    layout, _, manager = system.partition("-")
    base = ["postgres"] if layout in _POSTGRES_LAYOUTS else []
    return [*base, layout, *filter(None, [manager])]


def _folders(system: str, alert: str) -> list[str]:
    """Those with steps for the alert. Patroni's replace all others, which would work behind its back."""
    folders = [folder for folder in _all_folders(system) if alert in sections(folder)]
    return [_PATRONI] if _PATRONI in folders else folders


def _introduction(system: str) -> str:
    pages = (SOURCES / folder / "README.md" for folder in _all_folders(system))
    texts = [page.read_text("utf-8").partition("\n")[2].strip() for page in pages if page.exists()]
    return "\n\n".join([*texts, "Replace each `<name>` with your own. The status page shows commands filled in."])


def _choice_of_systems(alert: str, link_suffix: str) -> list[str]:
    links = [f"- [{system}](./{system}/{alert}{link_suffix})" for system in SYSTEMS if _folders(system, alert)]
    return ["## Steps", "\n".join(links)] if links else []


def _with_links(text: str, suffix: str) -> str:
    """A link to an alert stays on the same system. The manual is not shipped, so a link to it becomes a mention."""
    by_anchor = {alert.lower(): alert for alert in alerts()}

    def rewrite(link: re.Match[str]) -> str:
        words, path, anchor = link.groups()
        if anchor in by_anchor:
            return f"[{words}]({by_anchor[anchor]}{suffix})"
        if path.startswith("./") or not path:
            return link[0]
        return f"{words} (see docs/{path.rpartition('../')[2]})"

    return _RELATIVE_LINK.sub(rewrite, text)


def _with_commands(text: str) -> str:
    """A command on a line of its own becomes a block, and any other becomes code within its sentence."""
    earlier: list[Command] = []

    def rewrite(mention: re.Match[str]) -> str:
        command = pkgutil.resolve_name(f"shardwatch.systems.{mention['path']}")
        on_own_line = mention["indent"] is not None and mention["line_end"] is not None
        checked = any(not each.destroys_data for each in earlier)
        if command.destroys_data and not (on_own_line and checked):
            raise ValueError(f"{mention['path']} can destroy data: give it its own line, after a command that checks")
        earlier.append(command)
        indent, code = mention["indent"] or "", _with_placeholders(command)
        if not on_own_line:
            return f"{indent}`{code}`"
        warning = [_DANGER, ""] if command.destroys_data else []
        return "\n".join(indent + line for line in [*warning, f"```{command.language}", *code.splitlines(), "```"])

    return _COMMAND.sub(rewrite, text)


def _with_placeholders(command: Command) -> str:
    parts = pieces(command.template)
    return "".join(text + (QUOTING.get(spec, str)(f"<{name}>") if name else "") for text, name, spec in parts)
