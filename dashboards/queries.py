"""PromQL for the panels. Each exporter's answer is worked out alone, and the answers are merged last."""

from dataclasses import dataclass

from shardwatch.checks import CATALOGUE
from shardwatch.checks.catalogue import Check

EXPORTERS = 'job=~"$job", instance=~"$instance"'
CLUSTER = "cluster_name"
TIER = f"{CLUSTER}, tier"
REPLICASET = f"{TIER}, replicaset"
INSTANCE = f"{REPLICASET}, instance_name"
SUBJECT = "tier, replicaset, instance_name, table"
MOST_LINES = 10

# No figure on these dashboards is negative, so this can stand for "does not apply". Unknown is absent, or NaN.
NOT_APPLICABLE = -1
HEALTHY, PARTLY_CHECKED, NOTE, WARNING, CRITICAL, UNREACHABLE, NO_DATA = range(7)
SEVERITIES = {"info": NOTE, "warning": WARNING, "critical": CRITICAL}


def check_of(metric: str) -> Check:
    return next(check for check in CATALOGUE if check.metric == metric)


def constant(value: float | str, series: str) -> str:
    return f"({series}) * 0 + {value}"


def top(series: str, count: int = MOST_LINES) -> str:
    """The lines with the highest peaks. A bare topk would choose anew at each step, and draw hundreds."""
    return f"({series}) and topk({count}, max_over_time(({series})[$__range:$__interval] @ end()))"


@dataclass(frozen=True)
class Queries:
    selector: str

    def raw(self, metric: str, *matchers: str) -> str:
        return f"shardwatch_{metric}{{{', '.join([self.selector, *matchers])}}}"

    def merged(self, metric: str, by: str, *matchers: str) -> str:
        return f"max by ({by}) ({self.raw(metric, *matchers)})"

    def unknown(self, check: Check, *matchers: str) -> str:
        return self.raw("check_unknown", f'check="{check.name}"', *matchers)

    def judged(self, metric: str, how: str = "sum", *, check: Check | None = None) -> str:
        """One figure for a cluster. A 0 is believed only from an exporter that could judge every subject."""
        figure = f"{how} without ({SUBJECT}) ({self.raw(metric)})"
        if_known = f"unless ignoring (check, {SUBJECT}) {self.unknown(check or check_of(metric))}"
        return (
            f"max by ({CLUSTER}) ({figure} > 0 or ({figure} {if_known}))"
            f" or max by ({CLUSTER}) ({constant(NOT_APPLICABLE, self.raw('up') + ' == 1')} {if_known})"
        )

    def owned_buckets(self) -> str:
        owned = self.raw("replicaset_buckets", 'state=~"active|pinned"')
        return f"max by ({REPLICASET}) (sum without (state) ({owned}))"

    def findings(self, severity: str) -> str:
        """An exporter that is cut off finds the cluster unreachable. That counts only if no other can read it."""
        by = f"{CLUSTER}, check, severity, {SUBJECT}, fix"
        cut_off, others = (
            self.merged("finding_info", by, f'severity="{severity}"', f'check{match}"ClusterUnreachable"')
            for match in ("=", "!=")
        )
        return f"{others} or ({cut_off} unless on ({CLUSTER}) {self.raw('up')} == 1)"

    def unknown_checks(self) -> str:
        """The checks that no exporter can make in full."""
        exporters = f"count by ({CLUSTER}, check) (group without ({SUBJECT}) ({self.raw('check_unknown')}))"
        polling = f"count by ({CLUSTER}) ({self.raw('poll_timestamp_seconds')})"
        return f"{exporters} >= on ({CLUSTER}) group_left () {polling}"

    def status(self) -> str:
        up = self.merged("up", CLUSTER)
        worst_first = {
            UNREACHABLE: f"{up} == 0 and {self.merged('cluster_unreachable', CLUSTER)}",
            CRITICAL: f"group by ({CLUSTER}) ({self.findings('critical')})",
            WARNING: f"group by ({CLUSTER}) ({self.findings('warning')})",
            PARTLY_CHECKED: f"group by ({CLUSTER}) ({self.unknown_checks()})",
            HEALTHY: f"{up} == 1",
            # A cluster whose exporters have gone must not just leave the list.
            NO_DATA: f"max by ({CLUSTER}) (last_over_time({self.raw('up')}[1h]))",
        }
        return " or ".join(constant(code, series) for code, series in worst_first.items())

    def data_age(self) -> str:
        return f"clamp_min(time() - {self.merged('poll_timestamp_seconds', CLUSTER)}, 0)"


ALL_CLUSTERS = Queries(EXPORTERS)
# Matched with = so that a name stays text, whatever it would mean in a regular expression.
ONE_CLUSTER = Queries(f'{EXPORTERS}, cluster_name="$cluster"')
