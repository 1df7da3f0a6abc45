"""However a table is cut into pages, and in whatever order they land, the tally is the same."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwatch.audit.ownership import Ownership, joined
from shardwatch.audit.pages import Pager
from shardwatch.audit.tally import Tally, count_page

BUCKETS = 200
HOMES = {"uuid-a": "a", "uuid-b": "b", "uuid-c": "c"}


@given(
    stored=st.dictionaries(st.tuples(st.sampled_from([*HOMES]), st.integers(1, BUCKETS)), st.integers(1, 10**7)),
    page_rows=st.integers(1, 10**6),
    seed=st.integers(),
)
def test_every_row_is_counted_once(stored, page_rows, seed):
    chance = random.Random(seed)
    owners = {bucket: chance.choice("abc") for bucket in range(1, BUCKETS + 1)}
    spans = joined([(bucket, bucket, owner) for bucket, owner in owners.items()])
    ownership = Ownership("tier", spans, HOMES, {}, {}, ())
    tally, pager, flying = Tally(ownership), Pager("t", "memtx", [(1, BUCKETS)], page_rows), []
    while flying := [*flying, *filter(None, (pager.take() for _ in range(4 - len(flying))))]:
        page = flying.pop(chance.randrange(len(flying)))
        if page.width > 1 and chance.random() < 0.2:
            flying += page.parts()
            continue
        reply = [{"u": u, "b": str(b), "n": str(n)} for (u, b), n in stored.items() if page.first <= b <= page.last]
        tally.add(count := count_page("t", page.first, page.last, reply, ownership))
        pager.learn(page, sum(count.rows.values()))
    assert (tally.uncounted, tally.rows.total()) == ([], sum(stored.values()))
    assert tally.misplaced.total() == sum(n for (u, b), n in stored.items() if HOMES[u] != owners[b])
    weights = {bucket: sum(n for (_, b), n in stored.items() if b == bucket) for _, bucket in stored}
    assert tally.heaviest == sorted(weights.items(), key=lambda each: (-each[1], each[0]))[:10]
    with pytest.raises(ValueError, match="not left to count"):
        tally.add(count)


@pytest.mark.parametrize("spans", [[], [(2, 9, "a")], [(1, 4, "a"), (6, 9, "b")], [(1, 5, "a"), (5, 9, "b")]])
def test_a_map_with_a_hole_or_an_overlap_is_no_map(spans):
    assert joined(spans) is None
