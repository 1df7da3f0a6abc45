"""One metrics page, with the model's counters and memory figures worked out from it."""

from typing import NamedTuple

from shardwatch.model import Load, Memory
from shardwatch.model.instance import Requests, Writes
from shardwatch.systems.picodata.metrics_page import MetricsPage

# A DO block is sent to the master as a whole, and nothing tells whether it writes.
_WRITING = ("dml", "block")
# Requests that a storage has served for other routers, and for its own.
_SERVED = ("pico_storage_1st_requests_total", "pico_sql_local_query_total")


class PageReading(NamedTuple):
    at: float
    page: MetricsPage
    size: int  # in bytes
    memory: Memory | None
    system_memory: Memory | None
    load: Load
    requests: Requests
    writes: Writes | None


def page_reading(at: float, page: MetricsPage, size: int, version: str) -> PageReading:
    served = [sample for family in _SERVED for sample in page.samples.get(family, ())]
    writing = [(labels, count) for labels, count in served if labels.get("query_type") in _WRITING]
    attempted = sum(count for _, count in writing)
    refused = sum(count for labels, count in writing if labels.get("result") == "err")
    lsn = page.value("tnt_info_lsn")
    return PageReading(
        at,
        page,
        size,
        memory=_memory(page, "tnt_slab"),
        system_memory=_memory(page, "tnt_slab_system"),
        load=Load(at, sum(count for _, count in served), attempted, _in_progress(page)),
        requests=_requests(at, page, version),
        writes=None if lsn is None else Writes(at, attempted, refused, lsn),
    )


def _in_progress(page: MetricsPage) -> float | None:
    """A replica's subscription is a request that never ends, so those are left out."""
    if (current := page.value("tnt_net_requests_current")) is None:
        return None
    links = page.samples.get("tnt_replication_status", ())
    return max(current - sum(labels.get("stream") == "downstream" for labels, _ in links), 0)


def _memory(page: MetricsPage, prefix: str) -> Memory | None:
    quota, claimed, used = (page.value(f"{prefix}_{name}") for name in ("quota_size", "quota_used", "arena_used"))
    if quota is None or claimed is None or used is None:
        return None
    return Memory(quota, claimed, used, page.value(f"{prefix}_items_used"), page.value(f"{prefix}_items_size"))


def _requests(at: float, page: MetricsPage, version: str) -> Requests:
    """The queries that it has answered as a router."""
    seconds = page.total("pico_sql_query_duration_sum")
    if version.startswith("25."):
        seconds /= 1000  # only the version tells that the unit is milliseconds
    return Requests(at, page.total("pico_sql_query_total"), page.total("pico_sql_query_errors_total"), seconds)
