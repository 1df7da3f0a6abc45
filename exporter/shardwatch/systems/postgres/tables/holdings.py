"""What a server holds beside its shards, in every database. It is asked only once it has no shards left."""

from collections.abc import Callable, Collection

from shardwatch.addresses import Endpoint
from shardwatch.model.tier import Holdings
from shardwatch.systems.postgres.cells import flag, text
from shardwatch.systems.postgres.layout import Client
from shardwatch.systems.postgres.tables import requests
from shardwatch.systems.postgres.tables.sizes import label_of
from shardwatch.text.wording import listing
from shardwatch.transports import Row


async def read_holdings(
    client: Client,
    at: Endpoint,
    members: Collection[Endpoint],
    is_a_copy: Callable[[str, Row], bool] = lambda _database, _table: False,
) -> Holdings:
    """`is_a_copy` tells the tables that the cluster has elsewhere. Its database is empty for the usual one."""
    databases = await client.rows(at, requests.DATABASES)
    if not databases:
        return Holdings(unread=("its databases",))
    data, unread = [], []
    for row in databases:
        name = text(row, "name")
        database = "" if flag(row, "current") else name
        tables = await client.in_database(database).rows(at, requests.OWN_TABLES)
        if database:
            await client.network.retain(set(members))  # one at a time, as a server may have hundreds of databases
        if tables is None:
            unread.append(f"database {name}")
        elif own := [label_of(table) for table in tables if not is_a_copy(database, table)]:
            data.append(f"{tables_phrase(own)} in database {name}")
    return Holdings(tuple(data), unread=tuple(unread))


def tables_phrase(tables: Collection[str]) -> str:
    return f"the table{'s' if len(tables) > 1 else ''} {listing(tables)}"
