"""The least that the monitoring user needs on Picodata."""

from shardwatch.systems.picodata.catalog import GRANTED_TABLES
from shardwatch.text.quoting import sql_name

# Picodata's SQL has no comments, so these are printed apart.
NOTES = """\
Run this as admin, with a password of 8 or more characters that has upper case, lower case and a digit.
Grant nothing wider: _pico_db_config holds the secret that signs HTTP sessions.
`shardwatch audit` also needs READ on each table that it counts."""


def grants(user: str) -> str:
    name = sql_name(user)
    reads = (f"GRANT READ ON TABLE {table} TO {name};" for table in GRANTED_TABLES)
    return "\n".join([f"CREATE USER {name} WITH PASSWORD '<password>' USING md5;", *reads])
