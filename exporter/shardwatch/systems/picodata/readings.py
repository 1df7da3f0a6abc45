"""What a poll has fetched. The model is built from this alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Buckets, Routes, Sizes
from shardwatch.systems.picodata.listing import Listing
from shardwatch.systems.picodata.page_reading import PageReading
from shardwatch.systems.picodata.replies import Health
from shardwatch.systems.picodata.topology import Member, Schema, Topology
from shardwatch.transports import RequestError, Unsafe


@dataclass(frozen=True, slots=True)
class InstanceReading:
    member: Member
    sql: Endpoint | None
    http: Endpoint | None
    answered: bool
    has_ever_answered: bool
    health: Health | None
    leader_id: int | None  # asked over SQL if there is no `health`
    metrics: PageReading | None  # the latest, which may be from an earlier poll
    uptime: float | None
    probe_seconds: float | None
    metrics_url: str
    sql_error: RequestError | None
    http_error: RequestError | None  # of the probe
    page_error: RequestError | None  # of the metrics page

    @property
    def name(self) -> str:
        return self.member.row.name


class TierReading(NamedTuple):
    buckets: Mapping[str, Buckets | None]  # by replicaset
    counted_by_routers: bool
    routes: tuple[Routes, ...]
    discovery_seconds: float
    sizes: Sizes | None


@dataclass(frozen=True)
class Readings:
    at: float
    topology: Topology
    topology_is_current: bool  # false if no instance could be asked over SQL
    schema: Schema | None
    denied: list[str]  # the system tables that the user may not read
    listing: Listing
    instances: Mapping[str, InstanceReading]
    tiers: Mapping[str, TierReading]
    seed_errors: Mapping[Endpoint, RequestError]

    @cached_property
    def may_log_in_over_http(self) -> bool:
        return not any(isinstance(each.http_error, Unsafe) for each in self.instances.values())


def own_buckets(health: Health | None, *, bootstrapped: bool) -> Buckets | None:
    if health is None or (status := health.buckets) is None or status.active is None:
        return None
    # Until its storage is set up an instance reports zeros, which are true only of a tier without buckets.
    if bootstrapped and any("bucket status" in issue for issue in (*health.issues, *health.reasons)):
        return None
    return Buckets(status.active, status.pinned, status.sending, status.receiving, status.garbage)
