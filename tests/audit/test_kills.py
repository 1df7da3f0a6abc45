"""A repair is stopped at every kind of step while an application writes, on real servers."""

import asyncio
import itertools
import random

import msgpack
import pytest

from audit.storages import BUCKETS, journaled
from shardwatch.systems.tarantool.moving_rows import OutcomeUnknown, StepFailed
from shardwatch.transports import NoAnswer, RequestError

STEPS = ["hold", "receipts", "fetch_misplaced", "foreign_buckets", "read", "deliver", "remove", "close"]
STEPS += ["forget_deliveries"]
ROWS_A_ROUND = 80
UPDATE = (
    "local name, id, note = ... local t = box.space[name] return t:get(id) and t:update(id, {{'=', 3, note}}) and true"
)
DELETE = "local name, id = ... local t = box.space[name] return t:get(id) and (t:delete(id) or true) and true"
INSERT = "local name, row = ... box.space[name]:insert(row)"


class Application:
    """It knows what each row should hold, from the writes that were acknowledged."""

    def __init__(self, storages, table, seed):
        self.storages, self.table, self.chance = storages, table, random.Random(seed)
        self.notes, self._ids, self._recent = {}, itertools.count(1), []
        self.must_be_journaled = set()
        # Rows whose misplaced copy a scan deleted during the current run, and those of runs that were then stopped.
        self.scanned_away, self.may_come_back = set(), set()
        self.turn = asyncio.Lock()

    def row(self, id):
        return [id, id % BUCKETS + 1, self.notes[id]]

    def owner(self, id):
        return self.storages.owners[id % BUCKETS + 1]

    def misplace(self):
        """Every tenth row has a twin."""
        self._recent = list(itertools.islice(self._ids, ROWS_A_ROUND))
        self.notes |= dict.fromkeys(self._recent, "first")
        self.must_be_journaled.update(self._recent)
        for name in self.storages.members:
            here = [id for id in self._recent if self.owner(id) != name or id % 10 == 0]
            self.storages.insert(name, self.table, [self.row(id) for id in here])

    async def write(self):
        """A write by key reaches the owner alone, and a scan reaches every copy."""
        async with self.turn:
            id, note = self.chance.choice(self._recent), f"note {self.chance.getrandbits(64)}"
            writes = [self._insert, self._update, self._delete, self._update_by_scan, self._delete_by_scan]
            await self.chance.choice(writes)(id, note)

    async def _insert(self, _, note):
        self.notes[id := next(self._ids)] = note
        await self.storages.lua(self.owner(id), INSERT, self.table, self.row(id))

    async def _update(self, id, note):
        if await self.storages.lua(self.owner(id), UPDATE, self.table, id, note):
            self.notes[id] = note

    async def _delete(self, id, _):
        # Nobody can know of a twin that was deleted before a repair met it.
        if id % 10 and await self.storages.lua(self.owner(id), DELETE, self.table, id):
            self.notes.pop(id, None)

    async def _update_by_scan(self, id, note):
        holder = self.storages.other(self.owner(id))
        if await self.storages.lua(holder, UPDATE, self.table, id, note) and id in self.notes:
            self.notes[id] = note
        await self._update(id, note)

    async def _delete_by_scan(self, id, _):
        self.must_be_journaled.discard(id)
        self.notes.pop(id, None)
        if await self.storages.lua(self.storages.other(self.owner(id)), DELETE, self.table, id):
            self.scanned_away.add(id)
        await self.storages.lua(self.owner(id), DELETE, self.table, id)

    def check(self):
        self.storages.wait_for_replicas()
        for replicaset, members in self.storages.members.items():
            expected = {id: note for id, note in self.notes.items() if self.owner(id) == replicaset}
            for member in members:
                stored = self.storages.stored(member, self.table)
                # The one doubt that is settled for the data: see "If it is stopped" in docs/audit.md.
                stored = {id: note for id, note in stored.items() if id in expected or id not in self.may_come_back}
                assert stored == expected, member


class Killed(Exception):
    pass


class Run:
    """One repair, with writes around each of its requests, and a mishap at the first step of one kind."""

    def __init__(self, application, step=None, mishap=None):
        self._application, self._step, self._mishap = application, step, mishap
        self.struck = self._is_dead = False
        self._writes = []

    def through(self, network):
        run = self

        class Watched:
            async def ask(self, at, request):
                return await run.ask(network, at, request)

        return Watched()

    async def ask(self, network, at, request):
        await self._write()
        mishap = self._mishap if request.name == self._step and not self.struck else None
        self.struck |= bool(mishap)
        self._is_dead |= mishap == "killed before it"
        if self._is_dead:
            raise Killed
        reply = await network.ask(at, request)
        await self._write()
        self._is_dead |= mishap == "killed after it"
        if self._is_dead:
            raise Killed
        if mishap == "its answer is lost":
            raise NoAnswer("the connection was lost")
        if mishap == "a master fails over":
            storages = self._application.storages
            async with self._application.turn:
                await storages.fail_over(self._application.chance.choice(list(storages.members)))
        return reply

    async def _write(self):
        # The application's write ends even if the repair is stopped meanwhile.
        self._writes.append(asyncio.ensure_future(self._application.write()))
        await asyncio.shield(self._writes[-1])

    async def go(self, journal, keep=""):
        application = self._application
        application.scanned_away = set()
        try:
            await application.storages.repair(application.table, journal, keep, self.through)
        except (Killed, OutcomeUnknown, StepFailed, RequestError):
            await asyncio.gather(*self._writes)
            application.may_come_back |= application.scanned_away
            assert self.struck, "it failed with no mishap"


def survives(storages, table, journal, mishaps):
    application = Application(storages, table, seed=table)
    for step, mishap in mishaps:
        application.misplace()
        # The first run leaves a batch half done, so that the second has every kind of step to take.
        storages.run(Run(application, "deliver", "killed after it").go(journal))
        storages.run((struck := Run(application, step, mishap)).go(journal, "owner"))
        assert struck.struck, step
        # A twin can only have come of a newer write to the owner's copy.
        storages.run(storages.repair(table, journal, "owner"))
        application.check()
        assert storages.receipts() == []
    assert {msgpack.unpackb(row)[0] for *_, row in journaled(journal)} >= application.must_be_journaled


@pytest.mark.parametrize("engine", ["memtx", "vinyl"])
def test_no_row_is_lost_doubled_or_changed_by_a_kill_or_a_lost_answer(storages, engine, tmp_path):
    storages.create(table := f"killed_{engine}", engine)
    kills = itertools.product(STEPS, ["killed before it", "killed after it"])
    lost_answers = itertools.product(["deliver", "remove", "close"], ["its answer is lost"])
    survives(storages, table, tmp_path / "journal", [*kills, *lost_answers])


def test_nor_by_a_failover(storages, tmp_path):
    storages.create("failed_over")
    failovers = itertools.product(["read", "deliver", "remove", "close"], ["a master fails over"])
    survives(storages, "failed_over", tmp_path / "journal", failovers)


def test_a_run_that_is_not_stopped_brings_back_no_row_that_a_scan_deleted(storages, tmp_path):
    storages.create("unharmed")
    application = Application(storages, "unharmed", seed=1)
    for _ in range(5):
        application.misplace()
        storages.run(Run(application).go(tmp_path / "journal", "owner"))
        storages.run(storages.repair("unharmed", tmp_path / "journal", "owner"))
        application.check()
    assert not application.may_come_back
