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
# The first four are the values of shardwatch_health_level.
HEALTHY, PARTLY_CHECKED, WARNING, CRITICAL, UNREACHABLE, NO_DATA = range(6)
NOTE = 1  # among findings
SEVERITIES = {"info": NOTE, "warning": WARNING, "critical": CRITICAL}


def check_of(metric: str) -> Check:
    return next(check for check in CATALOGUE if check.metric == metric)


def constant(value: float | str, series: str) -> str:
    return f"({series}) * 0 + {value}" if value else f"({series}) * 0"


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
        does_not_apply = f"-({self.raw('up')} == 1)"
        unknown = f'shardwatch_check_unknown{{check="{(check or check_of(metric)).name}"}}'
        if_known = f"({figure} or {does_not_apply}) unless ignoring (check, {SUBJECT}) {unknown}"
        return f"max by ({CLUSTER}) ({figure} > 0 or {if_known})"

    def rate(self, counter: str) -> str:
        """By replicaset."""
        return f"sum by ({REPLICASET}) (max by ({INSTANCE}) (rate({self.raw(counter)}[$__rate_interval])))"

    def owned_buckets(self) -> str:
        owned = self.raw("replicaset_buckets", 'state=~"active|pinned"')
        return f"max by ({REPLICASET}) (sum without (state) ({owned}))"

    def trusted(self, series: str) -> str:
        """An exporter that is cut off keeps its old findings. They count only if no other can read the cluster."""
        best = f"{self.raw('up')} == on ({CLUSTER}) group_left () {self.merged('up', CLUSTER)}"
        return f"({series}) and on (job, instance, {CLUSTER}) {best}"

    def unknown_checks(self) -> str:
        """The checks that no exporter can make in full."""
        exporters = f"count by ({CLUSTER}, check) (group without ({SUBJECT}) ({self.raw('check_unknown')}))"
        polling = f"count by ({CLUSTER}) ({self.raw('poll_timestamp_seconds')})"
        return f"{exporters} >= on ({CLUSTER}) group_left () {polling}"

    def listed(self) -> str:
        """A cluster whose exporters have gone must not just leave the list."""
        return f"max by ({CLUSTER}) (last_over_time({self.raw('up')}[1h]))"

    def status(self) -> str:
        unreachable = constant(UNREACHABLE, self.merged("cluster_unreachable", CLUSTER))
        return f"{self.merged('health_level', CLUSTER)} or {unreachable} or {constant(NO_DATA, self.listed())}"

    def data_age(self) -> str:
        return f"clamp_min(time() - {self.merged('poll_timestamp_seconds', CLUSTER)}, 0)"


ALL_CLUSTERS = Queries(EXPORTERS)
# Matched with = so that a name stays text, whatever it would mean in a regular expression.
ONE_CLUSTER = Queries(f'{EXPORTERS}, cluster_name="$cluster"')
