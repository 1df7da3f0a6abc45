"""What there is to audit on vshard."""

from collections.abc import Callable, Sequence

from shardwatch.addresses import parse_endpoint
from shardwatch.model import Cluster, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems.audits import Aspect, CannotJudge, Plan
from shardwatch.systems.tarantool.audit import DescribedTier, LuaReader, describe, log_position
from shardwatch.systems.tarantool.storages import Member, Storage, Storages
from shardwatch.transports import Network, ServerError
from shardwatch.transports.lua import ACCESS_DENIED


class VshardAuditor:
    needs_router = False

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._user = settings.user
        self._network = network

    async def plan(self, cluster: Cluster, wanted: Callable[[str], bool]) -> Plan:
        tables, tier_of = [], dict[str, DescribedTier]()
        for tier in cluster.tiers:
            chosen = [table for table in tier.tables or () if wanted(table.name)]
            if not chosen:
                continue
            described = await self._describe(tier, [table.name for table in chosen])
            tables += [described.audited(table) for table in chosen]
            tier_of |= {table.name: described for table in chosen}
        tiers = list({tier.name: tier for tier in tier_of.values()}.values())
        return Plan(
            tables,
            LuaReader(tier_of),
            aspects=tuple(Aspect),
            instances=[master.replicaset_uuid for tier in tiers for master in tier.masters.values()],
            placement=[(tier.name, tier.ownership.spans) for tier in tiers],
            log_position=log_position(tiers),
        )

    async def _describe(self, tier: Tier, tables: Sequence[str]) -> DescribedTier:
        try:
            return await describe(self._network, tier.name, tier.bucket_count, _storages(tier), tables)
        except ServerError as error:
            if error.code != ACCESS_DENIED:
                raise
            raise CannotJudge(
                f"The user '{self._user}' may not run Lua and read rows on the storages, so nothing was checked. "
                "Run it with --user admin."
            ) from None


def _storages(tier: Tier) -> Storages:
    storages = {}
    for replicaset in sorted(tier.storages, key=lambda replicaset: replicaset.name):
        addresses = {member.name: parse_endpoint(member.address) for member in replicaset.members}
        members = {name: Member(name, at) for name, at in addresses.items() if at}
        master = members.pop(replicaset.master or "")
        storages[replicaset.name] = Storage(replicaset.name, master, list(members.values()))
    return storages
