"""What changed in a cluster, as lines of the log."""

from collections.abc import Iterator
from typing import Any

from shardwatch.polling.logs import log
from shardwatch.snapshot import Snapshot

MOST_LINES_A_POLL = 50


def log_changes(before: Snapshot | None, now: Snapshot) -> None:
    log.debug("polled", cluster=now.name, seconds=round(now.seconds, 3))
    changes = list(_changes(before, now))
    for level, event, fields in changes[:MOST_LINES_A_POLL]:
        getattr(log, level)(event, cluster=now.name, **fields)
    if len(changes) > MOST_LINES_A_POLL:
        log.warning("more changes are not logged", cluster=now.name, count=len(changes) - MOST_LINES_A_POLL)


def _changes(before: Snapshot | None, now: Snapshot) -> Iterator[tuple[str, str, dict[str, Any]]]:
    cluster = now.cluster
    if not cluster.failure and (before is None or before.cluster.failure):
        yield "info", "reading the cluster", {"system": cluster.system, "instances": len(cluster.instances)}
    old = {(f.check.key, f.subject, f.labels.get("reason")): f for f in (before.diagnosis.findings if before else ())}
    new = {(f.check.key, f.subject, f.labels.get("reason")): f for f in now.diagnosis.findings}
    for key, finding in new.items():
        if key not in old:
            check, level = finding.check, "info" if finding.check.severity == "info" else "warning"
            yield (
                level,
                "found",
                {"check": check.name, "severity": check.severity, "message": finding.message, "fix": finding.fix},
            )
    for key, finding in old.items():
        if key not in new:
            yield "info", "no longer found", {"check": finding.check.name, **finding.subject.labels}
