"""What a repair does with each kind of row, on real Tarantool."""

import stat

import msgpack
import pytest

from audit.storages import journaled, started
from shardwatch.errors import UsageError
from shardwatch.jobs.repair.journal import JournalFailed, journal_at
from shardwatch.systems.tarantool.finding_rows import Outcome
from shardwatch.systems.tarantool.moving_rows import Mover, OutcomeUnknown, StepFailed
from shardwatch.transports import NoAnswer

HOME = 1  # a bucket of s1. Rows are misplaced on s2.
ENGINES = pytest.mark.parametrize("engine", ["memtx", "vinyl"])


@pytest.fixture(scope="module")
def storages(tmp_path_factory):
    with started("plain", tmp_path_factory.mktemp("plain")) as storages:
        yield storages


@pytest.fixture
def engine():
    return "memtx"


@pytest.fixture
def table(storages, engine):
    storages.create("t", engine)
    yield "t"
    for replicaset in storages.members:
        storages.on(replicaset, "box.space.t:drop()")
    for key in storages.receipts():
        storages.on("s1", "box.space._schema:delete(...)", key)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


def put(storages, replicaset, **notes):
    storages.insert(replicaset, "t", [[ord(name), HOME, note] for name, note in notes.items()])


def held(storages):
    return tuple({chr(id): note for id, note in storages.stored(name, "t").items()} for name in ("s1", "s2"))


def after(step, action):
    """A network on which something happens once the server has answered that step."""

    def through(network):
        class Watched:
            async def ask(self, at, request):
                reply = await network.ask(at, request)
                if request.name == step:
                    await action()
                return reply

        return Watched()

    return through


def stop_after_delivery(storages, journal, keep=""):
    async def lose_the_answer():
        raise NoAnswer("the connection was lost")

    with pytest.raises(OutcomeUnknown, match="outcome unknown: s1a did not answer the step 'deliver'"):
        storages.run(storages.repair("t", journal, keep, after("deliver", lose_the_answer)))


@ENGINES
def test_rows_arrive_byte_for_byte_and_the_journal_has_them(storages, table, journal):
    awkward = """
        local double, decimal = require('ffi').cast('double', 2), require('decimal').new('1.10')
        for id = 1, 700 do
            box.space.t:insert({id, 1 + id % 3, 'caf\\233\\0', double, -1ULL, decimal, box.NULL, {[7] = {}}})
        end
        box.space.t:insert({701, 1, string.rep('x', 900000)})"""
    storages.on("s2", awkward)
    rows = sorted(storages.stored_bytes("s2", table))
    ledger, listed = storages.run(storages.repair(table, journal))
    assert (ledger.moved, listed) == ({("t", "s2", "s1"): 701}, [])
    assert [sorted(storages.stored_bytes(name, table)) for name in ("s1a", "s1b", "s2a", "s2b")] == [rows, rows, [], []]
    assert sorted(journaled(journal)) == [("t", "s2", "misplaced", row) for row in rows]
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("integer", "0, -1, 99999999999999, 9007199254740993ULL, -9007199254740993LL, -1ULL"),
        ("string", r"'', '1', 'caf\233\0', string.rep('x', 300)"),
        ("double", "require('ffi').cast('double', 2), 2.5"),
    ],
)
def test_each_kind_of_key_finds_its_own_row(storages, journal, kind, keys):
    create = """
        local space = box.schema.space.create('keyed')
        space:create_index('pk', {parts = {{3, 'string'}, {1, (...)}}})
        space:create_index('bucket_id', {parts = {{2, 'unsigned'}}, unique = false})"""
    for replicaset in storages.members:
        storages.on(replicaset, create, kind)
    storages.on("s2", f"for _, key in ipairs({{{keys}}}) do box.space.keyed:insert({{key, 1, 'note'}}) end")
    rows = storages.stored_bytes("s2", "keyed")
    storages.run(storages.repair("keyed", journal))
    stored = [storages.stored_bytes(replicaset, "keyed") for replicaset in storages.members]
    for replicaset in storages.members:
        storages.on(replicaset, "box.space.keyed:drop()")
    assert stored == [rows, []]


