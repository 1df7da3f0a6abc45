"""Readings as the model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shardwatch.model import Instance, Load, Memory, Purpose, RaftGroup, Replicaset, Routes, Subject, Tier
from shardwatch.systems.vshard import replication
from shardwatch.systems.vshard.inventory import Inventory
from shardwatch.systems.vshard.reading import ROUTER_INFO, Reading
from shardwatch.systems.vshard.roster import Roster, Seat
from shardwatch.systems.vshard.topology import Topology
from shardwatch.text.wording import listing

TIER = "default"  # vshard has no tiers

# A router that knows every bucket asks each replicaset for the next 1,000 ids every 10 s.
_DISCOVERY_STEP_BUCKETS, _DISCOVERY_STEP_SECONDS = 1000, 10.0
_COLD_SECONDS = 60.0


@dataclass(frozen=True)
class Picture:
    topology: Topology
    roster: Roster
    inventory: Inventory
    weights: Mapping[str, float]  # from our own config
    routers_are_warm: bool

    @cached_property
    def tier(self) -> Tier:
        routers: defaultdict[str, list[Seat]] = defaultdict(list)
        for seat in self.roster.routers:
            routers[seat.replicaset].append(seat)
        replicasets = [self._storage(key, seats) for key, seats in self.roster.storages.items()]
        for name, seats in routers.items():
            members = tuple(self._instance(seat, seats, None, elects=False) for seat in seats)
            replicasets.append(Replicaset(Subject(TIER, name), members, purpose=Purpose.ROUTER))
        thresholds = (r.facts.disbalance_threshold for r in self._readings if r.facts)
        most = max((held.owned for held in self.inventory.replicasets.values() if held), default=0)
        return Tier(
            TIER,
            tuple(replicasets),
            bucket_count=self.inventory.bucket_count,
            tolerance=next((percent for percent in thresholds if percent is not None), 1) / 100,
            census=self.inventory.census,
            routes=tuple(self._routes()),
            discovery_seconds=(math.ceil(most / _DISCOVERY_STEP_BUCKETS) + 1) * _DISCOVERY_STEP_SECONDS,
            tables=self.inventory.tables,
            sizes=self.inventory.sizes,
        )

    @cached_property
    def raft_groups(self) -> tuple[RaftGroup, ...]:
        return tuple(
            replication.raft_group(storage.subject, self.roster.storages[storage.name], storage.members)
            for storage in self.tier.storages
            if any(member.raft for member in storage.members)
        )

    @cached_property
    def _readings(self) -> list[Reading]:
        return [seat.reading for seat in self.roster.seats if seat.reading]

    @cached_property
    def _writable(self) -> set[str]:
        return {seat.replicaset for seat in self.roster.seats if seat.reading and seat.reading.writable}

    @cached_property
    def _hearsay(self) -> replication.Hearsay:
        return replication.Hearsay(self._readings)

    def _storage(self, key: str, seats: Sequence[Seat]) -> Replicaset:
        shard, buckets = self.topology[key], self.inventory.replicasets.get(key)
        master, elects = self._hearsay.master(key, seats), replication.holds_elections(seats)
        return Replicaset(
            Subject(TIER, key),
            tuple(self._instance(seat, seats, master, elects=elects) for seat in seats),
            master=master.name if master else None,
            weight=self.weights.get(key) if shard.weight is None else shard.weight,
            zero_weight="draining" if buckets and (buckets.owned or buckets.in_transit) else "user",
            locked=shard.locked or any(seat.reading.locked for seat in seats if seat.reading),
            buckets=buckets,
        )

    def _instance(self, seat: Seat, seats: Sequence[Seat], master: Seat | None, *, elects: bool) -> Instance:
        reading, info, advertised = seat.reading, seat.info, seat.member.advertised or seat.member.at
        silence = reading.silence if reading else "another instance answers there" if seat.at else None
        instance = Instance(
            Subject(TIER, seat.replicaset, seat.name),
            reachable=silence is None if seat.at else None,
            address=str(seat.at or ""),
            host=advertised.host if advertised else "",
            silence=str(silence or ""),
            can_vote=elects,
        )
        if reading is None or not instance.reachable:
            return replace(
                instance, confirmed_down=self._hearsay.misses(seat) or replication.missed_by_peers(seat, seats)
            )
        slab, stores = reading.slab, seat.replicaset in self.topology
        instance = replace(
            instance,
            buckets=self.inventory.members.get(reading.at),
            bucket_count=self._bucket_count(reading, stores),
            memory=Memory(slab.quota_size, slab.quota_used, slab.arena_used) if slab else None,
            load=_load(reading) if stores else None,
        )
        if info is None:
            return instance
        return replace(
            instance,
            version=info.version.partition("-")[0],
            uptime=info.uptime,
            read_only=info.ro or (stores and reading.disabled),
            raft=replication.raft(info, seats, reading.time) if elects else None,
            broken_links=replication.broken_links(info, {other.member.key for other in seats}, master),
            lag=replication.lag(info, master),
        )

    def _bucket_count(self, reading: Reading, stores: bool) -> int | None:
        configured = reading.router_bucket_count or (reading.facts.bucket_count if reading.facts else None)
        # Ids beyond a configured count prove that the storages were bootstrapped with another.
        highest = self.inventory.highest_bucket
        if stores and highest == self.inventory.bucket_count and (configured is None or self._all_count_too_few):
            return highest
        return configured

    @cached_property
    def _all_count_too_few(self) -> bool:
        counts = (r.router_bucket_count or (r.facts and r.facts.bucket_count) or 0 for r in self._readings)
        return max(counts, default=0) < self.inventory.highest_bucket

    def _routes(self) -> Iterator[Routes]:
        for seat in self.roster.seats:
            reading = seat.reading
            if reading and reading.router:
                known = reading.router.replicasets
                counts = {key: routed.buckets for key, routed in known.items()}
                cut_off = [key for key, routed in known.items() if key in self._writable and not routed.has_master]
                young = seat.info is not None and (seat.info.uptime or 0) < _COLD_SECONDS and not self.routers_are_warm
                if not reading.router.is_enabled:
                    yield Routes(
                        seat.name, None, why="it refuses requests until vshard.router.enable() is called", failing=True
                    )
                elif cut_off:
                    yield Routes(
                        seat.name,
                        None,
                        why=f"it cannot reach the master of {listing(cut_off)}, which runs",
                        failing=True,
                    )
                elif young and sum(counts.values()) < (reading.router_bucket_count or 0):
                    yield Routes(seat.name, None, why="it has just started, and is still discovering buckets")
                else:
                    yield Routes(seat.name, counts)
            elif seat.replicaset not in self.topology and not (reading and reading.storage):
                error = reading and (reading.errors.get(ROUTER_INFO) or reading.errors.get("box.info"))
                yield Routes(seat.name, None, why=str(error or "it does not answer"))


def _load(reading: Reading) -> Load | None:
    return Load(reading.time, reading.stat.select.total + reading.served_writes) if reading.stat else None
