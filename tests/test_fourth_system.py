"""A system that shardwatch has never heard of, with a protocol of its own, needs one registration and no other edit."""

import asyncio
import json
import socketserver
import sys
import threading
import types
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from product import page_of, values
from shardwatch.cli import shardwatch
from shardwatch.model import Buckets, Cluster, Instance, Replicaset, Subject, Tier
from shardwatch.polling.observer import play
from shardwatch.systems import attempt, registry
from shardwatch.transports import PortClosed, Request, RequestError
from shardwatch.transports.allow_list import only
from shardwatch.transports.recording_file import load
from shardwatch.transports.sockets import Transport

PRIVATE = "customer@example.com"


@dataclass(frozen=True)
class Word(Request):
    """The protocol: a word goes out, and a line of JSON comes back."""

    protocol = "words"
    transport = "abacus:Words"


class Words(Transport):
    async def send(self, at, request, timeout):
        try:
            reader, writer = await asyncio.open_connection(at.host, at.port)
        except ConnectionRefusedError:
            raise PortClosed("connection refused") from None
        writer.write(request.name.encode() + b"\n")
        reply = json.loads(await asyncio.wait_for(reader.readline(), timeout))
        writer.close()
        return reply


STATUS = Word("status", keep=only("version buckets"))


class Abacus:
    """The system: each address is a replicaset of one instance, and they share 100 buckets."""

    def __init__(self, settings, network, notes):
        self.seeds, self.network = settings.seeds, network

    async def poll(self, *, everything):
        replicasets = [await self.replicaset(f"rod{place}", at) for place, at in enumerate(self.seeds, 1)]
        tier = Tier("beads", tuple(replicasets), bucket_count=100, tables=())
        return Cluster(self.network.now(), "abacus", tiers=(tier,), sole_witness=True)

    async def replicaset(self, name, at):
        status = await attempt(self.network.ask(at, STATUS))
        subject = Subject("beads", name, name)
        if isinstance(status, RequestError):
            member = Instance(subject, False, str(at), confirmed_down=isinstance(status, PortClosed))
            return Replicaset(Subject("beads", name), (member,), master=name, weight=1)
        member = Instance(subject, True, str(at), version=status["version"], read_only=False)
        return Replicaset(Subject("beads", name), (member,), master=name, weight=1, buckets=Buckets(status["buckets"]))


class Rod(socketserver.StreamRequestHandler):
    def handle(self):
        assert self.rfile.readline() == b"status\n"
        self.wfile.write(json.dumps({"version": "4.0", "buckets": 50, "last_key": PRIVATE}).encode() + b"\n")


@pytest.fixture
def address(monkeypatch):
    """Of a cluster whose second replicaset is down."""
    monkeypatch.setitem(sys.modules, "abacus", types.SimpleNamespace(Abacus=Abacus, Words=Words))
    monkeypatch.setitem(registry.SYSTEMS, "abacus", registry.System("abacus", "abacus", "abacus:Abacus"))
    with socketserver.TCPServer(("127.0.0.1", 0), Rod) as stopped:
        closed_port = stopped.server_address[1]
    with socketserver.TCPServer(("127.0.0.1", 0), Rod) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"abacus://monitor@127.0.0.1:{server.server_address[1]},127.0.0.1:{closed_port}"
        server.shutdown()


def run(*arguments):
    return CliRunner().invoke(shardwatch, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False)


def findings(*target):
    [cluster] = json.loads(run("check", *target, "--format", "json").stdout)["clusters"]
    assert cluster["system"] == "abacus"
    return [(each["check"], each["labels"].get("replicaset")) for each in cluster["findings"]]


def test_it_gets_findings_metrics_record_and_replay(address, tmp_path):
    live = findings(address)
    assert ("ReplicasetOffline", "rod2") in live

    run("record", address, "-o", file := tmp_path / "abacus.json.gz")
    assert findings("--recording", file) == live
    recording = load(file)
    assert recording.frames[0].servers[0].replies == {"status": {"version": "4.0", "buckets": 50}}

    snapshot = asyncio.run(play(recording, recording.viewpoint.settings(), len(recording.frames) - 1))
    assert values(page_of(snapshot), "replicaset_offline", by="replicaset") == {"rod1": 0, "rod2": 1}
