"""All the pollers, on a thread of their own, so that a heavy poll never keeps a scrape waiting."""

import asyncio
import platform
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from shardwatch import __version__
from shardwatch.outputs.metrics import FAMILIES, OWN_FAMILIES, Section, section
from shardwatch.outputs.page import Page
from shardwatch.polling.poller import Playback, Poller, Published
from shardwatch.settings import ClusterSettings
from shardwatch.snapshot import Snapshot

PROCESS_METRICS_AGE = 5.0


class Fleet:
    def __init__(self, playback: Playback | None = None) -> None:
        self._playback = playback
        self._pollers: Mapping[str, Poller] = {}  # replaced whole, so the web server's thread needs no lock
        self._tasks: dict[Poller, asyncio.Task[None]] = {}
        self._pages: dict[str | None, tuple[object, Page]] = {}
        self._own: tuple[object, dict[str, Section]] = (None, {})
        self._process = ProcessCollector(registry=CollectorRegistry())
        self.reload_succeeded = True
        self._configured_at = time.time()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="pollers", daemon=True).start()

    async def watch(self, clusters: Sequence[ClusterSettings]) -> None:
        """Clusters whose settings are unchanged keep their connections and their memory."""
        await self._on_own_thread(self._replace(clusters))
        self._pages, self._configured_at = {}, time.time()

    async def stop(self) -> None:
        await self.watch(())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def names(self) -> Sequence[str]:
        return list(self._pollers)

    def snapshots(self) -> Sequence[Snapshot]:
        return [published.snapshot for poller in self._pollers.values() if (published := _fresh(poller))]

    def ready(self) -> bool:
        """Whether every cluster has been tried, with whatever result."""
        return bool(self._pollers) and all(poller.latest or poller.restarts for poller in self._pollers.values())

    def metrics(self, name: str | None, gzip: bool) -> bytes:
        pollers = [poller for each, poller in self._pollers.items() if name in (None, each)]
        fresh = [_fresh(poller) for poller in pollers]
        own = self._own_sections(pollers) if name is None else {}
        basis, page = self._pages.get(name, (None, None))
        if page is None or basis != (fresh, own):
            clusters = (now.sections if now else _unknown(poller) for poller, now in zip(pollers, fresh, strict=True))
            page = Page([*clusters, own], page)
            self._pages[name] = (fresh, own), page
        return page.gzipped if gzip else page.plain

    async def _on_own_thread(self, work: Coroutine[Any, Any, None]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _replace(self, clusters: Sequence[ClusterSettings]) -> None:
        pollers = {}
        for settings in clusters:
            poller = earlier = self._pollers.get(settings.name)
            if poller is None or poller.settings != settings:
                poller = Poller(settings, self._playback)
                if earlier and earlier.settings.user == settings.user:
                    poller.network.logins.inherit(earlier.network.logins)
                self._tasks[poller] = asyncio.create_task(poller.run())
            poller.network.logins.forgive()
            pollers[settings.name] = poller
        self._pollers = pollers
        retired = [self._tasks.pop(poller) for poller in self._tasks.keys() - pollers.values()]
        for task in retired:
            task.cancel()
        await asyncio.gather(*retired, return_exceptions=True)

    def _own_sections(self, pollers: Sequence[Poller]) -> dict[str, Section]:
        restarts = [({"cluster_name": poller.settings.name}, poller.restarts) for poller in pollers]
        basis = (restarts, self.reload_succeeded, self._configured_at, time.monotonic() // PROCESS_METRICS_AGE)
        if basis != self._own[0]:
            series: dict[str, Sequence[tuple[dict[str, str], float]]] = {
                "build_info": [({"version": __version__, "python_version": platform.python_version()}, 1)],
                "config_last_reload_successful": [({}, self.reload_succeeded)],
                "config_last_reload_success_timestamp_seconds": [({}, self._configured_at)],
                "poller_restarts_total": restarts,
            }
            sections = {name: section(name, OWN_FAMILIES[name].help, lines) for name, lines in series.items()}
            self._own = basis, sections | {"process": Section(b"", generate_latest(self._process))}
        return self._own[1]


def _fresh(poller: Poller) -> Published | None:
    latest = poller.latest
    return latest if latest and time.monotonic() < latest.expires else None


def _unknown(poller: Poller) -> dict[str, Section]:
    """All that is served of a cluster with no recent poll."""
    return {"up": section("up", FAMILIES["up"].help, [({"cluster_name": poller.settings.name}, 0)])}
