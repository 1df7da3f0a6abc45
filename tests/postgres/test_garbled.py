"""Whatever a server sends, a poll ends in a picture of the cluster."""

import random

import pytest

from postgres.replays import last_look, recorded
from product import page_of, samples

NONSENSE = [None, "", "NaN", "Infinity", "-1", "0", "1e400", "9" * 5000, "t", "f", "²", "{", '"', "[]", "\\xff\n'{0}"]
FAILURES = [{"no_answer": "timeout"}, {"bad_reply": "too large"}, {"error": {"sqlstate": "42501", "message": "no"}}]
STORIES = {
    "citus/in-doubt-transaction": (),
    "citus/rebalance-stuck": (),
    "citus/two-primaries": (),
    "postgres/fdw": (),
    "postgres/opentenbase": (),
    "postgres/fdw as a list": (26110, 26111, 26121),
}


def garble(recording, chance):
    dice = random.Random(chance)
    for instance in (i for frame in recording.frames for i in frame.instances if "no_answer" not in i.sql):
        for query, answer in instance.sql.items():
            if dice.random() < chance / 4:
                instance.sql[query] = dice.choice([*FAILURES, {**answer, "rows": []}])
                continue
            for row in answer.get("rows", ()):
                row[:] = [dice.choice(NONSENSE) if dice.random() < chance else cell for cell in row]


@pytest.mark.parametrize("story", STORIES)
async def test_garbled_replies_cost_only_their_own_data(story):
    for step in range(25):
        recording = recorded(story.split()[0])
        garble(recording, 0.75**step)
        snapshot = await last_look(recording, *STORIES[story])
        assert snapshot.cluster.failure or snapshot.cluster.instances
        assert all(finding.message for finding in snapshot.diagnosis.findings)
        names = [instance.name for instance in snapshot.cluster.instances]
        assert len(names) == len(set(names))
        assert all(abs(sample.value) < float("inf") for sample in samples(page_of(snapshot)))
