"""What there is to audit on Picodata. Anyone with READ can count through SQL; admin can also run Lua."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from shardwatch.addresses import Endpoint, dial, parse_endpoint
from shardwatch.model import Cluster, State, Table, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems.audits import Aspect, AuditedTable, CannotJudge, Plan, TableState
from shardwatch.systems.picodata import replies
from shardwatch.systems.picodata.audit_by_sql import RoutedTier, SqlReader, select
from shardwatch.systems.picodata.requests import bucket_map
from shardwatch.systems.tarantool.audit import DescribedTier, LuaReader, describe, log_position
from shardwatch.systems.tarantool.ownership import Ownership
from shardwatch.systems.tarantool.storages import Member, Storage, Storages
from shardwatch.transports import Network, RequestError
from shardwatch.transports.lua import EvalWithMd5

ADMIN = "admin"  # no other user can be allowed to run Lua

_PAGE_ROWS = 5000  # a master serves nobody else while it counts a page of a memtx table
_ASPECTS = (Aspect.TWINS, Aspect.COPIES)  # SQL computes a row's bucket_id itself


class _InstanceRow(msgspec.Struct):
    name: str
    raft_id: int
    replicaset_name: str
    replicaset_uuid: str


class _TableRow(msgspec.Struct):
    name: str
    schema_version: str | None


class _UserRow(msgspec.Struct):
    auth: str | None  # the method, and a hash


class _NoLua(Exception):
    """Why the audit has to do with SQL."""


class PicodataAuditor:
    needs_router = True

    def __init__(self, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self._why_no_lua = "" if settings.user == ADMIN else f"that takes --user {ADMIN}"

    async def plan(self, cluster: Cluster, wanted: Callable[[str], bool]) -> Plan:
        chosen = {tier.name: [table for table in tier.tables or () if wanted(table.name)] for tier in cluster.tiers}
        tiers = sorted((tier for tier in cluster.tiers if chosen[tier.name]), key=lambda tier: tier.name)
        if not tiers:
            return Plan([], LuaReader({}), _ASPECTS, instances=[], placement=[])
        at = _routers(cluster, tiers[0])[0]
        instances = await select(self._network, at, "_pico_instance", _InstanceRow)
        versions = {r.name: r.schema_version or "" for r in await select(self._network, at, "_pico_table", _TableRow)}
        routed = {tier.name: await self._routed(cluster, tier, instances) for tier in tiers}
        described = await self._describe(at, tiers, chosen, instances)
        tables = [(tier, table, versions.get(table.name, "")) for tier in tiers for table in chosen[tier.name]]
        plan = Plan(
            [_audited(tier, table, version, routed[tier.name].ownership) for tier, table, version in tables],
            SqlReader({t.name: routed[tier.name] for tier, t, _ in tables}, self._settings.user, self._why_no_lua),
            _ASPECTS,
            instances=[member.uuid for tier in tiers for member in tier.members],
            placement=[(name, tier.ownership.spans) for name, tier in routed.items()],
            log_position=_log_position(tiers),
            incarnations={name: online for tier in tiers for name, online in _incarnations(tier).items()},
            why_no_lua=self._why_no_lua,
        )
        if not described:
            return plan
        return replace(
            plan,
            tables=[described[tier.name].audited(table, version) for tier, table, version in tables],
            reader=LuaReader({table.name: described[tier.name] for tier, table, _ in tables}),
            placement=[(name, tier.ownership.spans) for name, tier in described.items()],
            log_position=log_position(described.values()),
        )

    async def _routed(self, cluster: Cluster, tier: Tier, instances: Sequence[_InstanceRow]) -> RoutedTier:
        routers = _routers(cluster, tier)
        names = {row.replicaset_uuid: row.replicaset_name for row in instances}
        # The poll has just read this router, so it is warm.
        text = replies.only_cell(await self._network.ask(routers[0], bucket_map(tier.name)))
        spans = [
            (each.bucket_id_start, each.bucket_id_end, names.get(each.current_replicaset_uuid, ""))
            for each in replies.from_json(text, list[replies.BucketRange])
        ]
        ownership = Ownership(tier.name, tier.bucket_count, (storage.name for storage in tier.storages), spans)
        if ownership.buckets != tier.owned:
            raise CannotJudge(f"The map of tier {tier.name} changed while it was read. Run it again.")
        return RoutedTier(
            ownership,
            routers,
            replicaset_of={member.uuid: member.subject.replicaset for member in tier.members},
            has_read_preference=not any(member.version.startswith("25.") for member in cluster.instances),
        )

    async def _describe(
        self,
        at: Endpoint,
        tiers: Sequence[Tier],
        tables: Mapping[str, Sequence[Table]],
        instances: Sequence[_InstanceRow],
    ) -> dict[str, DescribedTier]:
        """Empty if Lua cannot be run."""
        if self._why_no_lua:
            return {}
        described = {}
        try:
            await self._require_md5(at)
            addresses = await self._iproto_addresses(at, instances)
            for tier in tiers:
                names, storages = [table.name for table in tables[tier.name]], _storages(tier, addresses)
                described[tier.name] = await describe(self._network, tier.name, tier.bucket_count, storages, names)
        except _NoLua as why:
            self._why_no_lua = str(why)
        except RequestError as error:
            self._why_no_lua = f"a master's iproto port could not be used ({error})"
        return {} if self._why_no_lua else described

    async def _require_md5(self, at: Endpoint) -> None:
        """Asked first, because a login by the wrong method would count towards locking the user."""
        users = await select(self._network, at, "_pico_user", _UserRow, where=f"name = '{ADMIN}'")
        if not any('"md5"' in (user.auth or "") for user in users):
            raise _NoLua(f"{ADMIN} does not log in by md5, the one method that shardwatch can use on the iproto port")

    async def _iproto_addresses(self, at: Endpoint, instances: Sequence[_InstanceRow]) -> dict[str, Endpoint]:
        names = {row.raft_id: row.name for row in instances}
        addresses = {}
        for row in await select(self._network, at, "_pico_peer_address", replies.AddressRow):
            name = names.get(row.raft_id, "")
            if row.connection_type == "iproto" and (advertised := parse_endpoint(row.address or "", name)):
                addresses[name] = dial(advertised, at.host, self._settings.address_map)
        return addresses


def _routers(cluster: Cluster, tier: Tier) -> list[Endpoint]:
    """Those with a current map of the tier. Its own instances come first."""
    current = {routes.router for routes in tier.routes if routes.counts is not None}
    instances = sorted(cluster.instances, key=lambda each: (each.subject.tier != tier.name, each.name))
    routers = [at for each in instances if each.name in current and (at := parse_endpoint(each.address, each.name))]
    if not routers:
        raise CannotJudge(f"No router has shown a current map of tier {tier.name}. `shardwatch check` says more.")
    return routers


def _storages(tier: Tier, addresses: Mapping[str, Endpoint]) -> Storages:
    storages = {}
    for replicaset in sorted(tier.storages, key=lambda replicaset: replicaset.name):
        if unlisted := [member.name for member in replicaset.members if member.name not in addresses]:
            raise _NoLua(f"{unlisted[0]} advertises no iproto address")
        members = {each.name: Member(each.name, addresses[each.name], EvalWithMd5) for each in replicaset.members}
        master = members.pop(replicaset.master or "")
        storages[replicaset.name] = Storage(replicaset.name, master, list(members.values()))
    return storages


def _audited(tier: Tier, table: Table, version: str, ownership: Ownership) -> AuditedTable:
    state = _state(tier, table)
    extents, expected_rows = [(1, ownership.bucket_count)], sum((state.rows or {}).values())
    return AuditedTable(
        table.name, tier.name, table.engine, version, extents, ownership.buckets, _PAGE_ROWS, state, expected_rows
    )


def _state(tier: Tier, table: Table) -> TableState:
    """From the masters' metrics pages, which count the rows of memtx only."""
    sizes = tier.sizes
    figures = next((each for each in sizes.tables if each.table.name == table.name), None) if sizes else None
    if not sizes or not figures or table.engine != "memtx":
        return TableState()
    rows = {name: int(count) for name, count in zip(sizes.replicasets, figures.rows, strict=True) if count is not None}
    return TableState(rows, str(figures.data_bytes)) if len(rows) == len(tier.storages) else TableState()


def _log_position(tiers: Sequence[Tier]) -> str:
    masters = [storage.routed_to for tier in tiers for storage in tier.storages]
    positions = sorted((master.name, master.writes.progress) for master in masters if master and master.writes)
    return str(positions) if len(positions) == len(masters) else ""


def _incarnations(tier: Tier) -> dict[str, list[str]]:
    """An incarnation grows at each return to Online."""
    return {
        storage.name: [
            f"{member.uuid}/{member.incarnation}"
            for member in storage.members
            if member.declared is member.target is State.ONLINE or member.target is State.EXPELLED
        ]
        for storage in tier.storages
    }
