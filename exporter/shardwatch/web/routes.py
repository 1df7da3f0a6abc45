"""The endpoints for programs. None of them reaches a database."""

import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
from aiohttp import hdrs, web

from shardwatch.errors import UsageError
from shardwatch.memory import Event
from shardwatch.memory.store import MOST_EVENTS_READ
from shardwatch.outputs.report import cluster_report
from shardwatch.snapshot import Snapshot
from shardwatch.text.durations import parse_duration
from shardwatch.text.wording import listing
from shardwatch.web.cache import PageCache
from shardwatch.web.compression import GZIPPED, wants_gzip
from shardwatch.web.discovery import target_groups
from shardwatch.web.fleet import Fleet, polled_and_missing
from shardwatch.web.pages import LIVE, Pages

Reload = Callable[[], Awaitable[str | None]]

_SLICE_BYTES = 128 * 1024
_EVENTS_BY_DEFAULT = 10_000
_METRICS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8", "Vary": "Accept-Encoding"}
_METRICS_GZIPPED = _METRICS | GZIPPED


class Routes:
    def __init__(self, fleet: Fleet, telemetry_path: str, reload: Reload | None) -> None:
        self._fleet = fleet
        self._telemetry_path = telemetry_path
        self._reload = reload
        self._cache = PageCache()

    def add_to(self, app: web.Application) -> None:
        others = [
            web.get("/probe", self._probe),
            web.get("/api/v1/status", self._status),
            web.get("/api/v1/events", self._events),
            web.get("/sd", self._discovery),
            web.get("/-/healthy", self._healthy),
            web.get("/-/ready", self._ready),
            web.post("/-/reload", self._reload_config),
            web.put("/-/reload", self._reload_config),
            *Pages(self._fleet, self._cache, self._telemetry_path).routes(),
        ]
        if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~-]+)+/?", self._telemetry_path, re.ASCII):
            raise UsageError("--web.telemetry-path must be a path such as /metrics, of letters, digits and -._~/")
        if any(route.path == self._telemetry_path for route in others):
            raise UsageError(f"--web.telemetry-path cannot be {self._telemetry_path}, which is another page")
        app.add_routes([web.get(self._telemetry_path, self._metrics), *others])
        app.on_cleanup.append(self._close)

    async def _close(self, _: web.Application) -> None:
        self._cache.close()

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        return await self._exposition(request, None)

    async def _probe(self, request: web.Request) -> web.StreamResponse:
        name = self._named(request, "target")
        if name is None:
            raise web.HTTPBadRequest(text="Name a configured cluster: /probe?target=NAME\n")
        return await self._exposition(request, name)

    async def _exposition(self, request: web.Request, name: str | None) -> web.StreamResponse:
        packed = wants_gzip(request)
        page = memoryview(self._fleet.metrics(name, packed))
        response = web.StreamResponse(headers=_METRICS_GZIPPED if packed else _METRICS)
        response.content_length = len(page)
        with contextlib.suppress(ConnectionError):  # the scraper gave up
            await response.prepare(request)
            # In slices, since asyncio copies whatever the socket does not take at once.
            for start in range(0, len(page) if request.method != hdrs.METH_HEAD else 0, _SLICE_BYTES):
                await response.write(page[start : start + _SLICE_BYTES])
        return response

    async def _status(self, request: web.Request) -> web.Response:
        snapshots, missing = self._chosen(request)
        reports = [msgspec.Raw(await self._encoded(cluster_report, snapshot)) for snapshot in snapshots]
        return _json(msgspec.json.encode({"clusters": reports, "no_data": missing}))

    async def _events(self, request: web.Request) -> web.Response:
        """A cluster that is no longer configured keeps its history."""
        try:
            since = time.time() - parse_duration(request.query["since"]) if "since" in request.query else 0.0
        except UsageError as error:
            raise web.HTTPBadRequest(text=f"since: {error}\n") from None
        limit = request.query.get("limit", str(_EVENTS_BY_DEFAULT))
        if not re.fullmatch(r"[1-9][0-9]{0,5}", limit) or int(limit) > MOST_EVENTS_READ:
            raise web.HTTPBadRequest(text=f"limit: must be a whole number from 1 to {MOST_EVENTS_READ}\n")
        events = await self._fleet.events(request.query.get("cluster"), since, int(limit))
        if not events:
            self._named(request, "cluster")
        return _json(await self._cache.get("events", [], lambda: _encoded_events(events)))

    async def _discovery(self, request: web.Request) -> web.Response:
        snapshots, missing = self._chosen(request)
        missing += [snapshot.name for snapshot in snapshots if not snapshot.cluster.instances]
        if missing or not snapshots:
            # On an error Prometheus keeps its list. A shorter list would make it drop targets.
            raise web.HTTPServiceUnavailable(text=f"Members are not known yet: {', '.join(missing) or 'no cluster'}\n")
        arrays = [await self._encoded(target_groups, snapshot) for snapshot in snapshots]
        return _json(b"[%b]" % b",".join(filter(None, (array[1:-1] for array in arrays))))

    async def _encoded(self, describe: Callable[[Snapshot], Any], snapshot: Snapshot) -> bytes:
        return await self._cache.get(describe, [snapshot], lambda: msgspec.json.encode(describe(snapshot)))

    async def _healthy(self, _: web.Request) -> web.Response:
        if dead := self._fleet.dead_pollers():
            raise web.HTTPServiceUnavailable(text=f"Restart shardwatch: it no longer polls {listing(dead)}.\n")
        return web.Response(text="shardwatch is healthy.\n")

    async def _ready(self, _: web.Request) -> web.Response:
        if not self._fleet.ready():
            raise web.HTTPServiceUnavailable(text="shardwatch is not ready: the first polls have not finished.\n")
        return web.Response(text="shardwatch is ready.\n")

    async def _reload_config(self, request: web.Request) -> web.Response:
        if self._reload is None:
            raise web.HTTPForbidden(text="Reloading over HTTP is not enabled. SIGHUP reloads too.\n")
        if hdrs.ORIGIN in request.headers:
            # Otherwise any site that is open in a browser on this machine could ask for one.
            raise web.HTTPForbidden(text="A web page cannot ask for a reload.\n")
        if error := await self._reload():
            raise web.HTTPInternalServerError(text=f"The old configuration stays in use.\n{error}\n")
        return web.Response(text="The configuration was reloaded.\n")

    def _named(self, request: web.Request, parameter: str) -> str | None:
        name = request.query.get(parameter)
        if name is not None and name not in self._fleet.names():
            raise web.HTTPNotFound(text="No cluster of that name is configured.\n")
        return name

    def _chosen(self, request: web.Request) -> tuple[list[Snapshot], list[str]]:
        return polled_and_missing(self._fleet, self._named(request, "cluster"))


def _encoded_events(events: Sequence[Event]) -> bytes:
    return msgspec.json.encode({"events": [event.as_json() for event in events]})


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json", headers=LIVE)
