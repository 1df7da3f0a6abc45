"""One cluster's open findings and outline, from poll to poll and from run to run."""

import msgspec

from shardwatch.checks import CATALOGUE
from shardwatch.checks.diagnosis import Diagnosis
from shardwatch.checks.finding import Finding
from shardwatch.checks.history import History
from shardwatch.memory import Event, Notes
from shardwatch.memory.events import iso_time
from shardwatch.model import Cluster, Subject
from shardwatch.settings import ClusterSettings
from shardwatch.timeline import changes, life

_FINDINGS = "findings.1"
_OUTLINE = "outline.1"
_IDENTITY = "identity.1"
_LAST_POLL = "last_poll.1"
# How often the time of the last poll, and the figures of open findings, are stored although nothing else has changed.
_REFRESH = 300.0


class _StoredFinding(msgspec.Struct, frozen=True):
    check: str
    subject: Subject
    value: float
    facts: dict[str, str | float | None]
    fix_template: str
    witnesses: tuple[str, ...]
    since: float
    unknown_because: str


class Timeline:
    def __init__(self, settings: ClusterSettings, notes: Notes) -> None:
        self._name = settings.name
        self._notes = notes
        self._events: list[Event] = []  # that wait for the next poll
        self._stored_at = 0.0
        self._last_poll: float | None = None
        checks = {check.key: check.tuned(settings.checks) for check in CATALOGUE}
        self.findings = tuple(
            Finding(
                check=checks[each.check],
                subject=each.subject,
                value=each.value,
                facts=each.facts,
                fix_template=each.fix_template,
                witnesses=each.witnesses,
                since=each.since,
                unknown_because=each.unknown_because,
            )
            for each in notes.read(_FINDINGS, list[_StoredFinding]) or ()
            if each.check in checks
        )

    def start_watching(self, now: float) -> None:
        """For a process that polls without end: says for how long nobody did."""
        last = self._notes.read(_LAST_POLL, float)
        message = "shardwatch began to watch the cluster."
        if last is not None:
            message += f" The last poll that it remembers was at {iso_time(last)}."
        self._events.append(Event(now, self._name, "watch_started", {}, message))

    def stop_watching(self, now: float) -> None:
        if self._last_poll is not None:
            self._notes.write(_LAST_POLL, self._last_poll)
        self._notes.save([Event(now, self._name, "watch_stopped", {}, "shardwatch stopped watching the cluster.")])

    def is_another(self, cluster: Cluster) -> bool:
        """Whether a new cluster stands at the addresses of the one that is remembered."""
        known = self._notes.read(_IDENTITY, frozenset[str])
        return bool(known and cluster.identity and known.isdisjoint(cluster.identity))

    def start_clean(self, now: float) -> None:
        message = "Another cluster now answers at these addresses, so all that was known of the old one is dropped."
        self._events.append(Event(now, self._name, "replaced", {}, message))
        self._end(self.findings, "The cluster was replaced.", now)
        self._notes.forget()

    def record(self, cluster: Cluster, history: History, diagnosis: Diagnosis, now: float) -> tuple[Event, ...]:
        """Brings `findings` up to date, stores what has changed, and gives the events of this poll."""
        self._end(tuple(each for each in self.findings if not each.check.enabled), "Its check was turned off.", now)
        events, self._events = self._events, []
        if not cluster.failure:
            events += self._follow_changes(cluster, history, now)
        self.findings, of_findings = life.advance(self.findings, diagnosis, cluster, self._name, now)
        events += of_findings
        self._last_poll = now
        if events or abs(now - self._stored_at) > _REFRESH:
            self._stored_at = now
            self._notes.write(_FINDINGS, [_stored(finding) for finding in self.findings])
            self._notes.write(_LAST_POLL, now)
        self._notes.save(events)
        return tuple(events)

    def _end(self, ended: tuple[Finding, ...], how: str, now: float) -> None:
        if ended:
            keys = {finding.key for finding in ended}
            self._events += [life.resolved(finding, how, self._name, now) for finding in ended]
            self.findings = tuple(finding for finding in self.findings if finding.key not in keys)

    def _follow_changes(self, cluster: Cluster, history: History, now: float) -> list[Event]:
        before = self._notes.read(_OUTLINE, changes.Outline)
        outline, changed = changes.follow(before, cluster, history.previous, now)
        self._notes.write(_OUTLINE, outline)
        if cluster.identity:
            self._notes.write(_IDENTITY, cluster.identity)
        return [Event(now, self._name, *change) for change in changed]


def _stored(finding: Finding) -> _StoredFinding:
    return _StoredFinding(
        check=finding.check.key,
        subject=finding.subject,
        value=finding.value,
        # A bool would not be read back as a number.
        facts={name: float(fact) if isinstance(fact, int) else fact for name, fact in finding.facts.items()},
        fix_template=finding.fix_template,
        witnesses=finding.witnesses,
        since=finding.since,
        unknown_because=finding.unknown_because,
    )
