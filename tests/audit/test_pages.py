"""However a table is cut into pages, and in whatever order they land, the tally is the same."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwatch.jobs.audit.pages import Pager, parts
from shardwatch.jobs.audit.tally import Tally
from shardwatch.systems.audits import AuditedTable, CannotJudge, differing_copies
from shardwatch.systems.tarantool.ownership import Ownership

BUCKETS = 200


@given(
    stored=st.dictionaries(st.tuples(st.sampled_from("abc"), st.integers(1, BUCKETS)), st.integers(1, 10**7)),
    page_rows=st.integers(1, 10**6),
    seed=st.integers(),
)
def test_every_row_is_counted_once(stored, page_rows, seed):
    chance = random.Random(seed)
    owners = {bucket: chance.choice("abc") for bucket in range(1, BUCKETS + 1)}
    ownership = Ownership("tier", BUCKETS, "abc", [(bucket, bucket, owner) for bucket, owner in owners.items()])
    table = AuditedTable("t", "tier", "memtx", "1", [(1, BUCKETS)], ownership.buckets, page_rows)
    tally, pager, flying = Tally(table), Pager(table, table.extents, None), []
    while flying := [*flying, *filter(None, (pager.take() for _ in range(4 - len(flying))))]:
        page = flying.pop(chance.randrange(len(flying)))
        if page.width > 1 and chance.random() < 0.2:
            flying += parts(page)
            continue
        reply = [(u, b, n) for (u, b), n in stored.items() if page.first <= b <= page.last]
        tally.add(count := ownership.judge(page, reply))
        pager.learn(page, sum(count.rows.values()))
    assert (tally.uncounted, tally.rows.total()) == ([], sum(stored.values()))
    assert tally.misplaced.total() == sum(n for (u, b), n in stored.items() if u != owners[b])
    weights = {bucket: sum(n for (_, b), n in stored.items() if b == bucket) for _, bucket in stored}
    assert tally.heaviest == sorted(weights.items(), key=lambda each: (-each[1], each[0]))[:10]
    with pytest.raises(ValueError, match="not left to count"):
        tally.add(count)


@pytest.mark.parametrize("spans", [[], [(2, 9, "a")], [(1, 4, "a"), (6, 9, "b")], [(1, 5, "a"), (5, 9, "b")]])
def test_a_map_with_a_hole_or_an_overlap_is_no_map(spans):
    with pytest.raises(CannotJudge, match="exactly one owner"):
        Ownership("tier", 9, "ab", spans)


@pytest.mark.parametrize(
    ("reads", "verdict"),
    [(["11"], []), (["12", "22"], []), (["12", "12", "12"], ["b"]), (["12", "23"], None), (["12", "12", "13"], None)],
)
async def test_copies_differ_only_if_they_stay_as_they_are(reads, verdict):
    first, *later = (dict(zip("ab", read, strict=True)) for read in reads)

    async def read_again():
        return later.pop(0)

    assert (await differing_copies(first, read_again), later) == (verdict, [])
