"""What a server holds beside its shards, in every database. It is asked only once it has no shards left."""

from collections.abc import Callable, Collection
from functools import partial

from shardwatch.addresses import Endpoint
from shardwatch.model.tier import Holdings
from shardwatch.systems.postgres.cells import flag, integer, text
from shardwatch.systems.postgres.layout import Client, Primaries, Probes
from shardwatch.systems.postgres.tables import requests
from shardwatch.systems.postgres.tables.sizes import label_of
from shardwatch.systems.scheduler import Read
from shardwatch.text.wording import listing
from shardwatch.transports import Row

UNREAD = Holdings(unread=("its databases",))
_PERIODS = 10  # of sizes_interval. Each database costs a login, and `can-remove` reads afresh.
_ENOUGH_DATABASES = 3  # that hold something

# Whether the cluster has this table elsewhere too. It is given the database, which is empty for the usual one.
IsACopy = Callable[[str, Row], bool]


class HoldingsReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._read: Read[Holdings] = client.scheduler.declare(
            "holdings", period=_PERIODS * client.settings.sizes_interval
        )

    async def refresh(
        self, servers: Primaries, probes: Probes, version: object = None, is_a_copy: IsACopy = lambda *_: False
    ) -> dict[str, Holdings]:
        """By group. The senders are the databases that have clients."""
        self._read.retain(servers)
        found = dict.fromkeys(servers, UNREAD)
        for group, at in servers.items():
            if at:
                fetch = partial(self._fetch, at, probes, is_a_copy)
                found[group] = (await self._read.refresh(fetch, group, version=(at, version))).value or UNREAD
        return found

    async def _fetch(self, at: Endpoint, probes: Probes, is_a_copy: IsACopy) -> Holdings:
        databases = await self._client.rows(at, requests.DATABASES)
        if not databases:
            return UNREAD
        data: list[str] = []
        unread = []
        for row in databases:
            name = text(row, "name")
            database = "" if flag(row, "current") else name
            tables = await self._client.in_database(database).rows(at, requests.OWN_TABLES)
            if database:
                await self._client.network.retain(set(probes))  # one at a time, as a server may have hundreds
            if tables is None:
                unread.append(f"database {name}")
            elif own := [label_of(table) for table in tables if not is_a_copy(database, table)]:
                data.append(f"{tables_phrase(own)} in database {name}")
            if len(data) == _ENOUGH_DATABASES:
                break
        in_use = (text(row, "name") for row in databases if integer(row, "sessions"))
        senders = tuple(f"clients are connected to database {name}" for name in in_use)
        return Holdings(tuple(data), senders, tuple(unread))


def tables_phrase(tables: Collection[str]) -> str:
    return f"the table{'s' if len(tables) > 1 else ''} {listing(tables)}"
