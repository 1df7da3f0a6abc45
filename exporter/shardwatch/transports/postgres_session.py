"""Limits that a PostgreSQL server enforces on our session. Picodata has none to set."""

import math
from collections.abc import Awaitable, Callable

from shardwatch.transports import Row, ServerError

_UNKNOWN_SETTING = "42704"
# Citus hides its shards from pg_class unless told otherwise. Other servers keep the setting as a placeholder.
_FROM_VERSION_11 = (
    "SET jit = off; SET default_transaction_read_only = on; SET search_path = pg_catalog; "
    "SET citus.override_table_visibility = off"
)


async def configure(run: Callable[[str], Awaitable[list[Row]]], longest_query: float) -> None:
    """Called once on each new connection to PostgreSQL. `run` sends one query; `longest_query` is our own deadline.

    A `RequestError` from here closes the connection, and the next query tries again.
    """
    # Dropping the socket at our deadline does not stop a query, so the server gets the same one.
    await run(f"SET statement_timeout = {math.ceil(longest_query * 1000)}; SET lock_timeout = 500")
    try:
        await run(_FROM_VERSION_11)
    except ServerError as error:
        # OpenTenBase is PostgreSQL 10, which has no jit. It is left with the timeouts, which it is known to take.
        if error.code != _UNKNOWN_SETTING:
            raise
