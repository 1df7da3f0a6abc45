"""The next step for a finding on Citus, by the state that the cluster is in."""

from collections.abc import Mapping, Sequence

from shardwatch.model import Subject, Tier
from shardwatch.model.tier import LargestBucket
from shardwatch.systems.postgres.citus import commands
from shardwatch.systems.postgres.citus.contents import Bucket
from shardwatch.systems.postgres.citus.shard_map import Kind
from shardwatch.systems.postgres.citus.state import DatabaseState
from shardwatch.systems.postgres.citus.versions import has_background_jobs
from shardwatch.systems.postgres.layout import COORDINATOR, TIER, Group, filled, prose
from shardwatch.text.address_facts import address_facts
from shardwatch.text.wording import listing

_RECOVER = (
    f"Run {commands.RECOVER_TRANSACTIONS} on {{origin}}, in database {{database}}. Citus should have done that itself, "
    f"so check there that {commands.SHOW_RECOVERY_INTERVAL} does not give -1."
)
_MOVE_OTHERS = "Move other shards off the fullest worker as the runbook shows, or give it more room."
_ALWAYS: Mapping[str, str] = {
    "InDoubtTransactions:commit": _RECOVER,
    "InDoubtTransactions:rollback": _RECOVER,
    "InDoubtTransactions:in_progress": "Do not end it by hand. Its session on {origin} is waiting for another node: "
    "look for a missing synchronous standby, a lock or a slow disk.",
    "InDoubtTransactions:unknown": "Do not end it by hand. The id of the group that began it follows citus_ in its "
    f"name. Once that group has a primary, run {commands.RECOVER_TRANSACTIONS} there, in database {{database}}.",
    "BucketsMissing": "Look on each worker for the table under another name, and otherwise restore it there from a "
    f"backup. Run {commands.ALLOW_CHANGES_TO_SHARDS} in that session first.",
    "BucketsDuplicated:stray": "Citus does not know of these copies, and will not remove them. Follow the runbook, "
    "which checks each against the map first.",
    "SchemaDrift": "Make each shard match its table on the coordinator. On its worker, run "
    f"{commands.ALLOW_CHANGES_TO_SHARDS} and then the DDL, with the shard's name. If the coordinator's own index is "
    "invalid, a build has failed: follow the runbook.",
    "DrainBlocked:nowhere": "Add a worker, or set shouldhaveshards back to true for one.",
    "DrainBlocked:holdings": "Citus moves only the tables that it distributes. Copy these elsewhere before you remove "
    "{replicaset}.",
    "NodeLinkFailing": "Read the log of {target}. Check its pg_hba.conf, its listen_addresses and TLS, and the network "
    "and name lookups from {source}.",
}
_OLD_MAP: Mapping[str, str] = dict.fromkeys(
    ("BucketsMissing", "BucketsDuplicated:stray", "MetadataOutOfSync:map"),
    "Some shards are missing and some are stray, so the coordinator's map may be the old one, as after a restore or a "
    "failover that lost commits. Drop nothing, and do not copy that map to the workers, until you know.",
)
UNDER_PATRONI: Mapping[str, str] = {
    "MetadataOutOfSync:primary": "Patroni corrects pg_dist_node itself, so do not do that by hand. If this lasts, read "
    "Patroni's log on {instance_name} and on the coordinator's leader."
}


def for_cluster(states: Sequence[DatabaseState], groups: Sequence[Group], usual: str, tier: Tier) -> Mapping[str, str]:
    rebalance = _rebalance(states, groups, usual, tier)
    names = [state.name or usual for state in states]
    out_of_sync = [state.name or usual for state in states if _has_a_stale_worker(state)]
    # Citus refuses an address that it has for a secondary.
    swap = commands.SWAP_PRIMARY if any(state.has_secondaries for state in states) else commands.UPDATE_PRIMARY
    return {
        **_ALWAYS,
        **dict.fromkeys(("RebalanceStuck", "BucketsUnbalanced", "DataSkew:buckets"), rebalance),
        "Drain": f"Run {commands.STOP_PLACING} and then {_start_command(states, 'true')} {_where(names)}.",
        "MetadataOutOfSync": f"Once every worker answers, run {commands.SYNC_METADATA} {_where(out_of_sync)}.",
        "MetadataOutOfSync:primary": "Make sure that {old_host}:{old_port:integer} stays down, or comes back only as a "
        f"standby. Then run {swap} {_where(names)}.",
        **(_OLD_MAP if tier.census and tier.census.lost and tier.census.stray else {}),
    }


def for_disabled_workers(state: DatabaseState, usual: str) -> dict[Subject, Mapping[str, str]]:
    """Those that run, so that there is nothing to start."""
    remedies: dict[Subject, Mapping[str, str]] = {}
    for group, row in state.primaries.items():
        if row.node.disabled and state.setups.get(group):
            command = filled(commands.ACTIVATE_NODE, **address_facts(row.node.name))
            step = f"It runs, but Citus marks it inactive. Unless that is intended, run {command} {_where([usual])}."
            remedies[Subject(TIER, group)] = dict.fromkeys(("ReplicasetOffline", "InstanceOffline"), step)
    return remedies


