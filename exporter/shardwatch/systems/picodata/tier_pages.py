"""When the metrics pages of a tier are read, and the table sizes that come from them.

A page costs an instance 20 times what it costs us, so pages are read once in `sizes_interval`. They are read sooner
where something has just changed or looks wrong, as the page alone shows who is writable, which links are up and
whether writes succeed.
"""

import asyncio
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shardwatch.model import Sizes, State, Table, TableSizes
from shardwatch.model.instance import Writes
from shardwatch.settings import ClusterSettings
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.metrics_page import SpaceSizes
from shardwatch.systems.picodata.page_reading import PageReading
from shardwatch.systems.picodata.replication import links
from shardwatch.systems.picodata.tier_buckets import WHILE_IN_TROUBLE, TierBuckets
from shardwatch.systems.picodata.topology import Topology
from shardwatch.systems.scheduler import EVERY_POLL, Read, Scheduler

_AFTER_A_CHANGE = 15.0  # seconds for which a replicaset is read at every poll
_MASTER_PERIOD = 30.0  # so that refused writes are paged for within a minute
_NOTABLE_LAG = 1.0
# A page of this size takes an instance about 10 ms to make, so reading it once a second costs 1% of its time.
_BYTES_A_SECOND = 50_000
_TIER_BYTES_A_SECOND = 5_000_000  # for the extra reads of all masters together, which cost us 2% of a core

Replicasets = Mapping[str, Sequence[InstanceClient]]


class _Roles(NamedTuple):
    """Who answers and who is the master in a replicaset."""

    members: object
    since: float


class _WriteTrouble(NamedTuple):
    counters: Writes
    waiting: float  # requests in progress
    share: float = 0.0  # of the writes between the last two reads that failed
    alarming: bool = False


class TierPages:
    def __init__(
        self, buckets: TierBuckets, settings: ClusterSettings, scheduler: Scheduler, pages: Read[PageReading]
    ) -> None:
        self._buckets = buckets
        self._settings = settings
        self._now = scheduler.now
        self._pages = pages
        self._sizes: Read[Sizes] = scheduler.declare("sizes", period=settings.sizes_interval)
        self._sized_layout: object = None  # what the tier looked like when its sizes were read
        self._roles: dict[str, _Roles] = {}
        self._write_trouble: dict[str, _WriteTrouble] = {}  # by master

    @property
    def sizes(self) -> Sizes | None:
        return self._sizes.value()

    def forget(self) -> None:
        self._sizes.forget()

    async def refresh(self, topology: Topology, clients: Mapping[str, InstanceClient], tables: Sequence[Table]) -> None:
        replicasets = {
            name: [clients[member] for member in members]
            for name, members in topology.layout[self._buckets.tier].items()
        }
        masters = {name: c for name, members in replicasets.items() for c in members if c.is_master and c.verified}
        changed = self._note_roles(replicasets)
        layout = (tables, [*masters.items()], self._buckets.last_owned)
        if self._sizes.due(period=self._sizes_period(layout, masters)):
            self._sized_layout = layout
            await self._sizes.run(lambda: self._read_all(replicasets, masters, tables))
        else:
            due = self._due(replicasets, masters, changed)
            await asyncio.gather(*(client.read_metrics(with_sizes=False) for client in due))
        # Two pages from either side of a switchover both show a master. A second look cannot.
        rivals = [client for members in replicasets.values() for client in self._rival_masters(members)]
        await asyncio.gather(*(client.read_metrics(with_sizes=False) for client in rivals))
        self._note_write_trouble(masters)

    def _note_roles(self, replicasets: Replicasets) -> set[str]:
        """Returns the replicasets in which they have changed since the last poll."""
        before, self._roles, changed = self._roles, {}, set()
        for name, clients in replicasets.items():
            members = [(c.name, c.answered, c.is_master, c.member.declared, c.member.incarnation) for c in clients]
            roles = before.get(name, _Roles(members, -math.inf))
            if roles.members != members:
                roles = _Roles(members, self._now())
                changed.add(name)
            self._roles[name] = roles
        return changed

    def _sizes_period(self, layout: object, masters: Mapping[str, InstanceClient]) -> float:
        usual, same_layout = self._settings.sizes_interval, layout == self._sized_layout
        if self._buckets.moving or (same_layout and self.sizes and self.sizes.settled):
            return usual
        shortest = max(map(_shortest_period, masters.values()), default=EVERY_POLL)
        if same_layout and not self._buckets.just_moved:
            shortest = max(shortest, WHILE_IN_TROUBLE)  # garbage that is not being collected
        return min(shortest, usual)

    def _due(
        self, replicasets: Replicasets, masters: Mapping[str, InstanceClient], changed: set[str]
    ) -> list[InstanceClient]:
        masters_bytes = sum(master.metrics.size for master in masters.values() if master.metrics)
        master_period = max(_MASTER_PERIOD, masters_bytes / _TIER_BYTES_A_SECOND)
        if self._buckets.writes_may_go_astray:
            master_period = EVERY_POLL
        watched = self._masters_to_watch(masters)
        due: list[InstanceClient] = []
        for name, members in replicasets.items():
            period = self._replicaset_period(name, members)
            # Members are read together, since lag is the difference between two pages.
            if name in changed or any(self._pages.due(c.name, period=period) for c in members if c.verified):
                due += members
            elif master := masters.get(name):
                period = max(EVERY_POLL if master.name in watched else master_period, _shortest_period(master))
                due += [master] if self._pages.due(master.name, period=period) else []
        return [client for client in due if client.verified and not self._pages.ran_this_poll(client.name)]

    def _masters_to_watch(self, masters: Mapping[str, InstanceClient]) -> set[str]:
        """Those whose writes have begun to fail or hang, and two others to compare them with."""
        failing = {name for name, trouble in self._write_trouble.items() if trouble.alarming}
        others = [master.name for master in masters.values() if master.name not in failing]
        return failing.union(others[:2]) if failing else failing

    def _replicaset_period(self, name: str, members: Sequence[InstanceClient]) -> float:
        usual, shortest = self._settings.sizes_interval, max(map(_shortest_period, members))
        if self._now() - self._roles[name].since < _AFTER_A_CHANGE:
            return min(shortest, usual)
        expected = [each for each in members if each.answered or each.member.declared is not State.OFFLINE]
        if any(_looks_wrong(client, len(expected)) for client in expected):
            return min(max(shortest, WHILE_IN_TROUBLE), usual)
        return usual

    def _rival_masters(self, members: Sequence[InstanceClient]) -> list[InstanceClient]:
        """The writable members, if there are several and this poll has brought news of one."""
        writable = [each for each in members if each.metrics and each.metrics.page.value("tnt_read_only") == 0]
        has_news = any(self._pages.ran_this_poll(client.name) for client in writable)
        return writable if len(writable) > 1 and has_news else []

    def _note_write_trouble(self, masters: Mapping[str, InstanceClient]) -> None:
        before, self._write_trouble = self._write_trouble, {}
        for master in masters.values():
            if master.metrics and master.metrics.writes:
                waiting = master.metrics.load.in_progress or 0
                self._write_trouble[master.name] = _write_trouble(
                    before.get(master.name), master.metrics.writes, waiting
                )

    async def _read_all(
        self, replicasets: Replicasets, masters: Mapping[str, InstanceClient], tables: Sequence[Table]
    ) -> Sizes:
        """A page that was just read to see an instance's name serves as it is."""
        replicas = (
            each for members in replicasets.values() for each in members if each.verified and not each.is_master
        )
        # Masters go first, to be read as nearly at one instant as can be.
        unread = [master for master in masters.values() if not master.has_space_sizes]
        unread += [replica for replica in replicas if not self._pages.ran_this_poll(replica.name)]
        await asyncio.gather(*(client.read_metrics(with_sizes=True) for client in unread))

        spaces = {name: sizes for name, master in masters.items() if (sizes := master.take_space_sizes())}
        reads = [outcome for name in spaces if (outcome := self._pages.outcome(masters[name].name))]
        began = min((read.started for read in reads), default=self._now())
        buckets = [self._buckets.counts.get(name) for name in spaces]
        return Sizes(
            began,
            tuple(spaces),
            tuple(each and each.owned for each in buckets),
            _table_sizes(tables, list(spaces.values())),
            settled=not self._buckets.moving and not any(each and each.garbage for each in buckets),
            read_within=max((read.finished for read in reads), default=began) - began,
        )


