"""What has become of the writes sent to each master.

No counter tells a full disk from a duplicate key. But keys spread an application's own errors over all masters, so a
master that writes nothing while the others do is itself at fault.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from shardwatch.checks.history import History, tracker
from shardwatch.model import Cluster, Tier
from shardwatch.model.instance import Writes

QUIET_SECONDS = 300.0  # without a failure, after which earlier ones say nothing of the present
_FADING_SECONDS = 30.0  # in which a write's weight among the recent ones falls to about a third
_TOGETHER_SECONDS = 2.0  # readings this close count as made at once
_PEERS = 8  # that a master is compared with
_CLEAN_RUN = 10  # writes without an error, which show that the trouble is over


class Window(NamedTuple):
    """Between two readings."""

    began: float
    attempted: float
    failed: float
    wrote: bool  # its log moved


class Stoppage(NamedTuple):
    """Since the last write that succeeded."""

    since: float
    failed: float = 0.0
    succeeded_elsewhere: float = 0.0  # on an average other master
    failing_seconds: float = 0.0  # of the windows in which writes failed


class WriteOutcomes(NamedTuple):
    counters: Writes
    stoppage: Stoppage
    recent_attempted: float = 0.0
    recent_failed: float = 0.0
    failed_at: float = -math.inf
    has_written: bool = False  # while we watched
    peers_share: float | None = None  # of their recent writes that failed; worked out only while its own fail

    @property
    def share(self) -> float:
        return self.recent_failed / self.recent_attempted if self.recent_attempted else 0.0


def _window(old: Writes, new: Writes) -> Window | None:
    """None after a restart."""
    if new.attempted < old.attempted or new.errors < old.errors:
        return None
    attempted = new.attempted - old.attempted
    return Window(old.at, attempted, min(new.errors - old.errors, attempted), new.progress != old.progress)


def _lengthened(stoppage: Stoppage, window: Window, now: float) -> Stoppage:
    if not window.failed:
        return stoppage
    seconds = stoppage.failing_seconds + now - window.began
    return stoppage._replace(failed=stoppage.failed + window.failed, failing_seconds=seconds)


def _after(old: WriteOutcomes, counters: Writes, window: Window) -> WriteOutcomes:
    kept = math.exp((window.began - counters.at) / _FADING_SECONDS)
    if window.wrote and not window.failed and window.attempted >= _CLEAN_RUN:
        kept = 0.0
    return WriteOutcomes(
        counters,
        Stoppage(counters.at) if window.wrote else _lengthened(old.stoppage, window, counters.at),
        recent_attempted=old.recent_attempted * kept + window.attempted,
        recent_failed=old.recent_failed * kept + window.failed,
        failed_at=counters.at if window.failed else old.failed_at,
        has_written=old.has_written or window.wrote,
    )


def _succeeded_meanwhile(stoppage: Stoppage, windows: Iterable[Window]) -> float:
    """On an average master among those that work, in the windows that this poll has closed."""
    meanwhile = (window for window in windows if window.began >= stoppage.since - _TOGETHER_SECONDS)
    working = list(islice((window for window in meanwhile if window.failed <= window.attempted / 2), _PEERS))
    return sum(window.attempted - window.failed for window in working if window.wrote) / max(len(working), 1)


def _peers_share(own: WriteOutcomes, everyone: Sequence[WriteOutcomes]) -> float | None:
    """None unless the others, read as lately, have had about as many writes."""
    fresh = (each for each in everyone if each is not own and each.counters.at >= own.counters.at - _TOGETHER_SECONDS)
    peers = list(islice(fresh, _PEERS))
    attempted = sum(peer.recent_attempted for peer in peers)
    if not attempted or attempted < own.recent_attempted / 2:
        return None
    return sum(peer.recent_failed for peer in peers) / attempted


def _of_tier(last: dict[str, WriteOutcomes], tier: Tier) -> dict[str, WriteOutcomes]:
    now: dict[str, WriteOutcomes] = {}
    windows: dict[str, Window] = {}
    for member in tier.members:
        old, counters = last.get(member.name), member.writes
        if counters is None:
            continue
        if old is None:
            now[member.name] = WriteOutcomes(counters, Stoppage(counters.at))
        elif counters.at <= old.counters.at:
            now[member.name] = old
        elif window := _window(old.counters, counters):
            now[member.name], windows[member.name] = _after(old, counters, window), window
        else:
            now[member.name] = WriteOutcomes(counters, Stoppage(counters.at))
    everyone = list(now.values())
    for name, own in now.items() if windows else ():
        if own.stoppage.failed:
            others = (window for other, window in windows.items() if other != name)
            elsewhere = own.stoppage.succeeded_elsewhere + _succeeded_meanwhile(own.stoppage, others)
            now[name] = own._replace(stoppage=own.stoppage._replace(succeeded_elsewhere=elsewhere))
        if own.recent_failed:
            now[name] = now[name]._replace(peers_share=_peers_share(own, everyone))
    return now


@tracker(dict[str, WriteOutcomes]())
def write_outcomes(last: dict[str, WriteOutcomes], cluster: Cluster, _: History) -> dict[str, WriteOutcomes]:
    """By master."""
    now: dict[str, WriteOutcomes] = {}
    for tier in cluster.tiers:
        now |= _of_tier(last, tier)
    return now


def failing_lately(outcomes: WriteOutcomes, now: float) -> bool:
    """Whether a fifth or more of its recent writes have failed, and more than a few."""
    return outcomes.share >= 0.2 and outcomes.recent_failed >= 10 and now - outcomes.failed_at < QUIET_SECONDS
