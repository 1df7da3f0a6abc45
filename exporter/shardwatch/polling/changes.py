"""A cluster's events, as lines of the log."""

from shardwatch.checks import Severity
from shardwatch.memory import Event
from shardwatch.polling.logs import log
from shardwatch.snapshot import Snapshot

MOST_LINES_A_POLL = 50


def log_poll(snapshot: Snapshot) -> None:
    log.debug("polled", cluster=snapshot.name, seconds=round(snapshot.seconds, 3))
    for event in snapshot.events[:MOST_LINES_A_POLL]:
        _log_event(event, snapshot)
    if unlogged := len(snapshot.events[MOST_LINES_A_POLL:]):
        log.warning("more events are only in the history", cluster=snapshot.name, count=unlogged)


def _log_event(event: Event, snapshot: Snapshot) -> None:
    fields = {"cluster": event.cluster}
    if event.check:
        fields |= {"check": event.check, "severity": event.severity}
    fields |= {**event.labels, "message": event.message}
    if event.kind == "opened":
        same = (
            each for each in snapshot.open_findings if (each.check.name, each.labels) == (event.check, event.labels)
        )
        fields["fix"] = next((finding.fix for finding in same), "")
    is_bad_news = event.kind == "opened" and event.severity != Severity.INFO
    (log.warning if is_bad_news else log.info)(event.kind, **fields)
