"""Reloads against real PostgreSQL, which close connections in the middle of logins and queries."""

import os
import random
import signal
import time

import pytest
import yaml

from postgres.servers import PASSWORD, USER, servers
from product import serving
from programs import eventually

RELOADS = int(os.environ.get("RELOADS", "40"))


@pytest.fixture(scope="module")
def shards():
    with servers("first", "second") as shards:
        for shard in shards:
            shard.create().grant()
        yield shards


def write(path, shards, **more):
    addresses = f"postgres://{USER}@{','.join(shard.address for shard in shards)}/postgres"
    cluster = {"name": "bank", "addresses": addresses, "interval": "5ms", "timeout": "30s", **more}
    (draft := path.with_suffix(".new")).write_text(yaml.safe_dump({"clusters": [cluster]}))
    return draft.replace(path)


def test_reloads_at_random_moments_give_no_crash_and_no_finding(shards, tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")  # glibc spoils freed memory, so that any later use of it crashes
    moments, config = random.Random(1), write(tmp_path / "config.yml", shards)
    with serving(tmp_path, "--config.file", config, "--web.enable-lifecycle", password=PASSWORD) as exporter:
        eventually(lambda: exporter.values("ready") == {"bank": 1})
        for number in range(RELOADS):
            write(config, shards, max_series=1000 + number)
            if number % 3 == 0:
                exporter.process.send_signal(signal.SIGHUP)
            exporter.get("/-/reload", method="POST")
            time.sleep(moments.uniform(0, 0.1))
            assert exporter.values("up") == {"bank": 1}
        eventually(lambda: exporter.values("ready") == {"bank": 1})
        assert exporter.values("poller_restarts_total") == {"bank": 0}
        sessions = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{USER}'"

        def no_session_is_left_behind():
            assert [shard.sql(sessions) for shard in shards] == [[(1,)]] * 2
            return True

        eventually(no_session_is_left_behind)
    assert exporter.process.returncode == 0
    assert [line for line in exporter.log.read_text().splitlines() if "level=info" not in line] == []


def test_a_server_that_dies_is_noticed_before_the_next_poll(shards, tmp_path):
    config = write(tmp_path / "config.yml", shards, interval="1h", sizes_interval="1h")
    with serving(tmp_path, "--config.file", config, password=PASSWORD) as exporter:
        eventually(lambda: list(exporter.values("instance_reachable", "instance_name").values()) == [1, 1])
        shards[1].crash()
        try:
            eventually(lambda: sorted(exporter.values("instance_reachable", "instance_name").values()) == [0, 1])
        finally:
            shards[1].start()
