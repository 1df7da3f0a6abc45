"""Changes that the governor has yet to carry out."""

from collections.abc import Iterator, Mapping

import msgspec

from shardwatch.model import Operation, State, Tier
from shardwatch.systems.picodata.topology import Schema, Topology

_STATEMENTS = {
    "create_table": "CREATE TABLE",
    "drop_table": "DROP TABLE",
    "truncate_table": "TRUNCATE",
    "rename_table": "ALTER TABLE",
    "change_format": "ALTER TABLE",
    "create_index": "CREATE INDEX on",
    "drop_index": "DROP INDEX on",
    "rename_index": "ALTER INDEX on",
    "create_procedure": "CREATE PROCEDURE",
    "drop_procedure": "DROP PROCEDURE",
    "rename_procedure": "ALTER PROCEDURE",
    "backup": "BACKUP",
}


class AppliedWeights(msgspec.Struct, frozen=True):
    """The weights that a tier's rebalancer was last given."""

    config_version: int | None
    weights: dict[str, float | None]


def pending(topology: Topology, schema: Schema | None) -> Iterator[Operation]:
    properties = topology.properties or {}
    if "pending_schema_change" in properties:
        yield Operation("ddl", _schema_change(topology, schema))
    if "pending_plugin_operation" in properties:
        yield Operation("plugin", "a plugin operation")
    if "pending_catalog_version" in properties:
        yield Operation("upgrade", "the upgrade of the system catalog")
    for step in topology.queue or ():
        if step.status in ("pending", "failed"):
            what = f"step {step.id} of the governor's queue ({step.status})"
            yield Operation("upgrade", what, failed=step.status == "failed")
    for route in topology.routes or ():
        if route.poison == "t":
            what = f"service {route.plugin_name}.{route.service_name} on {route.instance_name} (poisoned)"
            yield Operation("plugin", what, failed=True)
    yield from _changes_of_role(topology)


def _schema_change(topology: Topology, schema: Schema | None) -> str:
    version = f"schema version {(topology.properties or {}).get('pending_schema_version')}"
    change = topology.schema_change
    if change is None or change.kind not in _STATEMENTS:
        return f"the change to {version}"
    statement = _STATEMENTS[change.kind]
    if change.table_id is not None:
        names = schema.names if schema else {}
        statement += " " + names.get(change.table_id, f"#{change.table_id}")
    return f"{statement} ({version})"


def _changes_of_role(topology: Topology) -> Iterator[Operation]:
    for name, member in topology.members.items():
        # The last member of a replicaset stays Online for as long as it drains; RebalanceStuck judges that.
        is_draining = member.declared is State.ONLINE and topology.weight(member.row.replicaset_name) == 0
        if member.declared is not member.target and not (member.target is State.EXPELLED and is_draining):
            yield Operation("state_change", f"{name} going from {member.declared} to {member.target}")
    for name, row in (topology.replicasets or {}).items():
        successor = topology.members.get(row.target_master_name or "")
        if row.current_master_name != row.target_master_name and successor and successor.target is State.ONLINE:
            yield Operation("switchover", f"the switch of {name} to master {row.target_master_name}")


def applied_weights(before: AppliedWeights | None, topology: Topology, tier: Tier) -> AppliedWeights:
    """A weight written to _pico_replicaset does nothing until the tier's config version is raised too."""
    row = topology.tier_row(tier.name)
    version = row.target_vshard_config_version if row else None
    buckets_follow_the_weights = bool(tier.balanced or tier.in_transit)
    if before and not buckets_follow_the_weights and version in (None, before.config_version):
        return before
    return AppliedWeights(version, {name: topology.weight(name) for name in topology.layout[tier.name]})


def unapplied_weights(applied: Mapping[str, AppliedWeights], topology: Topology) -> Iterator[Operation]:
    for tier in applied.values():
        for name, weight in tier.weights.items():
            if weight is not None and topology.weight(name) not in (None, weight):
                yield Operation("weight", f"the new weight of {name}, which was never applied", failed=True)
