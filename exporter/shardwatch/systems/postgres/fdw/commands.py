"""What we tell the operator of a postgres_fdw coordinator to run there."""

from shardwatch.advice import Command

LIST_SERVERS = Command("list_servers", "sql", "SELECT srvname, srvoptions FROM pg_foreign_server ORDER BY 1")
LIST_FOREIGN_TABLES = Command(
    "list_foreign_tables", "sql", "SELECT ftrelid::regclass, ftoptions FROM pg_foreign_table ORDER BY 1"
)
LIST_USER_MAPPINGS = Command("list_user_mappings", "sql", "SELECT srvname, usename FROM pg_user_mappings ORDER BY 1, 2")
# An option that the server has is SET, and one that it lacks is ADDed.
POINT_SERVER = Command(
    "point_server",
    "sql",
    "ALTER SERVER {server:name} OPTIONS ({host_action} host {host:sql}, {port_action} port '{port:integer}')",
)