@pytest.mark.parametrize("has_trigger", [False, True])
def test_a_copy_that_changes_during_its_batch_is_not_deleted(storages, table, journal, has_trigger):
    put(storages, "s2", a="same", b="old", c="same")
    note_deletes = "box.space.t:on_replace(function(old, new) if not new then table.insert(deleted, old[3]) end end)"
    storages.on("s2", f"deleted = {{}} {note_deletes if has_trigger else ''}")

    async def update():
        await storages.lua("s2", "box.space.t:update(98, {{'=', 3, 'new'}})")

    storages.run(storages.repair(table, journal, through=after("deliver", update)))
    assert held(storages) == ({"a": "same", "b": "new", "c": "same"}, {})
    assert storages.on("s2", "return deleted") == (["same", "same", "new"] if has_trigger else [])


@ENGINES
@pytest.mark.parametrize(("keep", "kept"), [("owner", "old"), ("misplaced", "new")])
def test_twins_that_differ_wait_for_the_user_s_choice(storages, table, journal, keep, kept):
    put(storages, "s1", a="same", b="old")
    put(storages, "s2", a="same", b="new", c="alone")
    before = held(storages)
    ledger, listed = storages.run(storages.repair(table))
    assert [(row.key, row.kind) for row in listed] == [("[97]", "identical_twin"), ("[98]", "twin")]
    assert (ledger.moved.total(), held(storages)) == (1, before)

    _, [twin] = storages.run(storages.repair(table, journal))
    assert (twin.misplaced_copy, twin.owners_copy) == ("[98, 1, 'new']", "[98, 1, 'old']")
    assert held(storages) == ({"a": "same", "b": "old", "c": "alone"}, {"b": "new"})

    storages.run(storages.repair(table, journal, keep))
    assert held(storages) == ({"a": "same", "b": kept, "c": "alone"}, {})
    assert {"old", "new"} - {kept} <= {msgpack.unpackb(row)[2] for *_, row in journaled(journal)}


@ENGINES
@pytest.mark.parametrize("keep", ["", "owner", "misplaced"])
def test_no_choice_sacrifices_a_row_that_is_no_twin(storages, table, journal, keep):
    for replicaset in storages.members:
        storages.on(replicaset, "box.space.t:create_index('note', {parts = {'note'}})")
    put(storages, "s1", a="taken")
    storages.insert("s1", table, [[ord("c"), HOME + 1, "of another bucket"]])
    put(storages, "s2", b="taken", c="mine", d="free")
    for file in (None, journal):
        _, listed = storages.run(storages.repair(table, file, keep))
        assert [row.why for row in listed] == [
            "it would break the unique index note",
            "a row of another bucket has its primary key",
        ]
    assert held(storages)[1] == {"b": "taken", "c": "mine"}


@ENGINES
def test_a_row_that_a_trigger_would_change_or_refuse_stays(storages, table, journal):
    put(storages, "s2", a="changed", b="refused", c="taken")
    trigger = """box.space.t:before_replace(function(_, new)
        if new[3] == 'refused' then error('no', 0) end
        if new[3] == 'changed' then return new:update({{'=', 3, 'stamped'}}) end
    end)"""
    storages.on("s1", trigger)
    _, listed = storages.run(storages.repair(table, journal))
    assert [row.why for row in listed] == ["a trigger on the owner would change it", "the owner refuses it: no"]
    assert held(storages) == ({"c": "taken"}, {"a": "changed", "b": "refused"})


@ENGINES
def test_a_rerun_undoes_nothing_that_was_written_after_the_move(storages, table, tmp_path):
    put(storages, "s1", c="same", d="old")
    put(storages, "s2", a="moved", b="moved", c="same", d="new", e="moved")
    stop_after_delivery(storages, tmp_path / "first", keep="misplaced")
    storages.on(
        "s1", "local t = box.space.t t:delete(97) t:delete(99) t:put({98, 1, 'later'}) t:put({100, 1, 'later'})"
    )
    storages.on("s2", "box.space.t:put({101, 1, 'later'})")
    storages.run(storages.repair(table, tmp_path / "another", "misplaced"))
    assert (held(storages), storages.receipts()) == (({"b": "later", "d": "later", "e": "later"}, {}), [])


