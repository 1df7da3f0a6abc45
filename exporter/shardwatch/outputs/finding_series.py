"""Findings as the series that alert rules read."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from shardwatch.alerting.runbooks import system_name
from shardwatch.checks.catalogue import Agreement
from shardwatch.checks.finding import Finding, FindingKey
from shardwatch.model import Cluster, Subject
from shardwatch.outputs.gauges import Family, Sample, Series
from shardwatch.snapshot import Snapshot
from shardwatch.text.wording import listing

FAMILIES = {
    "finding": Family(
        "1 for each open finding. Its evidence is `cluster`, `exporter` if it may be this exporter's own trouble, or "
        "`none` while it cannot be judged.",
        ("check", "severity", "evidence"),
    ),
    "finding_text": Family(
        "1 for each open finding, with the words and links of its alert.",
        ("check", "severity", "message", "fix", "runbook_url", "status_url"),
    ),
    "finding_info": Family("1 for each open finding, with its next step and its facts.", ("check", "severity")),
    "finding_figure": Family("The numbers in a finding's message.", ("check", "severity", "figure")),
    "check_unknown": Family("1 for a subject, a tier or a cluster that a check cannot judge.", ("check",)),
    "check_passed": Family(
        "1 for a subject that passes a check, only while that check cannot list all its subjects.",
        ("check", "severity"),
    ),
}

MOST_DESCRIBED = 200  # findings of one check; the rest have its summary for their message
_LONGEST_LABEL = 2000  # bytes; Mimir and Cortex drop a series with a longer one
_ON_THE_STATUS_PAGE = "See the status page."
# New figures make a new series. A message gets them once it is as old as its finding was then, within these seconds.
_SOONEST_REFRESH, _LATEST_REFRESH = 15.0, 600.0


class _Text(NamedTuple):
    labels: dict[str, str]
    facts: object  # all that it depends on but its figures
    good_until: float


class FindingSeries:
    """Keeps one cluster's messages from poll to poll."""

    def __init__(self, external_url: str) -> None:
        self._external_url = external_url
        self._texts: dict[FindingKey, _Text] = {}

    def render(self, snapshot: Snapshot) -> dict[str, list[Series]]:
        series: dict[str, list[Series]] = {"finding": [], "finding_text": [], "finding_info": [], "finding_figure": []}
        texts, counts = {}, Counter[str]()
        for finding in snapshot.open_findings:
            check = finding.check
            key = {"cluster_name": snapshot.name, "check": check.name, "severity": check.severity}
            key |= finding.subject.labels
            counts[check.key] += 1
            described = counts[check.key] <= MOST_DESCRIBED
            texts[finding.key] = self._text(finding, snapshot, described=described)
            series["finding"].append(({**key, "evidence": _evidence(finding, snapshot.cluster)}, 1))
            series["finding_text"].append((key | texts[finding.key].labels, 1))
            if described:
                words, figures = _words_and_figures(finding)
                series["finding_info"].append(({**words, **finding.labels, **key, "fix": finding.fix}, 1))
                series["finding_figure"] += [({**key, "figure": name}, value) for name, value in figures.items()]
        self._texts = texts
        return series

    def _text(self, finding: Finding, snapshot: Snapshot, *, described: bool) -> _Text:
        system = system_name(snapshot.cluster.system, snapshot.cluster.manager)
        fix = finding.fix if described else _ON_THE_STATUS_PAGE
        facts = (_words_and_figures(finding)[0], fix, bool(finding.unknown_because), finding.since, system)
        old, now = self._texts.get(finding.key), snapshot.taken
        if old and old.facts == facts and now < old.good_until:
            return old
        runbook = "/".join(filter(None, ["runbooks", system, f"Shardwatch{finding.check.name}"]))
        labels = {
            "message": _message(finding, snapshot.cluster) if described else f"{finding.check.summary}.",
            # Half a command could do harm.
            "fix": fix if len(fix.encode()) <= _LONGEST_LABEL else _ON_THE_STATUS_PAGE,
            "runbook_url": f"{self._external_url}/{runbook}",
            "status_url": f"{self._external_url}/?cluster={quote(snapshot.name, safe='')}",
        }
        return _Text(labels, facts, now + min(max(now - finding.since, _SOONEST_REFRESH), _LATEST_REFRESH))


