"""Limits that a PostgreSQL server enforces on our queries. Picodata has none to set."""

import functools
import math

VERSION_11 = 110000
# Citus hides its shards from pg_class unless told otherwise. Other servers keep the setting as a placeholder.
_FROM_VERSION_11 = (
    "transaction_read_only = on",
    "jit = off",
    "max_parallel_workers_per_gather = 0",
    "search_path = pg_catalog",
    "citus.override_table_visibility = off",
)


@functools.cache
def limits_for_one_message(timeout: float) -> str:
    """Never for the session: a pooler would pass it on to the application, read-only and with our timeouts."""
    return "".join(f"SET LOCAL {setting}; " for setting in [*_timeouts(timeout), *_FROM_VERSION_11])


def limits_for_the_session(timeout: float) -> str:
    """OpenTenBase is PostgreSQL 10, where a timeout holds only from the next message on."""
    return "".join(f"SET {setting}; " for setting in _timeouts(timeout))


def _timeouts(timeout: float) -> list[str]:
    # Dropping the socket does not stop a query. The server stops it a little sooner, so that only it is lost.
    return [f"statement_timeout = {math.ceil(timeout * 900)}", "lock_timeout = 500"]
