"""Whatever a server sends, a poll ends in a picture of the cluster."""

import random

import pytest

from postgres.replays import last_look, recorded
from product import page_of, samples
from shardwatch.transports.recording import Error

NONSENSE = [None, "", "NaN", "Infinity", "-1", "0", "1e400", "9" * 5000, "t", "f", "²", "{", '"', "[]", "\\xff\n'{0}"]
FAILURES = [Error("silence", "timeout"), Error("bad_reply", "too large"), Error("server_error", "no", "42501")]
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
    for server in (each for frame in recording.frames for each in frame.servers):
        for name, rows in server.replies.items():
            if dice.random() < chance / 4:
                if failure := dice.choice([*FAILURES, None]):
                    server.errors[name] = failure
                rows.clear()
            for row in rows:
                row.update({column: dice.choice(NONSENSE) for column in row if dice.random() < chance})


@pytest.mark.parametrize("story", STORIES)
async def test_garbled_replies_cost_only_their_own_data(story):
    for step in range(25):
        recording = recorded(story.split()[0])
        garble(recording, 0.75**step)
        snapshot = await last_look(recording, *STORIES[story])
        assert snapshot.cluster.failure or snapshot.cluster.instances
        assert all(finding.message for finding in snapshot.findings)
        names = [instance.name for instance in snapshot.cluster.instances]
        assert len(names) == len(set(names))
        assert all(abs(sample.value) < float("inf") for sample in samples(page_of(snapshot)))
