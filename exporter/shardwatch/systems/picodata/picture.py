"""What Picodata's instances said, as the model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from shardwatch.addresses import parse_endpoint
from shardwatch.model import (
    Gap,
    Instance,
    Load,
    Memory,
    Purpose,
    Raft,
    RaftGroup,
    RaftRole,
    Replicaset,
    State,
    Subject,
    Table,
    Tier,
)
from shardwatch.systems.picodata import replication
from shardwatch.systems.picodata.catalog import GRANTED_TABLES, Topology
from shardwatch.systems.picodata.listing import Listing
from shardwatch.systems.picodata.node import Details, Node
from shardwatch.systems.picodata.tier_reader import TierReader, own_buckets
from shardwatch.text.wording import listing
from shardwatch.transports import LoginRefused, Network, Unsafe

_ROLES = {"Leader": RaftRole.LEADER, "Follower": RaftRole.FOLLOWER}


class Picture:
    def __init__(self, topology: Topology, nodes: Mapping[str, Node], listing: Listing, network: Network) -> None:
        self._topology = topology
        self._nodes = nodes
        self._listing = listing
        self._network = network
        self._now = network.now()

    def tier(self, reader: TierReader, tables: tuple[Table, ...] | None) -> Tier:
        topology, name = self._topology, reader.name
        row = (topology.tiers or {}).get(name)
        return Tier(
            name,
            tuple(
                self._replicaset(reader, replicaset, members) for replicaset, members in topology.layout[name].items()
            ),
            bucket_count=topology.bucket_count(name),
            replication_factor=row.replication_factor if row else None,
            counted_by_routers=reader.counted_by_routers,
            routes=reader.routers.routes,
            discovery_seconds=reader.discovery_seconds,
            tables=tables,
            sizes=reader.sizes if tables is not None else None,
        )

    def _replicaset(self, reader: TierReader, name: str, members: Sequence[str]) -> Replicaset:
        topology = self._topology
        row = (topology.replicasets or {}).get(name)
        reason: Literal["incomplete", "draining", "user"] = "user"
        if row and row.state == "to-be-expelled":
            reason = "draining"
        elif row and row.weight_origin != "user":
            reason = "incomplete"
        return Replicaset(
            Subject(reader.name, name),
            tuple(self._members(reader, [self._nodes[member] for member in members])),
            master=topology.master(name),
            purpose=Purpose.ARBITER if topology.bucket_count(reader.name) == 0 else Purpose.STORAGE,
            weight=topology.weight(name),
            zero_weight=reason,
            buckets=reader.buckets.get(name),
        )

    def _members(self, reader: TierReader, nodes: Sequence[Node]) -> Iterator[Instance]:
        links = {node.name: replication.links(node.details.page) for node in nodes if node.details}
        ids = replication.replica_ids(links)
        answering = sum(bool(node.reachable) for node in nodes)
        missed = any(replication.misses_the_silent(each, answering) for each in links.values())
        master = next((node for node in nodes if node.is_master), None)
        tier_row = (self._topology.tiers or {}).get(reader.name)
        for node in nodes:
            member, details = node.member, node.details
            lag = None
            if details and master and master.details and node is not master:
                lag = replication.lag(details.page, master.details.page, ids.get(node.name), ids.get(master.name))
            read_only = details.page.value("tnt_read_only") if details else None
            iproto = parse_endpoint(member.addresses.get("iproto", ""))
            yield Instance(
                Subject(reader.name, member.row.replicaset_name, node.name),
                bool(node.reachable),
                address=str(node.sql or node.http or ""),
                host=iproto.host if iproto else "",
                unreachable_reason=""
                if node.reachable
                else str(node.sql_error or node.http_error or "it advertises no address"),
                confirmed_down=not node.reachable and (missed or node.name in self._listing.missed_masters),
                declared=member.declared,
                target=member.target,
                clean_stop=member.target is not State.ONLINE
                and member.row.target_state_reason in ("shutdown", "expel"),
                version=(member.row.picodata_version or "").partition("-0-g")[0],
                uptime=node.uptime,
                read_only=None if read_only is None else bool(read_only),
                raft=self._raft(node),
                can_vote=tier_row is None or tier_row.can_vote != "f",
                voter=self._listing.voters.get(node.name),
                buckets=own_buckets(node, reader.bootstrapped),
                bucket_count=node.health.buckets.total if node.health and node.health.buckets else None,
                broken_links=replication.broken_links(links[node.name], len(nodes), ids) if details else None,
                lag=lag,
                memory=_memory(details) if details else None,
                load=_load(details) if details else None,
                metrics_url=f"{self._network.url(node.http)}/metrics" if node.http else "",
            )

    def _raft(self, node: Node) -> Raft | None:
        names = self._topology.names
        if node.health:
            raft = node.health.raft
            role = _ROLES.get(raft.state, RaftRole.CANDIDATE)
            return Raft(
                role, names.get(raft.leader_id or 0), raft.term, raft.applied_index, raft.commited_index, self._now
            )
        if node.leader_id is None:
            return None
        # pico_raft_state never clears a role that it once showed, so the role comes from SQL.
        raft_role = RaftRole.LEADER if node.leader_id == node.member.row.raft_id else RaftRole.FOLLOWER
        if (details := node.details) is None:
            return Raft(raft_role, names.get(node.leader_id))
        figures = (details.page.value(f"pico_raft_{name}") for name in ("term", "applied_index", "commit_index"))
        term, applied, committed = (int(figure) if figure else None for figure in figures)  # 0 without a quorum
        return Raft(raft_role, names.get(node.leader_id), term, applied, committed, details.at)


def raft_group(tiers: Sequence[Tier]) -> RaftGroup:
    members = tuple(member for tier in tiers for member in tier.members)
    eligible = sum(member.can_vote for member in members)
    wanted = 5 if eligible >= 5 else min(eligible, 3)
    voters = sum(bool(member.voter) for member in members) or wanted
    return RaftGroup(Subject(), members, voters, voters // 2 + 1)


def gaps(nodes: Collection[Node], denied: Collection[str]) -> Iterator[Gap]:
    if denied:
        tables = ", ".join(table for table in GRANTED_TABLES if table in denied)
        yield Gap(
            "grant", f"The user may not read {tables}.", "As admin, run what `shardwatch grants picodata` prints."
        )
    live = [node for node in nodes if node.reachable and node.member.declared is State.ONLINE]
    if unlisted := [node.name for node in live if node.http is None]:
        fix = "Give --http-address on 25.5; after an upgrade from 25.5, restart each instance once more."
        yield Gap("http", f"No HTTP address is known for {listing(unlisted)}.", fix)
    for protocol, errors in (
        ("HTTP", {node.name: (node.http, node.page_error) for node in live if node.page_error}),
        ("SQL", {node.name: (node.sql, node.sql_error) for node in live if node.sql_error}),
    ):
        if not errors:
            continue
        address, error = next(iter(errors.values()))
        fix = f"Turn {protocol} on and open its port, or give the address that works under address_map in the config."
        if isinstance(error, LoginRefused):
            fix = "Correct the password, or unlock the user with ALTER USER ... WITH LOGIN and reload shardwatch."
        elif isinstance(error, Unsafe) and "TLS" in str(error):
            fix = "Turn on HTTPS, or set allow_plain_http in the config."
        yield Gap(protocol.lower(), f"{protocol} fails on {listing(errors)} ({address}: {error}).", fix)


def _memory(details: Details) -> Memory | None:
    quota, claimed, used = (
        details.page.value(f"tnt_slab_{name}") for name in ("quota_size", "quota_used", "arena_used")
    )
    return None if quota is None or claimed is None or used is None else Memory(quota, claimed, used)


def _load(details: Details) -> Load:
    """Requests sent by other routers and by its own. A counter is absent until it is first used."""
    samples = details.page.samples
    served = [*samples.get("pico_storage_1st_requests_total", ()), *samples.get("pico_sql_local_query_total", ())]
    writes = sum(count for labels, count in served if labels.get("query_type") == "dml")
    return Load(details.at, sum(count for _, count in served), writes)
