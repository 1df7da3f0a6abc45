"""The endpoints. None of them reaches a database."""

import contextlib
import gzip
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache, partial
from importlib import resources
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
from shardwatch.web.discovery import target_groups
from shardwatch.web.fleet import Fleet

Reload = Callable[[], Awaitable[str | None]]

_SLICE_BYTES = 128 * 1024
_EVENTS_BY_DEFAULT = 10_000
_GZIPPED = {"Content-Encoding": "gzip"}
_METRICS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8", "Vary": "Accept-Encoding"}
_METRICS_GZIPPED = _METRICS | _GZIPPED
_LIVE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE = _LIVE | {
    "Content-Type": "text/html; charset=utf-8",
    "Vary": "Accept-Encoding",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
}
_STATIC = {"status.css": "text/css", "status.js": "text/javascript", "icon.svg": "image/svg+xml"}
_CODING = re.compile(r"\s*([\w*-]+)\s*(?:;\s*q\s*=\s*([01](?:\.[0-9]*)?)\s*)?")


@lru_cache(maxsize=32)
def prefers_gzip(accept_encoding: str) -> bool:
    codings = filter(None, map(_CODING.fullmatch, accept_encoding.lower().split(",")))
    quality = {coding[1]: float(coding[2] or 1) for coding in codings}
    wanted = quality.get("gzip", quality.get("*", 0))
    return wanted > 0 and wanted >= quality.get("identity", quality.get("*", 0))


def _wants_gzip(request: web.Request) -> bool:
    return prefers_gzip(",".join(request.headers.getall(hdrs.ACCEPT_ENCODING, ())))


class Routes:
    def __init__(self, fleet: Fleet, telemetry_path: str, reload: Reload | None) -> None:
        self._fleet = fleet
        self._telemetry_path = telemetry_path
        self._reload = reload
        self._cache = PageCache()

    def add_to(self, app: web.Application) -> None:
        others = [
            web.get("/", self._status_page),
            web.get("/probe", self._probe),
            web.get("/api/v1/status", self._status),
            web.get("/api/v1/events", self._events),
            web.get("/sd", self._discovery),
            web.get("/-/healthy", self._healthy),
            web.get("/-/ready", self._ready),
            web.post("/-/reload", self._reload_config),
            web.put("/-/reload", self._reload_config),
            *(web.get(f"/static/{name}", self._static) for name in _STATIC),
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
        packed = _wants_gzip(request)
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

    async def _status_page(self, request: web.Request) -> web.Response:
        snapshots, missing = self._chosen(request)
        among_many = len(self._fleet.names()) > 1
        build = partial(_page, snapshots, missing, among_many, self._telemetry_path)
        plain, packed = await self._cache.get((among_many, *missing), snapshots, build)
        if _wants_gzip(request):
            return web.Response(body=packed, headers=_PAGE | _GZIPPED)
        return web.Response(body=plain, headers=_PAGE)

    async def _static(self, request: web.Request) -> web.Response:
        name = request.url.name
        body = (resources.files("shardwatch.web") / "static" / name).read_bytes()
        return web.Response(body=body, content_type=_STATIC[name], charset="utf-8", headers=_LIVE)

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
            # Each reload allows one more refused login, so any site open in a browser could lock the database user.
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
        """The snapshots of the clusters asked for, and the names of those that have none."""
        chosen = self._named(request, "cluster")
        names = self._fleet.names() if chosen is None else [chosen]
        fresh = {snapshot.name: snapshot for snapshot in self._fleet.snapshots()}
        return [fresh[name] for name in names if name in fresh], [name for name in names if name not in fresh]


def _encoded_events(events: Sequence[Event]) -> bytes:
    return msgspec.json.encode({"events": [event.as_json() for event in events]})


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json", headers=_LIVE)


def _page(snapshots: Sequence[Snapshot], missing: list[str], among_many: bool, metrics: str) -> tuple[bytes, bytes]:
    from shardwatch.web.status_page import render

    plain = render(snapshots, missing, among_many=among_many, metrics_path=metrics).encode(errors="backslashreplace")
    return plain, gzip.compress(plain, 6)
