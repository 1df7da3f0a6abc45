"""The least that the monitoring user needs on Picodata."""

from shardwatch.quoting import sql_name
from shardwatch.sources.picodata.catalog import GRANTED_TABLES


def grants(user: str) -> str:
    name = sql_name(user)
    reads = "\n".join(f"GRANT READ ON TABLE {table} TO {name};" for table in GRANTED_TABLES)
    return f"""\
-- Run as admin. The password needs 8 or more characters, with upper case, lower case and a digit.
CREATE USER {name} WITH PASSWORD '<password>' USING md5;
{reads}
-- Grant nothing wider: _pico_db_config holds the secret that signs HTTP sessions.
-- `shardwatch audit` also needs READ on each table that it counts.
"""
