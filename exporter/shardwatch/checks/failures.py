"""How often each instance has gone down, also where that fitted between two polls."""

import math
from typing import NamedTuple

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Instance

LOOK_BACK = 30 * 60.0


class Failures(NamedTuple):
    times: int = 0  # not counting clean shutdowns
    new: int = 0  # of those, the ones that the latest poll has shown
    is_down: bool = False
    return_expected: bool = False  # we saw it go down or change its version, so its next start is no news
    incarnation: int | None = None
    version: str = ""
    uptime: float | None = None
    seen_at: float = -math.inf  # when it last told its uptime
    # A restart between two polls may have been a clean one. It counts only if another follows within `LOOK_BACK`.
    restarted_unseen_at: float = -math.inf
    uncounted: int = 0


def _starts(old: Failures, instance: Instance, now: float) -> int:
    """How often it has started since the last poll."""
    if instance.incarnation is not None:
        return 0 if old.incarnation is None else max(instance.incarnation - old.incarnation, 0)
    if instance.uptime is None or old.uptime in (None, instance.uptime):
        return 0
    return int(instance.uptime < now - old.seen_at)


def _after_poll(old: Failures, instance: Instance, down: bool, now: float) -> Failures:
    starts = _starts(old, instance, now)
    fell = down and (starts > 0 or not old.is_down) and not instance.clean_stop
    times, unseen_at, uncounted = old.times + fell, old.restarted_unseen_at, old.uncounted
    upgraded = bool(old.version and instance.version) and old.version != instance.version
    return_expected = old.return_expected or upgraded
    if (unseen := starts - return_expected) > 0:
        follows_another = now - unseen_at < LOOK_BACK
        if follows_another or unseen > 1:
            times, uncounted = times + unseen + (uncounted if follows_another else 0), 0
        else:
            uncounted = 1
        unseen_at = now
    return Failures(
        times,
        new=times - old.times,
        # Silence alone is neither a failure nor a recovery.
        is_down=down or (old.is_down and not instance.reachable),
        return_expected=down or (return_expected and not starts),
        incarnation=old.incarnation if instance.incarnation is None else instance.incarnation,
        version=instance.version or old.version,
        uptime=old.uptime if instance.uptime is None else instance.uptime,
        seen_at=old.seen_at if instance.uptime is None else now,
        restarted_unseen_at=unseen_at,
        uncounted=uncounted,
    )


@tracker(dict[str, Failures]())
def failures(last: dict[str, Failures], cluster: Cluster, _: History) -> dict[str, Failures]:
    """By instance."""
    now = {}
    for instance in cluster.instances:
        down = instance.name in cluster.down
        now[instance.name] = _after_poll(last.get(instance.name) or Failures(is_down=down), instance, down, cluster.at)
    return now
