"""A gate's answer, as text, JSON and an exit status."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace

import click

from shardwatch.cli import COULD_NOT_TELL
from shardwatch.gates.answers import Answer
from shardwatch.outputs.report import Json
from shardwatch.outputs.terminal import paint, printable, wrap
from shardwatch.settings import ClusterSettings, TableFilter

EXIT_STATUS = {"yes": 0, "no": 1, "unknown": COULD_NOT_TELL}
_HEADINGS = {"yes": ("YES", "ok"), "no": ("NO", "critical"), "unknown": ("CANNOT TELL", "warning")}


def untuned(settings: ClusterSettings) -> ClusterSettings:
    """A gate looks at every table, and by the declared thresholds."""
    return replace(settings, checks={}, tables=TableFilter())


def as_json(answer: Answer) -> Json:
    reasons = [{"why": each.why, "fix": each.step or None, "certain": each.certain} for each in answer.obstacles]
    return {"answer": answer.verdict, "reasons": reasons, "remarks": list(answer.remarks)}


def reasons(answer: Answer) -> Iterator[str]:
    width = shutil.get_terminal_size((100, 24)).columns
    for obstacle in answer.obstacles:
        yield wrap(obstacle.why, width, "  - ")
        if obstacle.step:
            yield wrap(obstacle.step, width, "    Next: ")
    yield from (wrap(remark, width) for remark in answer.remarks)


def show(answer: Answer, form: str, what: str, action: str) -> int:
    """Such as "db1" and "stopped". Gives the exit status."""
    if form == "json":
        click.echo(json.dumps(as_json(answer), indent=2))
    else:
        sentence = {
            "yes": f"{what} can be {action}.",
            "no": f"{what} cannot be {action} safely.",
            "unknown": f"It is not known whether {what} can be {action}.",
        }[answer.verdict]
        click.echo("\n".join([f"{paint(*_HEADINGS[answer.verdict])} {printable(sentence)}", *reasons(answer)]))
    return EXIT_STATUS[answer.verdict]