def unknown_samples(snapshot: Snapshot) -> list[Sample]:
    """A finding without evidence is among them, or its alert would take that for good news."""
    unknown = dict.fromkeys((each.subject, check.name) for check, each in snapshot.diagnosis.unknown)
    for finding in snapshot.open_findings:
        name, subject = finding.check.name, finding.subject
        covered = (Subject(), name) in unknown or (Subject(subject.tier), name) in unknown
        if _evidence(finding, snapshot.cluster) == "none" and not covered:
            unknown[subject, name] = None
    return [(subject, 1, name) for subject, name in unknown]


def passed_samples(snapshot: Snapshot) -> Iterator[Sample]:
    """A check that is unknown for the whole cluster keeps all its alerts, so it must name what is well."""
    diagnosis = snapshot.diagnosis
    partly_judged = [check for check, each in diagnosis.unknown if not any(each.subject)]
    still_open = {finding.key for finding in snapshot.open_findings}
    for check in {check.key: check for check in partly_judged}.values():
        for subject, _ in diagnosis.values.get(check.metric, ()):
            if (check.key, subject) not in still_open:
                yield subject, 1, check.name, check.severity


def _evidence(finding: Finding, cluster: Cluster) -> str:
    if finding.unknown_because or finding.settling:
        return "none"
    agreement = finding.check.agreement
    alone = agreement is Agreement.ALL or (agreement is Agreement.ALL_IF_SOLE_WITNESS and cluster.sole_witness)
    return "exporter" if alone else "cluster"


def _words_and_figures(finding: Finding) -> tuple[dict[str, str], dict[str, float]]:
    """They go in separate series, so that a number that changes makes no new one."""
    used = finding.check.fields
    facts = {name: value for name, value in finding.facts.items() if name in used}
    words = {name: value for name, value in facts.items() if isinstance(value, str) and value}
    return words, {name: value for name, value in facts.items() if isinstance(value, int | float)}


def _message(finding: Finding, cluster: Cluster) -> str:
    since = datetime.fromtimestamp(finding.since, UTC)
    context = [f"Since {since:%Y-%m-%d %H:%M:%S} UTC."]
    if hosts := _hosts(finding, cluster):
        context.append(f"Where: {listing(hosts)}.")
    if finding.unknown_because:
        context.append(f"This is how it was last seen, as {finding.unknown_because}.")
    second_line = _one_line(" ".join(context), _LONGEST_LABEL // 3)
    return f"{_one_line(finding.message, _LONGEST_LABEL - 1 - len(second_line.encode()))}\n{second_line}"


def _hosts(finding: Finding, cluster: Cluster) -> list[str]:
    """Of the instance that it is about, or else of its replicaset's members, or else of its witnesses."""
    labels = finding.labels
    if name := labels.get("instance_name"):
        instances = [each for each in cluster.instances if each.name == name]
    elif replicaset := labels.get("replicaset"):
        instances = [each for each in cluster.instances if each.subject.replicaset == replicaset]
    else:
        instances = [each for each in cluster.instances if each.name in finding.witnesses]
    places = ((each.name, each.host or each.address) for each in instances)
    message = finding.message
    # A PostgreSQL server goes by its address, which the message may have given already.
    return [
        name if name.startswith(f"{host}:") else f"{name} on {host}"
        for name, host in places
        if host and not (name.startswith(f"{host}:") and name in message)
    ]


def _one_line(text: str, most_bytes: int) -> str:
    """A line break in a name could otherwise pass for the start of our own next step."""
    text = " ".join(text.splitlines())
    encoded = text.encode()
    return text if len(encoded) <= most_bytes else encoded[: most_bytes - 3].decode(errors="ignore") + "..."
