"""What history knows that outputs show."""

from collections.abc import Mapping
from typing import NamedTuple

from shardwatch.checks.elections import leaderships
from shardwatch.checks.failures import failures
from shardwatch.checks.history import History
from shardwatch.checks.movement import Movement, movements
from shardwatch.checks.routers import routers_settling
from shardwatch.checks.traffic import readings
from shardwatch.model import Cluster, Subject


class Trends(NamedTuple):
    movement: Mapping[str, Movement]  # by tier
    routers_settling: Mapping[str, bool]  # by tier: routers may still be learning of the last move
    request_rates: Mapping[str, float]  # by instance
    failures: Mapping[str, int]  # by instance
    leader_changes: Mapping[Subject, int]  # by Raft group


def trends(cluster: Cluster, history: History) -> Trends:
    if cluster.failure:
        return Trends({}, {}, {}, {}, {})
    traffic = {name: reading.traffic for name, reading in history[readings].items() if reading.traffic}
    changes = {subject: leadership.changes for subject, leadership in history[leaderships].items()}
    return Trends(
        movement=history[movements],
        routers_settling={tier.name: routers_settling(tier, history) for tier in cluster.tiers},
        request_rates={name: served.requests / served.seconds for name, served in traffic.items()},
        failures={name: each.times for name, each in history[failures].items()},
        leader_changes={group.subject: changes.get(group.subject, 0) for group in cluster.raft_groups},
    )
