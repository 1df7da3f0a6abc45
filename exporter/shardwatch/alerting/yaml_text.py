"""YAML for people to read."""

from typing import Any

import yaml


class Shared(str):
    """A text that is written once, under an anchor."""

    anchor: str


def shared(anchor: str, text: str) -> Shared:
    made = Shared(text)
    made.anchor = anchor
    return made


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def represent_shared(self, text: Shared) -> yaml.ScalarNode:
        node = self.represent_text(str(text))
        self._anchor_names[node] = text.anchor
        return node

    def represent(self, data: Any) -> None:
        self._anchor_names: dict[yaml.Node, str] = {}
        super().represent(data)

    def generate_anchor(self, node: yaml.Node) -> str:
        return self._anchor_names[node]

    def ignore_aliases(self, data: Any) -> bool:
        return not isinstance(data, Shared)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Shared, _Dumper.represent_shared)


def to_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=float("inf"))
