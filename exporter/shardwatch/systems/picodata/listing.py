"""/api/v1/tiers. The instance asked calls every master to make it, so it is a second opinion on who is dead."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from shardwatch.systems.picodata.replies import ListedReplicaset, ListedTier, ReplicasetRow, TierRow, from_json
from shardwatch.systems.picodata.topology import STATES, Topology


@dataclass(frozen=True)
class Listing:
    tiers: list[ListedTier] = field(default_factory=list)
    http_addresses: Mapping[str, str] = field(default_factory=dict)
    voters: Mapping[str, bool] = field(default_factory=dict)
    missed_masters: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, page: bytes) -> "Listing":
        tiers = from_json(page, list[ListedTier])
        listed = [
            (replicaset, instance)
            for tier in tiers
            for replicaset in tier.replicasets
            for instance in replicaset.instances
            if instance.current_state != "Expelled"
        ]
        return cls(
            tiers,
            {instance.name: instance.http_address or "" for _, instance in listed},
            {instance.name: instance.is_voter for _, instance in listed if instance.is_voter is not None},
            # `usable`, not `used`: an empty replicaset uses nothing either.
            frozenset(each.name for replicaset, each in listed if each.is_leader and replicaset.memory.usable == 0),
        )

    def complete(self, topology: Topology, *, outdated: bool) -> Topology:
        """Stand in for tables that may not be read, and for states and masters if SQL has stopped answering."""
        if not self.tiers:
            return topology
        members, replicasets = dict(topology.members), dict(topology.replicasets or {})
        for listed in (replicaset for tier in self.tiers for replicaset in tier.replicasets):
            if outdated or listed.name not in replicasets:
                replicasets[listed.name] = _with_listed_master(replicasets.get(listed.name), listed)
            for instance in listed.instances if outdated else ():
                if instance.current_state == "Expelled":
                    members.pop(instance.name, None)
                elif member := members.get(instance.name):
                    declared, target = STATES.get(instance.current_state), STATES.get(instance.target_state)
                    members[instance.name] = replace(member, declared=declared, target=target)
        tiers = topology.tiers or {
            tier.name: TierRow(tier.name, tier.rf, "t" if tier.can_vote else "f", None, None, tier.bucket_count)
            for tier in self.tiers
        }
        return replace(topology, members=members or topology.members, replicasets=replicasets, tiers=tiers)


def _with_listed_master(row: ReplicasetRow | None, listed: ListedReplicaset) -> ReplicasetRow:
    master = next((instance.name for instance in listed.instances if instance.is_leader), None)
    kept = (row.weight, row.weight_origin, row.state) if row else (None, None, None)
    return ReplicasetRow(listed.name, master, master, *kept)
