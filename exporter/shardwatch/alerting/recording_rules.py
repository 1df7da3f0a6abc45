"""The recording rules that merge a pair of exporters, and carry a finding over the times when nobody can judge it.

Each exporter that reports a cluster is one vote that a finding is over, unless it still finds it or cannot judge it.
A finding that gets no vote stays in `shardwatch:finding:age_seconds`, which is the one series that alerts read.
"""

import zlib
from typing import Any

from shardwatch.alerting.promql import series
from shardwatch.settings import RuleSettings

LONGEST_GAP = 150.0  # seconds that a pending alert can ride out: one failed scrape at Prometheus's stock interval

Rule = dict[str, Any]

_BELOW_TIER = "replicaset, instance_name, table"
_SUBJECT = f"tier, {_BELOW_TIER}"
_NOTHING_BELOW_TIER = 'replicaset="", instance_name="", table=""'
_WORDS = "message, fix, runbook_url, status_url"
# Of a finding's labels, those that a cluster's own series lack.
FINDING_LABELS = f"alertname, check, severity, {_SUBJECT}"


class Recorded:
    """The rules for one selector. Those for another get other names, so that both can run in one Prometheus."""

    def __init__(self, settings: RuleSettings) -> None:
        self._selector = settings.selector
        self._replicas = settings.replica_labels
        prefix = f"shardwatch_{zlib.crc32(self._selector.encode()):08x}" if self._selector else "shardwatch"
        self.age = f"{prefix}:finding:age_seconds"
        self.text = f"{prefix}:finding:text"
        self.configured = f"{prefix}:cluster:configured"
        self._found = f"{prefix}:finding:found"
        self._known = f"{prefix}:finding:known"
        self._votes = f"{prefix}:finding:votes"
        self._over = f"{prefix}:finding:over"
        self._retired = f"{prefix}:finding:retired"

    def exported(self, metric: str, *matchers: str) -> str:
        return series(f"shardwatch_{metric}", *matchers, self._selector)

    def merged(self, how: str, expression: str, *more_labels: str) -> str:
        """One series for all the exporters of a cluster, with the user's own labels."""
        return f"{how} without ({', '.join([*self._replicas, *more_labels])}) ({expression})"

    def fast_rules(self) -> list[Rule]:
        """In the order in which they depend on each other."""
        found = self.merged("max", self.exported("finding", 'evidence!="none"'))
        return [
            {"record": self._found, "expr": _with_alertname(found)},
            {"record": self._known, "expr": f"0 * max without (evidence) ({self._found} or {self.age})"},
            *self._vote_rules(),
            {"record": self._over, "expr": f"sum without (vote) ({self._votes})"},
            {"record": self.age, "expr": self._age()},
            {"record": self.text, "expr": self._text()},
        ]

    def slow_rules(self) -> list[Rule]:
        reported = self.merged("max", f"present_over_time({self.exported('up')}[1d])")
        return [{"record": self._retired, "expr": f"{self.age}\nunless ignoring ({FINDING_LABELS})\n  {reported}"}]

    def _vote_rules(self) -> list[Rule]:
        # An exporter that cannot judge the whole cluster loses its vote once, not again for a tier or a subject.
        whole_cluster = ('tier=""', _NOTHING_BELOW_TIER)
        unless_whole_cluster = (
            f"\n    unless ignoring (severity, evidence, {_SUBJECT})"
            f"\n    {series('shardwatch_check_unknown', *whole_cluster)}"
        )
        found = self.exported("finding", 'evidence!="none"') + unless_whole_cluster
        tier = self.exported("check_unknown", 'tier!=""', _NOTHING_BELOW_TIER) + unless_whole_cluster
        subject = (
            f"{self.exported('check_unknown')}\n    unless {series('shardwatch_check_unknown', _NOTHING_BELOW_TIER)}"
            + unless_whole_cluster
        )
        return [
            self._vote("reports", "+", FINDING_LABELS, self.exported("poll_timestamp_seconds")),
            self._vote("finds_it", "-", "alertname", found, "evidence"),
            self._vote("subject_unknown", "-", "alertname, severity", subject),
            self._vote("tier_unknown", "-", f"alertname, severity, {_BELOW_TIER}", tier),
            self._vote(
                "cluster_unknown",
                "-",
                f"alertname, severity, {_SUBJECT}",
                self.exported("check_unknown", *whole_cluster),
            ),
            self._vote("passed_all_the_same", "+", "alertname", self.exported("check_passed")),
        ]

    def _vote(self, name: str, sign: str, ignored: str, exporters: str, *more_labels: str) -> Rule:
        count = self.merged("count", f"\n    {exporters}\n  ", *more_labels)
        expression = f"{self._known}\n{sign} ignoring ({ignored}) group_left ()\n  {count}"
        return {"record": self._votes, "expr": expression, "labels": {"vote": name}}

    def _age(self) -> str:
        """Seconds since it was last found. An alert that already fires does not age, so no gap resolves it."""
        age, found, over = self.age, self._found, self._over
        # A scrape that lands between two of the rules can give a stray vote, so a firing alert needs two in a row.
        return (
            "0 * max without (evidence) (\n"
            f'  {found}{{evidence="cluster"}}\n'
            f"  or {found} and ignoring (evidence) {over} <= 0\n"
            ")\n"
            f'or 0 * {age} and ignoring (check, alertstate, alertgroup) ALERTS{{alertstate="firing"}}\n'
            f"  unless ({over} > 0 and {over} offset 1s > 0)\n"
            f"  unless {self._retired}\n"
            f"or {age} + time() - timestamp({age}) <= {LONGEST_GAP:g}\n"
            f"  unless {over} > 0"
        )

    def _text(self) -> str:
        """The exporters' words, or else the last ones while the finding stays."""
        exported = _with_alertname(self.merged("max", self.exported("finding_text")))
        return f"{exported}\nor ignoring ({_WORDS})\n  ({self.text} and ignoring ({_WORDS}) {self.age})"


def _with_alertname(expression: str) -> str:
    return f'label_replace(\n  {expression},\n  "alertname", "Shardwatch$1", "check", "(.*)"\n)'
