"""SQL that suits any PostgreSQL from version 10. It reads only catalogues and statistics."""

from shardwatch.transports import Sql
from shardwatch.transports.allow_list import only

_MOST_MEASURED = 1_000
USER_SCHEMA = "n.nspname !~ '^(pg_|information_schema$)'"
_USER_TABLE = f"c.relkind = 'r' AND {USER_SCHEMA}"
# An extension's own tables depend on it, and so do the tables that Citus distributes.
_NOT_OF_AN_EXTENSION = """NOT EXISTS (
    SELECT FROM pg_depend d
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_extension'::regclass)"""
# Always true. From version 15 a backend keeps a copy of the statistics that it reads, unless it is told not to.
_KEEP_NO_STATISTICS = """(
    SELECT CASE WHEN current_setting('stats_fetch_consistency', true) IS NULL THEN ''
    ELSE set_config('stats_fetch_consistency', 'none', true) END) IS NOT NULL"""


def with_sizes(condition: str) -> str:
    """A subquery for the relations `c`, in schemas `n`, that meet the condition.

    To measure a table opens it, which keeps about 11 kB in the backend. So only some are measured, first those whose
    statistics are out of date, and the rest go by the page counts of the last VACUUM or ANALYZE. Measuring would also
    wait for a table that is locked, or that DDL is waiting to lock, so that one has no `bytes`.
    """
    return f"""
    WITH chosen AS (
        SELECT c.oid, n.nspname, c.relname, c.relkind, c.relpages, c.reltoastrelid,
            c.reltuples::bigint AS analyzed_rows, pg_stat_get_live_tuples(c.oid) AS live_rows
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE {condition} AND {_KEEP_NO_STATISTICS}
    ), measured AS (
        SELECT oid FROM chosen ORDER BY live_rows > 1.2 * analyzed_rows + 1000 DESC, oid LIMIT {_MOST_MEASURED}
    )
    SELECT nspname::text AS schema, relname::text AS name, relkind, analyzed_rows, live_rows,
        CASE WHEN oid NOT IN (TABLE measured) THEN current_setting('block_size')::bigint * (
            greatest(relpages, 0)
            + coalesce((SELECT t.relpages FROM pg_class t WHERE t.oid = chosen.reltoastrelid), 0)
            + coalesce((SELECT sum(x.relpages) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
                        WHERE i.indrelid = chosen.oid), 0))
        WHEN oid NOT IN (
            SELECT coalesce(i.indrelid, l.relation) FROM pg_locks l LEFT JOIN pg_index i ON i.indexrelid = l.relation
            WHERE l.mode = 'AccessExclusiveLock' AND l.relation IS NOT NULL)
        THEN pg_total_relation_size(oid) END AS bytes
    FROM chosen"""


SIZE_COLUMNS = "schema name analyzed_rows live_rows bytes"
TABLES = Sql(
    "tables",
    f"SELECT schema, name, analyzed_rows, live_rows, bytes FROM ({with_sizes(_USER_TABLE)}) t ORDER BY 1, 2",
    keep=only(SIZE_COLUMNS),
    slow=True,
)
OTHER_RELATIONS = Sql(
    "other_relations",
    f"""SELECT n.nspname AS schema, c.relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('p', 'v', 'm', 'f') AND {USER_SCHEMA}""",
    keep=only("schema name"),
    slow=True,
)

# A column of a foreign table goes by its name on the remote server.
_COLUMNS = """
    SELECT 'column', coalesce(
        CASE WHEN a.attfdwoptions IS NOT NULL THEN
            (SELECT option_value FROM pg_options_to_table(a.attfdwoptions) WHERE option_name = 'column_name') END,
        a.attname::text),
        format_type(a.atttypid, a.atttypmod) || CASE WHEN a.attnotnull THEN ' not null' ELSE '' END
    FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"""
