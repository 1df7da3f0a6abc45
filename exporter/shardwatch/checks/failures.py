"""How often each instance has gone down."""

from typing import NamedTuple

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster


class Failures(NamedTuple):
    times: int  # not counting clean shutdowns
    is_down: bool


@tracker(dict[str, Failures]())
def failures(last: dict[str, Failures], cluster: Cluster, _: History) -> dict[str, Failures]:
    """By instance."""
    now = {}
    for instance in cluster.instances:
        old, down = last.get(instance.name), instance.name in cluster.down
        if old is None:
            now[instance.name] = Failures(0, down)
            continue
        fell = down and not old.is_down and not instance.clean_stop
        # Silence alone is neither a failure nor a recovery.
        now[instance.name] = Failures(old.times + fell, down or (old.is_down and not instance.reachable))
    return now
