"""Which replicasets each finding names, as its subject or in its words."""

import re
from collections.abc import Iterator, Sequence

from shardwatch.checks.finding import Finding
from shardwatch.model import Cluster, Subject

# Facts that name something else, which may be spelt like a replicaset.
_OTHER_NAMES = ("tier", "table", "variant", "reason", "cause", "operation")
_BETWEEN_NAMES = re.compile(r", | and | or ")


def findings_by_replicaset(cluster: Cluster, findings: Sequence[Finding]) -> dict[Subject, list[Finding]]:
    """Naming a member counts. The findings keep their order."""
    homes: dict[str, list[Subject]] = {}
    for replicaset in cluster.replicasets if findings else ():
        for name in {replicaset.name, *(member.name for member in replicaset.members)}:
            homes.setdefault(name, []).append(replicaset.subject)
    named: dict[Subject, list[Finding]] = {}
    for finding in findings:
        subjects = {subject for name in _names(finding) for subject in homes.get(name, ())}
        for subject in subjects:
            named.setdefault(subject, []).append(finding)
    return named


def _names(finding: Finding) -> Iterator[str]:
    """A fact is one name, a list of names, or a phrase."""
    yield from (finding.subject.replicaset, finding.subject.instance_name)
    for key in finding.check.fields.difference(_OTHER_NAMES):
        if isinstance(fact := finding.facts.get(key), str):
            yield fact
            yield from _BETWEEN_NAMES.split(fact)
            # In a phrase, a plain word or number is prose, even if a replicaset is called "coordinator" or "1".
            words = (word.strip(".,;:()") for word in fact.split())
            yield from (word for word in words if not word.isalpha() and not word.isdigit())