# An index goes by what it covers, since its name differs from shard to shard. Expressions and conditions can hold
# values, and printing them locks the table, so they are left out.
_INDEXES = """
    SELECT CASE WHEN i.indisunique THEN 'unique index' ELSE 'index' END,
        'on (' || (
            SELECT string_agg(a.attname, ', ' ORDER BY k.place)
            FROM unnest(i.indkey) WITH ORDINALITY k(attnum, place) JOIN pg_attribute a
                ON a.attrelid = CASE k.attnum WHEN 0 THEN i.indexrelid ELSE i.indrelid END
                AND a.attnum = CASE k.attnum WHEN 0 THEN k.place::smallint ELSE k.attnum END
        ) || ')' || coalesce((
            SELECT ' using ' || m.amname FROM pg_class x JOIN pg_am m ON m.oid = x.relam
            WHERE x.oid = i.indexrelid AND m.amname <> 'btree'
        ), '') || CASE WHEN i.indpred IS NULL THEN '' ELSE ' with a condition' END,
        CASE WHEN i.indisvalid THEN '' ELSE 'invalid' END
    FROM pg_index i WHERE i.indrelid = c.oid"""
_GRANTS = """
    SELECT 'the grant to', CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(g.grantee)::text END,
        string_agg(DISTINCT g.privilege_type, ', ')
    FROM aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) g
    WHERE g.privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE') GROUP BY g.grantee"""


def definition(*, grants: bool) -> str:
    """An expression for the relation `c`: an array of (kind, name, value), the same wherever the table is the same."""
    parts = " UNION ALL ".join([_COLUMNS, _INDEXES, _GRANTS] if grants else [_COLUMNS, _INDEXES])
    return f"""(
    SELECT array_agg(ARRAY[kind, name, value] ORDER BY kind COLLATE "C", name COLLATE "C", value COLLATE "C")
    FROM ({parts}) part(kind, name, value))"""


def digest(*, grants: bool) -> str:
    return f"md5(coalesce({definition(grants=grants)}::text, ''))"


def definitions(*, grants: bool) -> Sql:
    """Its parameters are a list of schemas and a list of names."""
    return Sql(
        "definitions",
        f"""SELECT md5(coalesce(parts::text, '')) AS digest, to_json(coalesce(parts, '{{}}')) AS parts FROM (
        SELECT {definition(grants=grants)} AS parts
        FROM unnest(%s::name[], %s::name[]) wanted(schema, name) JOIN pg_namespace n ON n.nspname = wanted.schema
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name OFFSET 0) t""",
        keep=only("digest parts"),
        slow=True,
    )


DIGESTS = Sql(
    "digests",
    f"""SELECT n.nspname AS schema, c.relname AS name, c.relkind, c.relispartition, {digest(grants=False)} AS digest
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {USER_SCHEMA} AND {_NOT_OF_AN_EXTENSION}""",
    keep=only("schema name relkind relispartition digest"),
    slow=True,
)
INDEX_BUILDS = Sql("index_builds", "SELECT count(*) AS builds FROM pg_stat_progress_create_index", keep=only("builds"))

# The last row counts changes to the catalogues of columns, relations and indexes.
SETUP = Sql(
    "setup",
    """SELECT 'extension' AS kind, extname::text AS name, extversion AS value FROM pg_extension
    UNION ALL SELECT 'setting', name, current_setting(name, true) FROM unnest(ARRAY[
        'TimeZone', 'DateStyle', 'default_transaction_isolation', 'server_encoding', 'wal_level', 'citus.version'
    ]) name
    UNION ALL SELECT 'setting', 'lc_collate', datcollate::text FROM pg_database WHERE datname = current_database()
    UNION ALL SELECT 'catalog', 'changes', sum(
        pg_stat_get_tuples_inserted(c) + pg_stat_get_tuples_updated(c) + pg_stat_get_tuples_deleted(c))::text
    FROM unnest('{pg_attribute, pg_class, pg_index}'::regclass[]) c""",
    keep=only("kind name value"),
)

DATABASES = Sql(
    "databases",
    """SELECT datname AS name, datname = current_database() AS current, (
        SELECT count(*) FROM pg_stat_activity a
        WHERE a.datid = d.oid AND a.backend_type = 'client backend' AND a.usename <> current_user) AS sessions,
        oid IN (SELECT datid FROM pg_stat_activity WHERE application_name = 'Citus Maintenance Daemon') AS has_daemon
    FROM pg_database d WHERE datallowconn AND NOT datistemplate ORDER BY 1""",
    keep=only("name current sessions has_daemon"),
)
OWN_TABLES = Sql(
    "own_tables",
    f"""SELECT n.nspname AS schema, c.relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'm') AND {USER_SCHEMA} AND {_NOT_OF_AN_EXTENSION} ORDER BY 1, 2""",
    keep=only("schema name"),
    slow=True,
)
