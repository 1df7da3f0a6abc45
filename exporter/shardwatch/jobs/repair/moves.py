"""Brings the rows of some tables home, or in a dry run says what would become of them."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence

from shardwatch.jobs.audit.job import Progress
from shardwatch.jobs.repair.batches import DryRun, Moving
from shardwatch.jobs.repair.journal import Journal
from shardwatch.jobs.repair.ledger import Ledger, Route
from shardwatch.jobs.repair.sweep import Sweep
from shardwatch.systems.tarantool.audit import DescribedTier
from shardwatch.systems.tarantool.finding_rows import Finder, Outcome
from shardwatch.systems.tarantool.moving_rows import Keep, Mover
from shardwatch.systems.tarantool.storages import Storage
from shardwatch.transports import Network

_MOST_PASSES = 5


class Moves:
    def __init__(
        self,
        tier_of: Mapping[str, DescribedTier],
        workers: Sequence[Network],
        ledger: Ledger,
        keep: Keep,
        progress: Progress,
    ) -> None:
        """`tier_of` has each table to work on."""
        self._tier_of = tier_of
        self._networks = workers
        self._ledger = ledger
        self._keep = keep
        self._progress = progress
        tiers = {tier.name: tier for tier in tier_of.values()}.values()
        self._storages = {name: storage for tier in tiers for name, storage in tier.storages.items()}
        self.uuids = {name: master.replicaset_uuid for tier in tiers for name, master in tier.masters.items()}

    async def foresee(self) -> None:
        workers = [DryRun(Finder(network), self._ledger, self._keep) for network in self._networks]
        await Sweep(self._tier_of, workers, self._ledger).run(self._progress, "reading")

    async def apply(self, journal: Journal, holding: Network) -> None:
        """The buckets stay where they are until `holding` is closed."""
        run = uuid.uuid4().hex
        holder = Mover(holding, run)
        # In a fixed order, so that of two repairs that start together, one gets them all.
        for _, storage in sorted(self._storages.items()):
            replicas = await asyncio.gather(*map(Finder(holding).uuid, storage.replicas))
            await holder.hold(storage.master, replicas)
        workers = [
            Moving(Finder(network), Mover(network, run), journal, self._ledger, self._keep, self.uuids)
            for network in self._networks
        ]
        for storage in self._storages.values():
            await self._finish_earlier_batches(storage, holder, workers[0])
        await self._sweep_until_still(workers)
        if not self._ledger.changed_meanwhile and not self._ledger.left.total():
            for table, tier in self._tier_of.items():
                await asyncio.gather(*(holder.forget_deliveries(s.master, table) for s in tier.storages.values()))

    async def _finish_earlier_batches(self, owner: Storage, mover: Mover, worker: Moving) -> None:
        holders = {self.uuids[name]: storage for name, storage in self._storages.items()}
        for receipt in await mover.open_receipts(owner.master):
            if receipt.holder not in holders:
                await mover.close(owner.master, receipt, outdated=[], staying=[])  # its holder has left the cluster
            elif receipt.table in self._tier_of:
                await worker.finish(Route(receipt.table, holders[receipt.holder], owner), receipt)

    async def _sweep_until_still(self, workers: Sequence[Moving]) -> None:
        """A row that changed under us gets another turn. So does a blocked one, as what blocked it may have moved."""
        ledger = self._ledger
        for _ in range(_MOST_PASSES):
            settled_before = ledger.settled.total()
            await Sweep(self._tier_of, workers, ledger).run(self._progress, "moving")
            may_be_unblocked = ledger.left[Outcome.BLOCKED] and ledger.settled.total() > settled_before
            if not ledger.changed_meanwhile and not may_be_unblocked:
                return
