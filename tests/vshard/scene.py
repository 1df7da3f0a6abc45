"""A recorded cluster that a test can edit."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from shardwatch.addresses import parse_endpoint
from shardwatch.polling.observer import Observer
from shardwatch.recording import load
from shardwatch.transports.replay import Replay, replay_settings

RECORDINGS = Path(__file__).parents[1] / "recordings/vshard"
DENIED = {"code": 42, "message": "Execute access is denied"}


class Scene:
    """A network that answers from one frame. A test may edit it between polls, which come 5 s apart as in `serve`."""

    recorded = False

    def __init__(self, recording, seeds=(), **changes):
        self.replay = Replay(load(RECORDINGS / f"{recording}.json.gz") if isinstance(recording, str) else recording)
        self.frame, self.now, self.retain = self.replay.frame, self.replay.now, self.replay.retain
        self.servers = {server.name: server for server in self.frame.instances}
        if seeds:
            addresses = (self.servers[seed].addresses["iproto"] if seed in self.servers else seed for seed in seeds)
            changes["seeds"] = tuple(map(parse_endpoint, addresses))
        self.observer = Observer(replace(replay_settings(self.replay.recording), **changes), self)
        self.asked = Counter()
        self.after_select = lambda: None

    async def look(self, polls=1):
        for _ in range(polls):
            self.frame.at += 5
            self.replay.show(0)
            self.asked.clear()
            snapshot = await self.observer.look()
        return snapshot

    async def call(self, at, function, args=(), *, slow=False):
        self.asked[function.removeprefix("_G.")] += 1
        return await self.replay.call(at, function, args)

    async def select(self, at, select, *, slow=False):
        self.asked[select.space] += 1
        rows = await self.replay.select(at, select)
        self.after_select()
        return rows

    def requests(self, name, on=""):
        """Those for a function or a space, on the instances whose names start with `on`."""
        return [
            request
            for server in self.servers.values()
            for request in server.iproto.get("requests", ())
            if server.name.startswith(on) and request.get("call", request.get("select")).removeprefix("_G.") == name
        ]

    def replies(self, name, on=""):
        return [request["reply"][0] for request in self.requests(name, on)]

    def deny(self, name, on=""):
        for request in self.requests(name, on):
            request.pop("reply_runs", None)
            request["error"] = DENIED

    def stop(self, *names):
        for name in names:
            self.servers[name].iproto = {"no_answer": "refused"}

    def hold(self, replicaset, *runs):
        """Gives a replicaset these (first id, last id, status)."""
        for request in self.requests("_bucket", replicaset):
            request["reply_runs"] = [[first, last, [status]] for first, last, status in runs]
        for info in self.replies("vshard.storage.info", replicaset):
            info["bucket"]["total"] = sum(last - first + 1 for first, last, _ in runs)

    def configure(self, replicaset, **values):
        for facts in self.replies("exporter_facts"):
            facts["replicasets"][replicaset].update(values)

    def become(self, recording):
        self.frame.instances = load(RECORDINGS / f"{recording}.json.gz").frames[0].instances
        self.servers = {server.name: server for server in self.frame.instances}
