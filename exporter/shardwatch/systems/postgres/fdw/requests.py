"""A postgres_fdw coordinator's catalogues. Reading them contacts no shard."""

from shardwatch.transports import Sql
from shardwatch.transports.allow_list import only

# A bound can hold values, such as a customer's address, so only its kind and its modulus leave the server.
# Given the table's oid instead of 0, pg_get_expr would wait behind DDL.
PARTITIONS = Sql(
    "fdw_partitions",
    """SELECT i.inhparent::regclass::text AS parent, c.relnamespace::regnamespace::text AS schema,
        c.relname AS partition, s.srvname AS server, p.partstrat AS strategy, p.partdefid = c.oid AS is_default,
        CASE p.partstrat WHEN 'h' THEN substring(pg_get_expr(c.relpartbound, 0) FROM '[0-9]+') END AS modulus,
        (SELECT jsonb_object_agg(option_name, option_value) FROM pg_options_to_table(s.srvoptions || f.ftoptions)
         WHERE option_name IN ('host', 'port', 'dbname', 'schema_name', 'table_name')) AS location
    FROM pg_inherits i JOIN pg_partitioned_table p ON p.partrelid = i.inhparent JOIN pg_class c ON c.oid = i.inhrelid
    LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid LEFT JOIN pg_foreign_server s ON s.oid = f.ftserver
    WHERE EXISTS (SELECT FROM pg_foreign_table) ORDER BY 1, 2, 3""",
    keep=only("parent schema partition server strategy is_default modulus location"),
    slow=True,
)
SERVERS = Sql(
    "fdw_servers",
    """SELECT s.srvname AS server, p.prosrc = 'postgres_fdw_handler' AS postgres, o.hostaddr, o.by_service,
        to_json(ARRAY(SELECT usename FROM pg_user_mappings m WHERE m.srvid = s.oid ORDER BY 1)) AS mapped_roles
    FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
    LEFT JOIN pg_proc p ON p.oid = w.fdwhandler, LATERAL (
        SELECT max(option_value) FILTER (WHERE option_name = 'hostaddr') AS hostaddr,
            bool_or(option_name = 'service') AS by_service
        FROM pg_options_to_table(s.srvoptions)) o
    ORDER BY 1""",
    keep=only("server postgres hostaddr by_service mapped_roles"),
)
