"""The endpoints for a browser. Their modules are loaded when they are first needed: many exporters never show one."""

import gzip
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from importlib import resources

from aiohttp import web

from shardwatch.snapshot import Snapshot
from shardwatch.web.cache import PageCache
from shardwatch.web.compression import GZIPPED, wants_gzip
from shardwatch.web.fleet import Fleet, polled_and_missing

LIVE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_PAGE = LIVE | {
    "Content-Type": "text/html; charset=utf-8",
    "Vary": "Accept-Encoding",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
}
_STATIC = {
    "status.css": "text/css",
    "icon.svg": "image/svg+xml",
    **dict.fromkeys(("status.js", "patch.js", "copy.js"), "text/javascript"),
}
_EVENTS_SHOWN = 100
_LONGEST_QUERY = 200


class Pages:
    def __init__(self, fleet: Fleet, cache: PageCache, telemetry_path: str) -> None:
        self._fleet = fleet
        self._cache = cache
        self._telemetry_path = telemetry_path

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._status),
            web.get("/runbooks", self._to_runbooks),
            web.get("/runbooks/", self._runbooks),
            web.get("/runbooks/{alert}", self._runbook),
            web.get("/runbooks/{system}/{alert}", self._runbook),
            *(web.get(f"/static/{name}", self._static) for name in _STATIC),
        ]

    async def _status(self, request: web.Request) -> web.Response:
        from shardwatch.web import status_page
        from shardwatch.web.cluster_view import is_stale

        chosen, names = request.query.get("cluster"), self._fleet.names()
        only = next(iter(names)) if len(names) == 1 and chosen is None else chosen
        events = await self._fleet.events(only, 0.0, _EVENTS_SHOWN)
        context = status_page.Context(self._telemetry_path, among_many=len(names) > 1, chosen=chosen)
        if chosen is not None and chosen not in names:
            return await self._page(request, lambda: status_page.render_unknown_cluster(events, context), status=404)
        snapshots, missing = polled_and_missing(self._fleet, chosen)
        context = replace(
            context,
            query=request.query.get("q", "").strip()[:_LONGEST_QUERY],
            missing=tuple(missing),
            stale=frozenset(each.name for each in snapshots if is_stale(each, time.time())),
            overloaded=self._fleet.overloaded(),
            state_problem=self._fleet.state_problem(),
        )
        # A search is not kept: there is no end to what can be asked.
        kept_with = () if context.query else snapshots
        key = (context, events[-1].time if events else None)
        return await self._page(request, lambda: status_page.render(snapshots, events, context), key, kept_with)

    async def _runbook(self, request: web.Request) -> web.Response:
        from shardwatch.web import runbook_page

        def build() -> str:
            if page := runbook_page.render(request.match_info["alert"], request.match_info.get("system")):
                return page
            raise web.HTTPNotFound(text="There is no alert of that name. /runbooks/ lists them all.\n")

        return await self._page(request, build)

    async def _runbooks(self, request: web.Request) -> web.Response:
        from shardwatch.web import runbook_page

        return await self._page(request, runbook_page.render_index)

    async def _to_runbooks(self, _: web.Request) -> web.Response:
        raise web.HTTPFound("runbooks/")

    async def _static(self, request: web.Request) -> web.Response:
        name = request.url.name
        body = (resources.files("shardwatch.web") / "static" / name).read_bytes()
        return web.Response(body=body, content_type=_STATIC[name], charset="utf-8", headers=LIVE)

    async def _page(
        self,
        request: web.Request,
        build: Callable[[], str],
        key: Hashable = None,
        kept_with: Sequence[Snapshot] = (),
        status: int = 200,
    ) -> web.Response:
        def encode() -> tuple[bytes, bytes]:
            plain = build().encode(errors="backslashreplace")
            return plain, gzip.compress(plain, 6)

        plain, packed = await self._cache.get(key, kept_with, encode)
        if wants_gzip(request):
            return web.Response(status=status, body=packed, headers=_PAGE | GZIPPED)
        return web.Response(status=status, body=plain, headers=_PAGE)