def _has_a_stale_worker(state: DatabaseState) -> bool:
    return any(state.stale_maps.values()) or any(row.unsynced for row in state.primaries.values())


def _where(databases: Sequence[str]) -> str:
    if not any(databases):
        return "on the coordinator"
    which = "database" if len(databases) == 1 else "each of the databases"
    return f"on the coordinator, in {which} {prose(', '.join(databases))}"


def _rebalance(states: Sequence[DatabaseState], groups: Sequence[Group], usual: str, tier: Tier) -> str:
    if busy := next((state for state in states if state.activity.busy), None):
        return _help_the_job(busy, _where([busy.name or usual]))
    if tier.at_rest:
        return f"A rebalance would move nothing, as the shards are too few or too unequal. {_MOVE_OTHERS}"
    state = next((state for state in states if not state.shards.balance.at_rest), states[0])
    where = _where([state.name or usual])
    leaving = {group.name for group in groups if not group.weight} - {COORDINATOR} - tier.dedicated
    if wanted := [row for group, row in state.primaries.items() if group in leaving and row.takes_shards]:
        command = filled(commands.STOP_PLACING, **address_facts(wanted[0].node.name))
        return f"Each database is drained on its own. Run {command} {where}, and then rebalance there."
    if not any(row.takes_shards for row in state.primaries.values()):
        return "No worker may take shards. Add one, or set shouldhaveshards back to true for one."
    if state.shards.balance.dedicated:
        giants = prose(listing(sorted(state.shards.balance.dedicated)))
        return (
            f"A rebalance could undo the isolation of the tenant on {giants}. Look at {commands.SHOW_PLAN} {where}, "
            "and make the moves that you want as the runbook shows."
        )
    return _start(state, where)


def _help_the_job(state: DatabaseState, where: str) -> str:
    if state.activity.failing:
        return f"Its tasks fail and are retried. Run {commands.SHOW_TASK_ERRORS} {where}, and repair the cause."
    return (
        "A move waits for every older transaction on its source, prepared or open. "
        f"Run {commands.SHOW_OLD_TRANSACTIONS} there, and ask the owner of the oldest to end it."
    )


def _start(state: DatabaseState, where: str) -> str:
    setups = [setup for setup in state.setups.values() if setup]
    if not all(has_background_jobs(setup.extensions.get("citus", "")) for setup in setups):
        return "This release of Citus rebalances only in a session: see its manual."
    takers = {group for group, row in state.primaries.items() if row.takes_shards}
    drain_only = "true" if state.shards.owned.keys() - takers else "false"
    command = _start_command([state], drain_only)
    if obstacle := _why_writes_must_wait(state):
        return f"Since {obstacle}, writes to each shard wait while it moves. When they can, run {command} {where}."
    return f"Run {command} {where}."


def _start_command(states: Sequence[DatabaseState], drain_only: str) -> str:
    mode = "block_writes" if any(map(_why_writes_must_wait, states)) else "auto"
    return filled(commands.START_REBALANCE, drain_only=drain_only, mode=mode)


def _why_writes_must_wait(state: DatabaseState) -> str:
    """Citus refuses to move shards by logical replication in these states."""
    placements = state.shards.shard_map.placements if state.shards.shard_map else ()
    if not all(each.table.has_identity for each in placements if each.table.kind is not Kind.OTHER):
        return "a table has no primary key or other replica identity"
    if any(setup and setup.settings.get("wal_level") != "logical" for setup in state.setups.values()):
        return "wal_level is not logical on every node"
    return ""


def largest_bucket(bucket: Bucket, state: DatabaseState, usual: str) -> LargestBucket:
    table, size = bucket.table, bucket.bytes or 0
    if bucket.tenant_schema:
        fix = f"A schema cannot be split. {_MOVE_OTHERS}"
        return LargestBucket(f"the tenant schema {state.prefix}{bucket.tenant_schema}", size, fix)
    name = f"the shard {state.prefix}{table.shard_label(bucket.shard)}"
    shard = f"{table.name}_{bucket.shard}"
    if table.kind is not Kind.HASH or bucket.isolated:
        return LargestBucket(name, size, f"That shard cannot be split. {_MOVE_OTHERS}")
    isolate = "isolate it as the runbook shows."
    # Citus cuts and hashes a name that is too long.
    if not table.key or len(shard.encode(errors="replace")) >= 63:
        return LargestBucket(name, size, f"Find the tenant that fills that shard, and {isolate}")
    command = filled(commands.FIND_TENANT, key=table.key, schema=table.schema, shard=shard)
    database = prose(state.name or usual)
    fix = f"To find the tenant, run {command} on {{fullest}}, in database {database}. Then {isolate}"
    return LargestBucket(name, size, fix)
