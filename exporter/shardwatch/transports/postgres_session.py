"""Limits that a PostgreSQL server enforces on our queries. Picodata has none to set."""

import math
from typing import NamedTuple

from psycopg import pq

_VERSION_11 = 110000
# Citus hides its shards from pg_class unless told otherwise. Other servers keep the setting as a placeholder.
_FROM_VERSION_11 = (
    "transaction_read_only = on",
    "jit = off",
    "search_path = pg_catalog",
    "citus.override_table_visibility = off",
)


class Limits(NamedTuple):
    once: str = ""  # to be run on a new connection
    before_each: str = ""  # to be sent in front of every query, which makes one transaction of the two


def limits(connection: pq.abc.PGconn, longest_query: float) -> Limits:
    if connection.parameter_status(b"standard_conforming_strings") is None:
        return Limits()  # Picodata, up to 26.2 at least
    # Dropping the socket at our deadline does not stop a query, so the server gets the same one.
    timeouts = [f"statement_timeout = {math.ceil(longest_query * 1000)}", "lock_timeout = 500"]
    if connection.server_version < _VERSION_11:
        # OpenTenBase is PostgreSQL 10, where a timeout holds only from the next message on.
        return Limits(once="".join(f"SET {setting}; " for setting in timeouts))
    # Never for the session: a pooler would pass it on to the application, read-only and with our timeouts.
    return Limits(before_each="".join(f"SET LOCAL {setting}; " for setting in [*timeouts, *_FROM_VERSION_11]))
