"""Finding Patroni's API, on a recording of a real shard to which Patroni's answers are added."""

import json
import re
from pathlib import Path

import pytest

from postgres.replays import change, finding, found, last_look, recorded, reply, server
from shardwatch.addresses import Endpoint
from shardwatch.advice import Command
from shardwatch.systems.postgres import commands, queries
from shardwatch.transports.recording import Server


def shard(port=5432, **status):
    """A leader at db:port, and an API at db:8008 that says that it is paused."""
    recording = recorded("postgres/fdw", 0)
    leader = server(recording, 0, "shard1-a")
    leader.address = f"db:{port}"
    change(leader, queries.INSTANCE, name="east", patroni="t", port=str(port), system_id="42")
    page = {"patroni": {"scope": "east"}, "database_system_identifier": "42", "pause": True, **status}
    recording.frames[0].servers.append(
        Server("http", "db:8008", replies={"patroni_status": {"body": json.dumps(page)}})
    )
    return recording, (Endpoint("db", port),)


@pytest.mark.parametrize(
    ("port", "status", "is_used"),
    [
        pytest.param(5432, {}, True, id="the usual ports"),
        pytest.param(6000, {}, False, id="another port"),
        pytest.param(5432, {"patroni": {"scope": "west"}}, False, id="another scope"),
        pytest.param(5432, {"database_system_identifier": "7"}, False, id="another server"),
        pytest.param(5432, {"patroni": "no"}, False, id="another program"),
    ],
)
async def test_the_api_is_found_only_where_it_is_certain_to_be_this_shard_s(port, status, is_used):
    recording, seeds = shard(port, **status)
    assert found(await last_look(recording, seeds=seeds)) == ({("PatroniPaused", f"db:{port}")} if is_used else set())


async def test_an_api_that_the_config_gives_and_that_does_not_answer_is_a_gap():
    recording, seeds = shard(6000)
    snapshot = await last_look(recording, seeds=seeds, patroni=(Endpoint("db", 8009),))
    assert "leads to the API of db:6000" in finding(snapshot, "MonitoringIncomplete").message


async def test_shards_that_are_all_demoted_are_one_finding():
    recording = recorded("postgres/fdw", 0)
    for name in ("shard1-a", "shard1-b", "shard2-a", "shard2-b"):
        change(server(recording, 0, name), queries.INSTANCE, name=name[:6], patroni="t", standby="t")
        reply(server(recording, 0, name), queries.RECEIVER)
        reply(server(recording, 0, name), queries.SENDERS)
    snapshot = await last_look(recording, 26110, 26111, 26120, 26121)
    assert found(snapshot) == {("PatroniNoLeader", "")}
    assert "`patronictl list shard1`" in finding(snapshot, "PatroniNoLeader").fix


def test_every_command_is_run_by_a_live_test():
    live_tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_live_*.py"))
    declared = {name for name, value in vars(commands).items() if isinstance(value, Command)}
    assert declared - set(re.findall(r"commands\.(\w+)", live_tests)) == set()
