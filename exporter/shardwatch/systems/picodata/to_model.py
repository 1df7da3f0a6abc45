"""What Picodata's instances said, as the model."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from shardwatch.addresses import parse_endpoint
from shardwatch.model import Instance, Lag, Purpose, Raft, RaftGroup, RaftRole, Replicaset, State, Subject, Tier
from shardwatch.model.data import Rebalancer
from shardwatch.model.instance import WriteQuorum
from shardwatch.systems.picodata import replication
from shardwatch.systems.picodata.readings import InstanceReading, Readings, own_buckets
from shardwatch.systems.picodata.replies import ReplicasetRow
from shardwatch.systems.picodata.topology import Topology
from shardwatch.transports import OwnTrouble, PortClosed

_ROLES = {"Leader": RaftRole.LEADER, "Follower": RaftRole.FOLLOWER}


class _InReplicaset(NamedTuple):
    """What takes the pages of a whole replicaset to tell about one member."""

    missed_by_peers: bool | None  # None if no member's page could be read
    broken_links: int | None
    broken_peers: frozenset[str] | None
    lag: Lag | None
    write_quorum: WriteQuorum | None


def tiers(readings: Readings) -> tuple[Tier, ...]:
    return tuple(_tier(readings, name) for name in readings.topology.layout)


def raft_group(tiers: Sequence[Tier]) -> RaftGroup:
    members = tuple(member for tier in tiers for member in tier.members)
    eligible = sum(member.can_vote for member in members)
    wanted = 5 if eligible >= 5 else min(eligible, 3)
    voters = sum(bool(member.voter) for member in members) or wanted
    return RaftGroup(Subject(), members, voters, voters // 2 + 1)


def _tier(readings: Readings, name: str) -> Tier:
    topology, reading = readings.topology, readings.tiers[name]
    row = topology.tier_row(name)
    return Tier(
        name,
        tuple(_replicaset(readings, Subject(name, replicaset)) for replicaset in topology.layout[name]),
        bucket_count=topology.bucket_count(name),
        replication_factor=row.replication_factor if row else None,
        counted_by_routers=reading.counted_by_routers,
        routes=reading.routes,
        discovery_seconds=reading.discovery_seconds,
        tables=readings.schema.sharded.get(name, ()) if readings.schema else None,
        sizes=reading.sizes if readings.schema else None,
        rebalancer=_rebalancer(topology),
    )


def _rebalancer(topology: Topology) -> Rebalancer:
    change = topology.schema_change
    if change and change.kind == "drop_table":
        return Rebalancer(off="Picodata has paused it until a DROP TABLE completes")
    return Rebalancer()


def _replicaset(readings: Readings, subject: Subject) -> Replicaset:
    topology, name = readings.topology, subject.replicaset
    members = [readings.instances[member] for member in topology.layout[subject.tier][name]]
    seen = _in_replicaset(topology, members, topology.master(name))
    return Replicaset(
        subject,
        tuple(_instance(readings, *pair) for pair in zip(members, seen, strict=True)),
        master=topology.master(name),
        purpose=Purpose.ARBITER if topology.bucket_count(subject.tier) == 0 else Purpose.STORAGE,
        weight=topology.weight(name),
        zero_weight=_why_zero_weight((topology.replicasets or {}).get(name)),
        buckets=readings.tiers[subject.tier].buckets.get(name),
    )


def _why_zero_weight(row: ReplicasetRow | None) -> Literal["incomplete", "draining", "user"]:
    if row and row.state == "to-be-expelled":
        return "draining"
    return "incomplete" if row and row.weight_origin != "user" else "user"


def _in_replicaset(
    topology: Topology, members: Sequence[InstanceReading], master: str | None
) -> Iterator[_InReplicaset]:
    pages = {each.name: each.metrics.page for each in members if each.metrics}
    links = {name: replication.links(page) for name, page in pages.items()}
    ids = replication.replica_ids(links)
    answering = sum(each.answered for each in members)
    missed = any(replication.misses_the_silent(each, answering) for each in links.values()) if links else None
    for member in members:
        name = member.name
        if name not in pages:
            yield _InReplicaset(missed, None, None, None, None)
            continue
        lag = None
        if master in pages and name != master:
            lag = replication.lag(pages[name], pages[master], ids.get(name), ids.get(master))
        quorum = _write_quorum(topology, member, links[name]) if name == master else None
        broken = replication.broken_links(links[name], len(members), ids)
        broken_peers = frozenset(peer for peer, peer_id in ids.items() if peer_id in links[name].down)
        yield _InReplicaset(missed, broken, broken_peers, lag, quorum)


def _write_quorum(topology: Topology, master: InstanceReading, links: replication.Links) -> WriteQuorum | None:
    """No table shows that a tier of 26.2 is synchronous, but then the queue of synchronous writes has an owner."""
    row = topology.tier_row(master.member.row.tier)
    if master.metrics is None or not master.metrics.page.value("tnt_synchro_queue_owner"):
        return None
    if row is None or not row.replication_factor:
        return None
    return WriteQuorum(needed=row.replication_factor // 2 + 1, connected=len(links.working) + 1)


def _instance(readings: Readings, reading: InstanceReading, in_replicaset: _InReplicaset) -> Instance:
    topology, member, metrics = readings.topology, reading.member, reading.metrics
    row, tier_row = member.row, topology.tier_row(member.row.tier)
    iproto = parse_endpoint(member.addresses.get("iproto", ""))
    read_only = metrics.page.value("tnt_read_only") if metrics else None
    errors = [] if reading.answered else list(filter(None, (reading.sql_error, reading.http_error)))
    is_master = topology.master(row.replicaset_name) == row.name
    # An advertised address may never have worked from here, and then a refusal proves nothing.
    port_closed = reading.has_ever_answered and bool(errors) and all(isinstance(e, PortClosed) for e in errors)
    missed = in_replicaset.missed_by_peers or row.name in readings.listing.missed_masters
    if in_replicaset.missed_by_peers is None and not readings.may_log_in_over_http:
        missed = port_closed  # no other instance can be asked
    return Instance(
        Subject(row.tier, row.replicaset_name, row.name),
        reading.answered,
        address=str(reading.sql or reading.http or ""),
        host=iproto.host if iproto else "",
        unreachable_reason="" if reading.answered else str(next(iter(errors), "it advertises no address")),
        port_closed=port_closed,
        own_trouble=any(isinstance(error, OwnTrouble) for error in errors),
        probe_seconds=reading.probe_seconds,
        confirmed_down=not reading.answered and missed,
        declared=member.declared,
        target=member.target,
        clean_stop=member.target is not State.ONLINE and row.target_state_reason in ("shutdown", "expel"),
        uuid=row.uuid,
        failure_domain=member.failure_domain,
        version=(row.picodata_version or "").partition("-0-g")[0],
        uptime=reading.uptime,
        incarnation=member.incarnation,
        read_only=None if read_only is None else bool(read_only),
        raft=_raft(readings, reading),
        can_vote=tier_row is None or tier_row.can_vote != "f",
        voter=readings.listing.voters.get(row.name),
        buckets=own_buckets(reading.health, bootstrapped=topology.is_bootstrapped(row.tier)),
        bucket_count=reading.health.buckets.total if reading.health and reading.health.buckets else None,
        broken_links=in_replicaset.broken_links,
        broken_peers=in_replicaset.broken_peers,
        lag=in_replicaset.lag,
        write_quorum=in_replicaset.write_quorum,
        memory=metrics and metrics.memory,
        system_memory=metrics and metrics.system_memory,
        load=metrics and metrics.load,
        requests=metrics and metrics.requests,
        writes=metrics.writes if metrics and is_master else None,
        backup_age=_backup_age(readings, reading) if is_master else None,
        metrics_url=reading.metrics_url,
    )


def _backup_age(readings: Readings, reading: InstanceReading) -> float | None:
    """Since the last BACKUP statement began, by the server's own clock if it tells that."""
    began = (readings.topology.properties or {}).get("last_backup_timestamp") or ""
    if not began.isdecimal() or len(began) > 18:
        return None
    now = reading.health.timestamp if reading.health and reading.health.timestamp else readings.at
    return max(now - int(began), 0)


def _raft(readings: Readings, reading: InstanceReading) -> Raft | None:
    names = readings.topology.names
    if reading.health:
        raft = reading.health.raft
        role, leader = _ROLES.get(raft.state, RaftRole.CANDIDATE), names.get(raft.leader_id or 0)
        return Raft(role, leader, raft.term, raft.applied_index, raft.commited_index, readings.at)
    if reading.leader_id is None:
        return None
    # pico_raft_state never clears a role that it once showed, so the role comes from SQL.
    role = RaftRole.LEADER if reading.leader_id == reading.member.row.raft_id else RaftRole.FOLLOWER
    if (metrics := reading.metrics) is None:
        return Raft(role, names.get(reading.leader_id))
    figures = (metrics.page.value(f"pico_raft_{name}") for name in ("term", "applied_index", "commit_index"))
    term, applied, committed = (int(figure) if figure else None for figure in figures)  # 0 without a quorum
    return Raft(role, names.get(reading.leader_id), term, applied, committed, metrics.at)
