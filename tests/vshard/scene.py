"""A recorded or made-up cluster that a test can edit."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec

from shardwatch.addresses import parse_endpoint
from shardwatch.memory import Notes
from shardwatch.polling.observer import Observer
from shardwatch.transports import Network, recording_file
from shardwatch.transports.recording import Error, Recording
from shardwatch.transports.replay import Replay

RECORDINGS = Path(__file__).parents[1] / "recordings/vshard"


def _own_copy(recording):
    if isinstance(recording, str):
        recording = recording_file.load(RECORDINGS / f"{recording}.json.gz")
    return msgspec.json.decode(msgspec.json.encode(recording), type=Recording)


class Scene(Network):
    """It answers from one frame. A test may edit that between polls, which come 5 s apart as in `serve`."""

    def __init__(self, recording, seeds=(), **changes):
        self.replay = Replay(_own_copy(recording))
        self.frame = self.replay.frame
        self.settings = replace(self.replay.recording.viewpoint.settings(), routers_are_warm=False, **changes)
        self.notes = Notes()
        self.asked = Counter()
        self.after_request = lambda: None
        self.restart(seeds)

    @property
    def servers(self):
        return {server.name: server for server in reversed(self.frame.servers)}

    def restart(self, seeds=()):
        """A new process, with the notes of the last."""
        if seeds:
            addresses = (self.servers[seed].address if seed in self.servers else seed for seed in seeds)
            self.settings = replace(self.settings, seeds=tuple(map(parse_endpoint, addresses)))
        self.observer = Observer(self.settings, self, self.notes)

    async def look(self, polls=1):
        for _ in range(polls):
            self.frame.at += 5
            self.replay.show(0)
            self.asked.clear()
            snapshot = await self.observer.look()
        return snapshot

    def now(self):
        return self.replay.now()

    async def ask(self, at, request):
        self.asked[request.name] += 1
        reply = await self.replay.ask(at, request)
        self.after_request()
        return reply

    async def retain(self, endpoints):
        pass

    async def close(self):
        pass

    def on(self, prefix=""):
        return [server for server in self.frame.servers if server.name.startswith(prefix)]

    def rows(self, name, on=""):
        """The whole reply to a request, from each instance whose name starts with `on`."""
        return [server.replies[name] for server in self.on(on) if name in server.replies]

    def replies(self, name, on=""):
        """The value that a function returns on each of them."""
        return [values[0] for values in self.rows(name, on)]

    def fail(self, name, on, code, message="it failed"):
        for server in self.on(on):
            server.errors[name] = Error("server_error", message, str(code))

    def deny(self, name, on=""):
        self.fail(name, on, 42, "Execute access is denied")

    def stop(self, *names, how="port_closed"):
        for name in names:
            self.servers[name].error = Error(how, "no answer")

    def start(self, *names):
        for name in names:
            self.servers[name].error = None

    def hold(self, replicaset, *runs):
        """Gives a replicaset these (first id, last id, status)."""
        for server in self.on(replicaset):
            server.replies["_bucket"] = {"runs": [[first, last, [status]] for first, last, status in runs]}
        for info in self.replies("vshard.storage.info", replicaset):
            info["bucket"]["total"] = sum(last - first + 1 for first, last, _ in runs)
        for state in self.replies("state", replicaset):
            state["storage"]["bucket_generation"] += 1

    def configure(self, replicaset, **values):
        for facts in self.replies("exporter_facts"):
            facts["replicasets"][replicaset].update(values)

    def become(self, recording):
        self.frame.servers = _own_copy(recording).frames[0].servers