@ENGINES
def test_a_deleted_row_whose_old_copy_was_then_updated_waits_for_a_choice(storages, table, journal):
    put(storages, "s2", a="moved")
    stop_after_delivery(storages, journal)
    storages.on("s1", "box.space.t:delete(97)")
    storages.on("s2", "box.space.t:put({97, 1, 'scanned'})")
    for _ in range(2):
        _, [row] = storages.run(storages.repair(table, journal))
        assert (row.kind, held(storages)) == ("deleted_twin", ({}, {"a": "scanned"}))
    storages.run(storages.repair(table, journal, "misplaced"))
    assert (held(storages), storages.receipts()) == (({"a": "scanned"}, {}), [])


@pytest.mark.parametrize("engine", ["vinyl"])
def test_a_commit_that_vinyl_never_confirmed_brings_nothing_back(storages, table, journal):
    put(storages, "s2", a="moved", b="moved")
    crash = """
        crash = function(_, new) if new and new[8] == true then error('crashed', 0) end end
        box.space._schema:before_replace(crash)"""
    storages.on("s1", crash)
    with pytest.raises(StepFailed, match="crashed"):
        storages.run(storages.repair(table, journal))
    storages.on("s1", "box.space._schema:before_replace(nil, crash) box.space.t:delete(97)")
    ledger, _ = storages.run(storages.repair(table, journal))
    assert (ledger.left, held(storages)) == ({Outcome.DELETED: 1}, ({"b": "moved"}, {"a": "moved"}))


def test_no_copy_is_deleted_until_the_owner_s_replica_has_the_row(storages, table, journal):
    put(storages, "s2", a="moved")
    resume_later = """
        local peers = box.cfg.replication
        box.cfg({replication = {}})
        require('fiber').create(function() require('fiber').sleep(0.5) box.cfg({replication = peers}) end)"""
    on_the_replica = []

    def through(network):
        async def look():
            on_the_replica.append(await storages.lua("s1b", "return box.space.t:len()"))

        return after("deliver", look)(after("read", cut_off)(network))

    async def cut_off():
        await storages.lua("s1b", resume_later)

    storages.run(storages.repair(table, journal, through=through))
    assert (on_the_replica, held(storages)) == ([1], ({"a": "moved"}, {}))


def test_one_repair_works_at_a_time_and_a_dead_one_can_write_nothing(storages, table, journal):
    master = storages.run(storages.describe(table)).storages["s1"].master
    holding, late = storages.connect(), storages.connect()
    storages.run(Mover(holding, "first").hold(master, []))
    with pytest.raises(StepFailed, match="another repair"):
        storages.run(storages.repair(table, journal))
    storages.run(holding.close())
    storages.run(storages.repair(table, journal))
    with pytest.raises(StepFailed, match="hold on its buckets was lost"):
        storages.run(Mover(late, "first").forget_deliveries(master, table))
    storages.run(late.close())


def test_nothing_moves_if_the_journal_cannot_be_written(storages, table, journal, monkeypatch):
    storages.run(storages.repair(table, journal))
    put(storages, "s2", a="stays")

    def full(_):
        raise OSError(28, "No space left on device")

    with journal.open("ab") as file:
        file.write(b'{"time":"cut short')
    with monkeypatch.context() as patch:

        async def fill_the_disk():
            patch.setattr("os.fsync", full)

        with pytest.raises(JournalFailed, match="No space left"):
            storages.run(storages.repair(table, journal, through=after("read", fill_the_disk)))
    assert held(storages) == ({}, {"a": "stays"})
    assert len(journaled(journal)) == 1


def test_other_files_are_not_taken_for_the_journal(storages, table, tmp_path):
    (notes := tmp_path / "notes").write_text("mine\n")
    (link := tmp_path / "link").symlink_to(notes)
    (foreign := tmp_path / "foreign").write_text('{"shardwatch_journal":1,"cluster":"x","replicasets":["y"]}\n')
    (newer := tmp_path / "newer").write_text(foreign.read_text().replace("1", "2"))
    refusals = {notes: "not the journal", link: "not a regular", foreign: "another cluster", newer: "another release"}
    for path, why in {**refusals, tmp_path / "missing/journal": "No such file"}.items():
        with pytest.raises(UsageError, match=why):
            storages.run(storages.repair(table, path))
    with journal_at(tmp_path / "busy"), pytest.raises(UsageError, match="another repair"):
        storages.run(storages.repair(table, tmp_path / "busy"))
    assert notes.read_text() == "mine\n"
