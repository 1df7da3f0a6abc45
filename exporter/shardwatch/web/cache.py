"""Pages that are built when first asked for, off the event loop, and kept for as long as their snapshots live."""

import asyncio
import weakref
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from shardwatch.snapshot import Snapshot

T = TypeVar("T")


class PageCache:
    def __init__(self) -> None:
        # One thread: each further one would only take the interpreter away from scrapes more often.
        self._thread = ThreadPoolExecutor(1, "pages")
        self._pages: dict[Hashable, tuple[asyncio.Future[Any], list[weakref.ref[Snapshot]]]] = {}

    async def get(self, kind: Hashable, snapshots: Sequence[Snapshot], build: Callable[[], T]) -> T:
        key = (kind, *map(id, snapshots))

        def forget(_: object) -> None:
            self._pages.pop(key, None)

        if (entry := self._pages.get(key)) is None:
            future = asyncio.get_running_loop().run_in_executor(self._thread, build)
            entry = future, [weakref.ref(snapshot, forget) for snapshot in snapshots]
            if snapshots:
                self._pages[key] = entry
                # A traceback would keep its snapshots alive.
                future.add_done_callback(lambda done: forget(done) if done.cancelled() or done.exception() else None)
        page: T = await asyncio.shield(entry[0])
        return page

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
