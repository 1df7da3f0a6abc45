"""Replication inside a replicaset, from its members' metrics pages.

Links are labelled with replica ids, which no page maps to names, and the series of a peer that has left stay for ever.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shardwatch.model import Lag
from shardwatch.systems.picodata.metrics_page import MetricsPage
from shardwatch.systems.tarantool import vclocks


class Links(NamedTuple):
    working: set[str]  # ids of peers with both streams up
    down: set[str]


def links(page: MetricsPage) -> Links:
    statuses = page.samples.get("tnt_replication_status", ())
    down = {labels.get("id", "") for labels, up in statuses if not up}
    return Links({labels.get("id", "") for labels, _ in statuses} - down, down)


def replica_ids(seen: Mapping[str, Links]) -> dict[str, str]:
    """A member has a link to every id but its own."""
    everyone = {peer for each in seen.values() for peer in each.working | each.down}
    own = {name: everyone - each.working - each.down for name, each in seen.items()}
    return {name: ids.pop() for name, ids in own.items() if len(ids) == 1}


def broken_links(own: Links, size: int, ids: Mapping[str, str]) -> int:
    """Links down to present members: those known by id, or as many as the working ones leave unaccounted for."""
    return max(len(own.down & {*ids.values()}), min(len(own.down), size - 1 - len(own.working)))


def misses_the_silent(own: Links, answering: int) -> bool:
    """Whether a member has working links to none but the members that answer us too."""
    return len(own.working) < answering and bool(own.down)


def lag(replica: MetricsPage, master: MetricsPage, replica_id: str | None, master_id: str | None) -> Lag:
    backlog = vclocks.backlog(_vclock(master), _vclock(replica))
    # A slow replica's own figure moves in jumps and understates; the master's view of it does neither.
    return Lag(max(_lag(replica, "upstream", master_id), _lag(master, "downstream", replica_id)), backlog)


def _vclock(page: MetricsPage) -> vclocks.Vclock:
    return {labels.get("id", ""): lsn for labels, lsn in page.samples.get("tnt_info_vclock", ())}


def _lag(page: MetricsPage, stream: str, peer: str | None) -> float:
    samples = page.samples.get("tnt_replication_lag", ())
    return max((s for labels, s in samples if labels.get("stream") == stream and labels.get("id") == peer), default=0.0)
