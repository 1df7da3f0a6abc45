"""Tables' columns and indexes. Servers send digests, and the definition behind a digest is fetched once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.model.drift import Difference, Drift, Impact, Item, View, compare, table_item
from shardwatch.systems.postgres.cells import text
from shardwatch.systems.postgres.layout import Client
from shardwatch.systems.postgres.tables import requests

_MOST_IN_A_REQUEST = 1_000

Definition = Mapping[tuple[str, str], str]  # the value of each part, by its kind and name


class Relation(NamedTuple):
    """Where a definition can be read."""

    at: Endpoint
    schema: str
    name: str


class Definitions:
    def __init__(self, *, grants: bool = False) -> None:
        self._request = requests.definitions(grants=grants)
        self._known: dict[str, Definition] = {}

    async def read(self, client: Client, wanted: Mapping[str, Relation]) -> Mapping[str, Definition]:
        """The definitions of these digests. One is absent if it cannot be read, or has changed meanwhile."""
        known = {digest: self._known[digest] for digest in wanted if digest in self._known}
        by_server: dict[Endpoint, list[Relation]] = {}
        for digest, relation in wanted.items():
            if digest not in known:
                by_server.setdefault(relation.at, []).append(relation)
        for at, relations in by_server.items():
            first = relations[:_MOST_IN_A_REQUEST]
            names = [relation.schema for relation in first], [relation.name for relation in first]
            for row in await client.rows(at, replace(self._request, params=names)) or ():
                if (definition := _parse(text(row, "parts"))) is not None:
                    known[text(row, "digest")] = definition
        self._known = known
        return known


def _parse(parts: str) -> Definition | None:
    try:
        triples = msgspec.json.decode(parts, type=list[tuple[str, str, str]])
    except (ValueError, RecursionError):
        return None
    # A failed REINDEX CONCURRENTLY leaves an invalid twin beside a working index. The working one sorts first.
    return {(kind, name): value for kind, name, value in reversed(triples)}


def compare_table(
    table: str,
    digests: Mapping[str, str],
    known: Mapping[str, Definition],
    *,
    impact: Callable[[Difference], Impact],
    reference: str | None = None,
) -> Drift:
    """The differences between the copies of one table. `digests` is by holder."""
    views = {digest: _view(table, known[digest]) for digest in set(digests.values()) if digest in known}
    return compare(
        {holder: views.get(digest) for holder, digest in digests.items()}, impact=impact, reference=reference
    )


def _view(table: str, definition: Definition) -> View:
    parts = {Item(kind, name, table): value for (kind, name), value in sorted(definition.items())}
    return {table_item(table): "", **parts}


def usual_impact(difference: Difference) -> Impact:
    """PostgreSQL answers a query without its index. A unique one is needed by ON CONFLICT, and keeps keys unique."""
    return Impact.NONE if difference.item.kind == "index" else Impact.POSSIBLE


def merged(drifts: Iterable[Drift]) -> Drift:
    every = list(drifts)
    return Drift(
        tuple(difference for drift in every for difference in drift.differences),
        tuple(dict.fromkeys(holder for drift in every for holder in drift.unread)),
        any(drift.changing for drift in every),
    )
