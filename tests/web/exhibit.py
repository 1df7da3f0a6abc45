"""The web server in a thread of its own, in front of snapshots that a test chooses."""

import asyncio
import gzip
import http.client
import json
import threading
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
from playwright.sync_api import expect

from shardwatch.addresses import Endpoint
from shardwatch.polling.observer import play
from shardwatch.transports import format_1, recording_file
from shardwatch.web.server import serving as serve

RECORDINGS = Path(__file__).parents[1] / "recordings" / "picodata"


def snapshot_of(source, frame=None, name="shop", live=False):
    """Plays a recording, given by name, or a Synthetic cluster. `live` drops the mark of a recording."""
    if isinstance(source, str):
        played = recording_file.load(RECORDINGS / f"{source}.json.gz")
    else:
        played = format_1.migrate(msgspec.convert(source.recording(), format_1.Recording))
    last = len(played.frames) - 1 if frame is None else frame
    with event_loop() as call:
        snapshot = call(play(played, replace(played.viewpoint.settings(), name=name), last))
    return replace(snapshot, recorded="") if live else snapshot


class Fleet:
    is_overloaded, problem, history = False, "", ()

    def __init__(self, *snapshots, missing=()):
        self.shown, self.missing, self.is_ready = list(snapshots), list(missing), True

    def snapshots(self):
        return self.shown

    def names(self):
        return [snapshot.name for snapshot in self.shown] + self.missing

    def metrics(self, name, packed):
        names = self.names() if name is None else [name]
        page = "".join(f'shardwatch_up{{cluster_name="{each}"}} 1\n' for each in names).encode()
        return gzip.compress(page) if packed else page

    def ready(self):
        return self.is_ready

    def overloaded(self):
        return self.is_overloaded

    def state_problem(self):
        return self.problem

    async def events(self, name, since, limit):
        return [event for event in self.history if name in (None, event.cluster) and event.time >= since][-limit:]

    def dead_pollers(self):
        return []


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Site(NamedTuple):
    places: list[Endpoint]

    @property
    def url(self):
        return f"http://{self.places[0]}"

    def connect(self, tls=None, place=0):
        host, port = self.places[place].host, self.places[place].port
        if tls:
            return http.client.HTTPSConnection(host, port, timeout=60, context=tls)
        return http.client.HTTPConnection(host, port, timeout=60)

    def ask(self, path, method="GET", headers=None, **where):
        connection = self.connect(**where)
        try:
            return ask(connection, path, method, headers)
        finally:
            connection.close()


def ask(connection, path, method="GET", headers=None):
    connection.request(method, path, headers=headers or {})
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


@contextmanager
def event_loop():
    """Gives a function that runs a coroutine on another thread: Playwright occupies this one's loop."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def serving(fleet, **options):
    defaults = {"listen": ["127.0.0.1:0"], "telemetry_path": "/metrics", "web_config": None, "reload": None}
    with event_loop() as call:
        stack = AsyncExitStack()
        listening = call(stack.enter_async_context(serve(fleet, **defaults | options)))
        try:
            yield Site(listening.addresses)
        finally:
            call(stack.aclose())


def refresh(page):
    """Skips the wait for the page's next refresh, once the last one has ended."""
    expect(page.locator("#age")).to_contain_text("ago")
    page.clock.fast_forward(3000)
