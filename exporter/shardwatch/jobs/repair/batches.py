"""What is done with one batch of misplaced rows, and in which order.

1. The rows go into the journal.
2. The owner inserts them, and stores a receipt with them.
3. The holder deletes each copy that has not changed.
4. The owner takes back what did change, and drops the receipt.

A run that stops after 2 leaves the receipt. The next run goes on from 3, so it never inserts those rows again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from shardwatch.jobs.repair.journal import Journal
from shardwatch.jobs.repair.ledger import Ledger, Route
from shardwatch.systems.tarantool.finding_rows import Batch, Finder, Outcome, Verdicts
from shardwatch.systems.tarantool.moving_rows import Keep, Mover, Receipt, digest
from shardwatch.systems.tarantool.storages import unpack

_LEFT_ALONE = {Outcome.DIFFERS, Outcome.DELETED, Outcome.BLOCKED}
_BY_CHOICE: Mapping[Keep, Mapping[str, Outcome]] = {
    "": {},
    "owner": {Outcome.DIFFERS: Outcome.OWNER_KEPT, Outcome.DELETED: Outcome.OWNER_KEPT},
    "misplaced": {Outcome.DIFFERS: Outcome.REPLACED, Outcome.DELETED: Outcome.MOVED},
}


class DryRun:
    def __init__(self, finder: Finder, ledger: Ledger, keep: Keep) -> None:
        self.finder = finder
        self._ledger = ledger
        self._keep = keep

    async def handle(self, route: Route, batch: Batch) -> float:
        """Returns the seconds for which it kept a master busy."""
        verdicts = await self.finder.foresee(route.owner.master, route.table, batch)
        _show_conflicts(self._ledger, route, verdicts)
        outcomes = [_BY_CHOICE[self._keep].get(outcome, Outcome(outcome)) for outcome in verdicts.outcomes]
        self._ledger.settle(route, Counter(outcome for outcome in outcomes if outcome not in _LEFT_ALONE))
        self._ledger.left.update(outcome for outcome in outcomes if outcome in _LEFT_ALONE)
        return verdicts.seconds


class Moving:
    def __init__(
        self, finder: Finder, mover: Mover, journal: Journal, ledger: Ledger, keep: Keep, uuids: Mapping[str, str]
    ) -> None:
        """`uuids` are those of the replicasets, by name."""
        self.finder = finder
        self._mover = mover
        self._journal = journal
        self._ledger = ledger
        self._keep = keep
        self._uuids = uuids

    async def handle(self, route: Route, batch: Batch) -> float:
        """Returns the seconds for which it kept a master busy."""
        await self._journal.keep(route.table, route.holder.name, "misplaced", batch.rows)
        replaceable = await self._journal_twins(route, batch) if self._keep == "misplaced" else []
        receipt = Receipt.of(route.table, self._uuids[route.holder.name], batch)
        verdicts = await self._mover.deliver(route.owner.master, receipt, batch, self._keep, replaceable)
        receipt.outcomes = verdicts.outcomes
        _show_conflicts(self._ledger, route, verdicts)
        self._ledger.left.update(Outcome(verdicts.outcomes[each.place - 1]) for each in verdicts.conflicts)

        changed, gone, seconds = await self._remove(route, receipt, batch, _delivered(receipt))
        # We have held the buckets since the read, so only the application can have deleted a copy that is gone.
        await self._mover.close(route.owner.master, receipt, outdated=[*changed, *gone], staying=changed)
        return max(verdicts.seconds, seconds)

    async def finish(self, route: Route, receipt: Receipt) -> None:
        """A batch that an earlier run left half done."""
        delivered = _delivered(receipt)
        if not receipt.confirmed:
            await self._mover.close(route.owner.master, receipt, outdated=[], staying=delivered)
            return
        now = await self.finder.fetch_misplaced(route.holder.master, route.table, unpack(receipt.keys))
        digests = unpack(receipt.digests)
        # A copy that is gone was most likely deleted by that run, so the owner's stays.
        present = [place for place in delivered if now.rows[place]]
        same = [place for place in present if digest(now.rows[place]) == digests[place]]
        await self._journal.keep(route.table, route.holder.name, "misplaced", now.only(present).rows)
        changed_since, _, _ = await self._remove(route, receipt, now, same)
        changed = sorted({*present} - {*same} | {*changed_since})
        await self._mover.close(route.owner.master, receipt, outdated=changed, staying=changed)

    async def _journal_twins(self, route: Route, batch: Batch) -> list[bytes]:
        twins = unpack((await self.finder.foresee(route.owner.master, route.table, batch)).twins)
        await self._journal.keep(route.table, route.owner.name, "owner", [twin for twin in twins if twin])
        return twins

    async def _remove(
        self, route: Route, receipt: Receipt, batch: Batch, places: Sequence[int]
    ) -> tuple[list[int], list[int], float]:
        """Returns the places of the copies that had changed and of those that were gone, and the master's seconds."""
        if not places:
            return [], [], 0.0
        removal = await self._mover.remove(route.holder.master, route.table, batch.only(places))
        changed, gone = ([places[number - 1] for number in numbers] for numbers in (removal.changed, removal.gone))
        kept = {*changed, *gone}
        self._ledger.settle(route, Counter(receipt.outcomes[place] for place in places if place not in kept))
        self._ledger.changed_meanwhile += len(changed)
        return changed, gone, removal.seconds


def _delivered(receipt: Receipt) -> list[int]:
    """The places of the rows whose misplaced copy is no longer needed."""
    return [place for place, outcome in enumerate(receipt.outcomes) if outcome not in _LEFT_ALONE]


def _show_conflicts(ledger: Ledger, route: Route, verdicts: Verdicts) -> None:
    for conflict in verdicts.conflicts:
        ledger.show(route, Outcome(verdicts.outcomes[conflict.place - 1]), conflict)
