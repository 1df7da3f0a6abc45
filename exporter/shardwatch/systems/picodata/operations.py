"""Changes that the governor has yet to carry out."""

from collections.abc import Iterator, Mapping

from shardwatch.model import Operation, State
from shardwatch.systems.picodata.catalog import Topology


def pending(topology: Topology) -> Iterator[Operation]:
    properties = topology.properties or {}
    if "pending_schema_change" in properties:
        yield Operation("ddl", f"the change to schema version {properties.get('pending_schema_version')}")
    if "pending_plugin_operation" in properties:
        yield Operation("plugin", "a plugin operation")
    if "pending_catalog_version" in properties:
        yield Operation("upgrade", "the upgrade of the system catalog")
    for step in topology.queue or ():
        if step.status in ("pending", "failed"):
            yield Operation(
                "upgrade", f"step {step.id} of the governor's queue ({step.status})", step.status == "failed"
            )
    for route in topology.routes or ():
        if route.poison == "t":
            what = f"service {route.plugin_name}.{route.service_name} on {route.instance_name} (poisoned)"
            yield Operation("plugin", what, failed=True)
    for name, member in topology.members.items():
        # The last member of a replicaset stays Online for as long as it drains; RebalanceStuck judges that.
        draining = member.target is State.EXPELLED and topology.weight(member.row.replicaset_name) == 0
        if member.declared is not member.target and not draining:
            yield Operation("state_change", f"{name} going from {member.declared} to {member.target}")
    for name, row in (topology.replicasets or {}).items():
        successor = topology.members.get(row.target_master_name or "")
        if row.current_master_name != row.target_master_name and successor and successor.target is State.ONLINE:
            yield Operation("switchover", f"the switch of {name} to master {row.target_master_name}")


class Weights:
    """A weight written to _pico_replicaset does nothing until the tier's config version is raised too."""

    def __init__(self) -> None:
        self._applied: dict[str, tuple[int | None, Mapping[str, float | None]]] = {}

    def unapplied(self, topology: Topology, tier: str, *, followed: bool) -> Iterator[Operation]:
        """`followed` is whether the buckets are at, or on their way to, the shares that the weights now give."""
        row = (topology.tiers or {}).get(tier)
        version = row.target_vshard_config_version if row else None
        weights = {name: topology.weight(name) for name in topology.layout[tier]}
        known_version, applied = self._applied.get(tier, (None, weights))
        if followed or version is None or version != known_version:
            self._applied[tier] = version, weights
            return
        for name, weight in weights.items():
            if applied.get(name, weight) != weight:
                yield Operation("weight", f"the new weight of {name}, which was never applied", failed=True)