def _table_sizes(tables: Sequence[Table], masters: Sequence[SpaceSizes]) -> tuple[TableSizes, ...]:
    """Of the tables that at least one master has sizes for."""
    names = [table.name for table in tables]
    # Each has one item for each table, which holds one figure for each master.
    rows = zip(*(map(master.rows.get, names) for master in masters), strict=True)
    tuple_bytes = zip(*(map(master.tuple_bytes.get, names) for master in masters), strict=True)
    total_bytes = zip(*(map(master.total_bytes.get, names) for master in masters), strict=True)
    sized = map(TableSizes, tables, rows, tuple_bytes, total_bytes)
    return tuple(table for table in sized if table.rows.count(None) < len(masters))


def _write_trouble(before: _WriteTrouble | None, now: Writes, waiting: float) -> _WriteTrouble:
    """Errors, or requests that wait, are worth a look at the next poll if they grow or if nothing is written."""
    if before is None:
        return _WriteTrouble(now, waiting)
    if before.counters is now:
        return before
    attempted = now.attempted - before.counters.attempted
    share = (now.errors - before.counters.errors) / attempted if attempted > 0 else 0.0
    stopped = now.progress == before.counters.progress
    may_fail = share > 0 and (stopped or share > 1.2 * before.share)
    may_hang = now.attempted > 0 and waiting > 1 and (stopped or waiting > 2 * before.waiting)
    return _WriteTrouble(now, waiting, share, alarming=may_fail or may_hang)


def _shortest_period(client: InstanceClient) -> float:
    return client.metrics.size / _BYTES_A_SECOND if client.metrics else EVERY_POLL


def _looks_wrong(client: InstanceClient, members: int) -> bool:
    if client.metrics is None:
        return True
    page = client.metrics.page
    working, lags = links(page).working, page.samples.get("tnt_replication_lag", ())
    lagging = any(seconds > _NOTABLE_LAG and labels.get("id") in working for labels, seconds in lags)
    has_wrong_role = page.value("tnt_read_only") == client.is_master
    return lagging or has_wrong_role or len(working) < members - 1
