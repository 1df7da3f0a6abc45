"""What Picodata decides about a query beyond the recorded answers: grants, limits, and the audit of rows."""

import re

from standin.system_tables import INT8, TEXT, error

OPCODES_PER_AUDITED_ROW = 15.5
DEFAULT_LIMITS = {"sql_vdbe_opcode_max": 45_000, "sql_motion_row_max": 5000}
NAME = r'"(?:[^"]|"")+"|\w+'
AUDIT = re.compile(
    rf"SELECT\s+u,\s*bucket_id,\s*count\(\*\)\s+FROM\s*\(\s*SELECT\s+pico_instance_uuid\(\)\s+(?:AS\s+)?u,\s*bucket_id"
    rf"\s+FROM\s+(?:{NAME})\s+WHERE\s+bucket_id\s+BETWEEN\s+(\d+)\s+AND\s+(\d+)\s*\)\s*GROUP BY\s+u,\s*bucket_id",
    re.IGNORECASE,
)


def table_read_by(query):
    """Its name as _pico_table has it: Picodata folds a bare name, and keeps both quotes of a doubled pair."""
    found = re.search(rf"\bFROM\s+({NAME})", query, re.IGNORECASE)
    return found and (found[1][1:-1] if found[1].startswith('"') else found[1].lower())


def limit(query, option):
    """0 is no limit."""
    given = re.search(rf"\b{option}\s*=\s*(\d+)", query, re.IGNORECASE)
    return int(given[1]) if given else DEFAULT_LIMITS[option]


def denied(table, user):
    return error(f"box error: AccessDenied: Read access to space '{table}' is denied for user '{user}'")


def within_row_limit(query, answer):
    most, rows = limit(query, "sql_motion_row_max"), len(answer.get("rows", ()))
    if 0 < most < rows:
        excess = f"Exceeded maximum number of rows ({most}) in virtual table: {rows}"
        return error(f"sbroad: unexpected number of values: {excess}")
    return answer


def audit(cluster, query):
    """Every master that the routers know counts its own rows, so an Offline replicaset is left out in silence."""
    name, (first, last) = table_read_by(query), map(int, AUDIT.match(query).groups())
    if name not in cluster.tables or '"' in name:
        return error(f'sbroad: table with name "{name}" not found')
    placement, most, rows = cluster.tables[name].placement, limit(query, "sql_vdbe_opcode_max"), []
    if placement is None:
        return error('sbroad: column with name "bucket_id" not found')
    for replicaset in placement.tier.replicasets:
        if replicaset.offline:
            continue
        if not replicaset.master.running:
            return {"no_answer": "timeout"}
        stored = placement.by_bucket()[replicaset]
        buckets = range(first, min(last, placement.tier.bucket_count) + 1)
        counts = {bucket: stored[bucket] for bucket in buckets if stored[bucket]}
        if 0 < most < sum(counts.values()) * OPCODES_PER_AUDITED_ROW:
            return error(f"sbroad: Reached a limit on max executed vdbe opcodes. Limit: {most}")
        rows += [[replicaset.master.uuid, str(bucket), str(count)] for bucket, count in counts.items()]
    return {"columns": [["u", TEXT], ["bucket_id", INT8], ["col_1", INT8]], "rows": rows}
