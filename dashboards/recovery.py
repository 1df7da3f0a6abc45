"""Would a commit that was acknowledged survive a failure? For sharded PostgreSQL."""

from dashboards.grafana import BYTES, NUMBER, UNKNOWN_COLOUR, Look, dashboard, graph, stat, table
from dashboards.queries import CLUSTER, INSTANCE, NOT_APPLICABLE, REPLICASET, check_of, constant, top
from dashboards.queries import ONE_CLUSTER as q
from dashboards.verdicts import check_stat, findings, status_stat

SYNCHRONOUS, ASYNCHRONOUS, UNKNOWN, ALONE, WAITING = range(5)
PROTECTION = Look(
    words={
        SYNCHRONOUS: ("Synchronous", "green"),
        ASYNCHRONOUS: ("Asynchronous", "text"),
        UNKNOWN: ("unknown", UNKNOWN_COLOUR),
        ALONE: ("No standby", "orange"),
        WAITING: ("Sync missing", "red"),
    }
)
STANDBYS = check_of("instance_missing_sync_standbys")


def each(metric: str) -> str:
    return q.merged(metric, INSTANCE)


READ = each(STANDBYS.metric)
UNREAD = f"max by ({INSTANCE}) ({q.unknown(STANDBYS)}) and {each('instance_reachable')} unless {READ}"
LOSS = each("instance_failover_loss_bytes")
WITHOUT_STANDBY = f"({READ} and {each('instance_read_only')} == 0 unless {LOSS})"
PRIMARIES = " or ".join(
    [
        constant(WAITING, f"{READ} > 0"),
        constant(ALONE, WITHOUT_STANDBY),
        constant(UNKNOWN, UNREAD),
        constant(SYNCHRONOUS, f"{LOSS} and {each('instance_sync_standbys')}"),
        constant(ASYNCHRONOUS, LOSS),
    ]
)
# The loss of a primary without a standby has no figure, and the others' 0 must not stand for it.
WORST_LOSS = q.judged("instance_failover_loss_bytes", "max", check=STANDBYS)
NO_STANDBY = -2


def unless_off(metric: str, by: str) -> str:
    """For a gauge that is absent where a feature is off, which is the case if the check `by` could be made."""
    return f"{each(metric)} or {constant(NOT_APPLICABLE, each(by))}"


DASHBOARD = dashboard(
    "Recovery",
    "In-doubt transactions, standbys, the WAL archive and the limits of sharded PostgreSQL.",
    {
        "Would a commit survive a failure?": [
            status_stat(),
            stat(
                "A failover would lose",
                "The most WAL that a primary's best standby has not flushed.",
                f"{constant(NO_STANDBY, f'group by ({CLUSTER}) {WITHOUT_STANDBY}')} or {WORST_LOSS}",
                Look("bytes", words={NO_STANDBY: ("No standby", "orange")}),
            ),
            check_stat("Sync standbys missing", STANDBYS.metric),
            check_stat("Oldest prepared", "instance_oldest_prepared_transaction_seconds", "s", how="max"),
            check_stat("Archive stalled for", "instance_archive_stalled_seconds", "s", how="max"),
            check_stat("Held by a dead slot", "instance_abandoned_slot_bytes", "bytes", how="max"),
            check_stat("Metadata out of sync", "instance_metadata_out_of_sync"),
            check_stat("GTM down", "transaction_manager_down"),
            findings(q, {}),
            table(
                "Primaries",
                "Each primary, and each server that cannot be read. n/a: it wants no synchronous standby, "
                "or archiving is off.",
                {"replicaset": "Replicaset", "instance_name": "Server"},
                {
                    "Protection": (PRIMARIES, PROTECTION),
                    "Failover loss": (LOSS, BYTES),
                    "Sync standbys": (unless_off("instance_sync_standbys", STANDBYS.metric), NUMBER),
                    "Commits waiting": (each("instance_commits_waiting_for_standby"), NUMBER),
                    "Prepared": (each("instance_prepared_transactions"), NUMBER),
                    "Archive backlog": (
                        unless_off("instance_archive_backlog_files", "instance_archive_stalled_seconds"),
                        NUMBER,
                    ),
                    "Archive behind by": (
                        unless_off("instance_archive_backlog_age_seconds", "instance_archive_stalled_seconds"),
                        Look("s"),
                    ),
                    "Held by slots": (each("instance_slot_retained_bytes"), BYTES),
                },
                rows=f"{LOSS} or {READ} and {each('instance_read_only')} == 0 or {UNREAD}",
            ),
        ],
        "Over time: the 10 worst servers": [
            graph(title, about, top(each(metric)), "{{instance_name}}", unit)
            for title, metric, unit, about in [
                ("Failover loss in bytes", "instance_failover_loss_bytes", "bytes", "WAL that no standby has flushed."),
                ("Failover loss in time", "instance_failover_loss_seconds", "s", "The age of the oldest such WAL."),
                ("Commits waiting", "instance_commits_waiting_for_standby", "short", "For a synchronous standby."),
                (
                    "Oldest prepared transaction",
                    "instance_oldest_prepared_transaction_seconds",
                    "s",
                    "A line that climbs is a transaction in doubt.",
                ),
                ("Archive behind by", "instance_archive_backlog_age_seconds", "s", "The oldest WAL file that waits."),
                ("WAL held by slots", "instance_slot_retained_bytes", "bytes", "For the slot that is furthest behind."),
            ]
        ],
        "Restoring from backup": [
            graph(
                "Age of the latest restorable moment",
                "The latest moment that every shard's WAL archive reaches. There is no line unless all archive.",
                q.merged("restorable_age_seconds", CLUSTER),
                "{{cluster_name}}",
                "s",
                width=12,
            ),
            graph(
                "Age of the last backup",
                "The 10 replicasets with the oldest, where the servers tell it.",
                top(q.merged("replicaset_backup_age_seconds", REPLICASET)),
                "{{replicaset}}",
                "s",
                width=12,
            ),
        ],
        "Limits: the 10 nearest servers": [
            graph(title, about, top(each(metric)), "{{instance_name}}", unit, width=6)
            for title, metric, unit, about in [
                ("Connections", "instance_connections_used_ratio", "percentunit", "The part that is in use."),
                ("Longest wait for a lock", "instance_lock_wait_seconds", "s", "A line that climbs is a queue."),
                ("Transaction ids", "instance_transaction_ids_used_ratio", "percentunit", "Writes stop at 100%."),
                ("Sequences", "instance_sequence_used_ratio", "percentunit", "The one that is nearest to its end."),
            ]
        ],
    },
)
