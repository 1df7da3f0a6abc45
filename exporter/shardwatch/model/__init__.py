"""One picture of a cluster, whatever the system. None always means "not known", never zero."""

from shardwatch.model.cluster import Cluster, Failure, Feature, Gap, Operation, Part, RaftGroup
from shardwatch.model.data import Buckets, Census, Routes, Sizes, Table, TableSizes
from shardwatch.model.instance import Instance, Lag, Load, Memory, Raft, RaftRole, State, Subject
from shardwatch.model.tier import Purpose, Replicaset, Tier

__all__ = [
    "Buckets",
    "Census",
    "Cluster",
    "Failure",
    "Feature",
    "Gap",
    "Instance",
    "Lag",
    "Load",
    "Memory",
    "Operation",
    "Part",
    "Purpose",
    "Raft",
    "RaftGroup",
    "RaftRole",
    "Replicaset",
    "Routes",
    "Sizes",
    "State",
    "Subject",
    "Table",
    "TableSizes",
    "Tier",
]
