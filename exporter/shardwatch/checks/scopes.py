"""What a check can be about, and how those subjects are listed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from shardwatch.model import Cluster, Instance, RaftGroup, Replicaset, Routes, Subject, Table, Tier

S = TypeVar("S")


class TierTable(NamedTuple):
    tier: Tier
    table: Table


class Router(NamedTuple):
    """One router's view of one tier."""

    tier: Tier
    routes: Routes


@dataclass(frozen=True, eq=False)
class Scope(Generic[S]):
    name: str
    labels: tuple[str, ...]  # that its subjects have
    of_cluster: Callable[[Cluster], Iterable[tuple[Subject, S]]] | None = None
    of_tier: Callable[[Tier], Iterable[tuple[Subject, S]] | None] | None = None  # None if they cannot be listed


def _tables(tier: Tier) -> list[tuple[Subject, TierTable]] | None:
    if tier.tables is None:
        return None
    return [(Subject(tier.name, table=table.name), TierTable(tier, table)) for table in tier.tables]


def _routers(tier: Tier) -> list[tuple[Subject, Router]]:
    return [(Subject(tier.name, instance_name=routes.router), Router(tier, routes)) for routes in tier.routes]


CLUSTER = Scope[Cluster]("cluster", (), of_cluster=lambda cluster: [(Subject(), cluster)])
# Picodata has one group, with no labels. Under vshard each replicaset can be one.
RAFT_GROUP = Scope[RaftGroup](
    "Raft group",
    ("tier", "replicaset"),
    of_cluster=lambda cluster: [(group.subject, group) for group in cluster.raft_groups],
)
TIER = Scope[Tier]("tier", ("tier",), of_tier=lambda tier: [(tier.subject, tier)])
REPLICASET = Scope[Replicaset](
    "replicaset",
    ("tier", "replicaset"),
    of_tier=lambda tier: [(replicaset.subject, replicaset) for replicaset in tier.replicasets],
)
INSTANCE = Scope[Instance](
    "instance",
    ("tier", "replicaset", "instance_name"),
    of_tier=lambda tier: [(member.subject, member) for member in tier.members],
)
ROUTER = Scope[Router]("router", ("tier", "instance_name"), of_tier=_routers)
TABLE = Scope[TierTable]("table", ("tier", "table"), of_tier=_tables)
