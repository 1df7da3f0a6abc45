"""What the rebalancer is doing."""

from typing import NamedTuple

from shardwatch.systems.postgres.cells import identifiers, integer, text
from shardwatch.transports import Row

_SHARD = "1"  # an object type in pg_dist_cleanup
_DROP_IF_THE_MOVE_FAILS = "1"  # the policy for a move's target
_OPEN_STATES = ("scheduled", "running", "cancelling", "failing")


class Leftover(NamedTuple):
    """A copy of a shard that Citus knows of, and will drop or put into service."""

    group_id: int
    shard: int
    incoming: bool


class Activity(NamedTuple):
    jobs: frozenset[tuple[str, int]] = frozenset()  # the open ones, each with its count of finished tasks
    failing: bool = False
    leftovers: frozenset[Leftover] = frozenset()

    @property
    def busy(self) -> bool:
        return bool(self.jobs) or any(leftover.incoming for leftover in self.leftovers)


def parse_activity(jobs: list[Row], cleanup: list[Row]) -> Activity:
    running = [row for row in jobs if row.get("state") in _OPEN_STATES]
    done = {text(row, "job_id"): 0 for row in running}
    done |= {text(row, "job_id"): integer(row, "tasks") or 0 for row in running if row.get("status") == "done"}
    failing = any(integer(row, "retries") for row in running if row.get("status") != "done")
    return Activity(frozenset(done.items()), failing, frozenset(filter(None, map(_leftover, cleanup))))


def _leftover(row: Row) -> Leftover | None:
    name = "".join(identifiers(text(row, "object_name"))[-1:])
    group_id, shard = integer(row, "node_group_id"), integer({"id": name.rpartition("_")[2]}, "id")
    if row.get("object_type") != _SHARD or group_id is None or shard is None:
        return None
    return Leftover(group_id, shard, row.get("policy_type") == _DROP_IF_THE_MOVE_FAILS)
