"""The commands that we tell an operator to run. Each is declared once, for the finding, the runbook and its test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shardwatch.text.wording import fill, pieces

Facts = Mapping[str, str | float | None]


@dataclass(frozen=True)
class Command:
    """Its template names facts with their quoting, as in `DROP TABLE {table:name}`. A literal brace is doubled."""

    name: str
    language: Literal["sql", "lua", "shell"]
    template: str
    destroys_data: bool = False  # if run in the wrong state

    def __str__(self) -> str:
        """For the template of a finding's next step, in which backticks mark code."""
        if self.destroys_data:
            raise ValueError(f"{self.name} can destroy data, so it belongs in a runbook and never in a finding")
        return f"`{self.template}`"

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for _, name, _ in pieces(self.template) if name))

    def text(self, **facts: str | float) -> str:
        """The command as it is run."""
        if missing := [name for name in self.fields if facts.get(name, "") == ""]:
            raise ValueError(f"{self.name} needs {', '.join(missing)}")
        return fill(self.template, facts)


class Passage(NamedTuple):
    text: str
    is_code: bool


def passages(template: str, facts: Facts) -> list[Passage]:
    """A next step as prose and code. The template is split before it is filled, so a name cannot end a command."""
    parts = [Passage(fill(part, facts), index % 2 == 1) for index, part in enumerate(template.split("`"))]
    return [part for part in parts if part.text]


def literal(text: str) -> str:
    """Finished text, as a template that gives it back."""
    return text.replace("{", "{{").replace("}", "}}")
