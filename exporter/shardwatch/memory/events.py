"""One line of a cluster's history."""

from datetime import UTC, datetime
from typing import Any

import msgspec


class Event(msgspec.Struct, frozen=True):
    time: float  # Unix time
    cluster: str
    kind: str
    labels: dict[str, str]
    message: str
    check: str = ""  # with `severity`, for an event in the life of a finding
    severity: str = ""

    def as_json(self) -> dict[str, Any]:
        fields = {"time": iso_time(self.time), "cluster": self.cluster, "kind": self.kind}
        of_finding = {"check": self.check, "severity": self.severity} if self.check else {}
        return {**fields, **of_finding, "labels": self.labels, "message": self.message}


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
