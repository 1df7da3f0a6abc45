"""The next step on Picodata, where it differs from a check's own."""

from collections.abc import Iterable, Mapping

from shardwatch.advice import literal
from shardwatch.model import Replicaset, State, Subject, Tier
from shardwatch.systems.picodata import commands
from shardwatch.text.wording import listing

_JOIN = "with the same cluster name and tier, an empty instance_dir and a live peer"
_RAISE_MEMORY = (
    f"If their hosts have the memory, run this in Lua on each member of {{replicaset}}, the master last: "
    f"{commands.RAISE_MEMORY} Then raise instance.memtx.memory in their configs to match."
)

REMEDIES = {
    "ReplicasetOffline": "Start {members} on its own instance_dir; one member is enough. Do not expel them.",
    "InstanceOffline": "Start {instance_name} on its own instance_dir. If it is gone for good, see the runbook.",
    "ReplicasetReadOnly": f"Have Picodata configure {{replicaset}} again. As admin: {commands.RECONFIGURE_REPLICASET}",
    "MultipleMasters": f"Have Picodata make the extra one read-only. As admin: {commands.RECONFIGURE_REPLICASET}",
    "ReplicationBroken": "Restart the replica, and do not stop its master first. If the link breaks again, see the "
    "runbook.",
    "OperationStuck:ddl": "Bring back the master that is down, and it completes. Do not abort it.",
    "OperationStuck:weight": f"Hold writes, since buckets will move. Then, as admin: {commands.APPLY_WEIGHTS}",
    "InstanceCountNotMultiple": f"Start {{missing:count}} more in tier {{tier}}, {_JOIN}.",
    "TierNotBootstrapped": f"Complete one replicaset of tier {{tier}}: start more instances {_JOIN}.",
    "BucketsMissing": "Find the missing buckets and the master that has their rows, as the runbook shows.",
    "BucketsDuplicated": "Find the doubled buckets and the copy that has no rows, as the runbook shows.",
    "RebalanceStuck": f"See why, in Lua on each master of tier {{tier}}: {commands.SHOW_REBALANCER} If the rebalancer "
    "is not enabled, find out who turned it off before you turn it on.",
    "RebalanceStuck:off": "Leave the rebalancer alone. It starts again when the DROP TABLE completes, which waits for "
    "every master.",
    "RouterStale": "Send no writes through {instance_name} until it has caught up, or run in Lua on it: "
    f"{commands.CLEAR_ROUTES}",
    "MemoryHigh": _RAISE_MEMORY,
    "WritesRefused:memory": _RAISE_MEMORY,
    "WritesRefused:storage": "Read the error in the log of {instance_name}. If its disk is full, make room, but delete "
    "no .xlog or .snap file. Writes resume by themselves.",
    "SystemMemoryHigh": "Raise instance.memtx.system_memory in the config of every instance, and restart them one at "
    "a time.",
    "Drain": f"Hold writes. As admin, run {commands.ZERO_WEIGHT} and then {commands.APPLY_WEIGHTS}",
}


def by_subject(tiers: Iterable[Tier]) -> dict[Subject, Mapping[str, str]]:
    """For the replicasets whose state calls for other steps."""
    replicasets = (replicaset for tier in tiers for replicaset in tier.replicasets)
    return {replicaset.subject: steps for replicaset in replicasets if (steps := _steps(replicaset))}


def _steps(replicaset: Replicaset) -> dict[str, str]:
    down = [member for member in replicaset.members if member.down]
    if not down:
        return {}
    master, names = replicaset.routed_to, literal(listing((member.name for member in down), "or"))
    if all(member.declared is State.OFFLINE and member.target is State.EXPELLED for member in replicaset.members):
        step = (
            f"Start {names} on its own instance_dir, which has the only copy. It hands over its data, and then exits."
        )
        return dict.fromkeys(("ReplicasetOffline", "InstanceOffline"), step)
    if master and master.down:
        start = f"Start {literal(master.name)} on its own instance_dir."
        return {
            "ReplicasetReadOnly": f"{start} Picodata moves the role after 30 s, but only if there is a Raft leader."
        }
    if master and master.write_quorum and master.write_quorum.connected < master.write_quorum.needed:
        step = f"Start {names} on its own instance_dir. The master runs, and needs a replica to confirm its writes."
        return dict.fromkeys(("ReplicasetReadOnly", "SyncQuorumLost"), step)
    return {}
