"""What the shipped rules cost a real Prometheus on a large cluster: healthy, then with a tenth of it down.

PYTHONPATH=tests python -m benchmarks.rule_cost [--instances 1000] [--seconds 180]
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from alerting.stack import alertmanager, api, prometheus, query
from product import serving
from standin import StandIn, Synthetic


def report(title: str, server: str, seconds: float) -> None:
    """Each group's median evaluation time in the second half of the wait, once the short windows have filled."""
    time.sleep(seconds / 2)
    times: dict[tuple[str, float], dict[str, float]] = defaultdict(dict)
    for _ in range(int(seconds / 10)):
        time.sleep(5)
        for group in api(server, "/api/v1/rules")["data"]["groups"]:
            times[group["name"], group["interval"]][group["lastEvaluation"]] = group["evaluationTime"]
    medians = {group: statistics.median(each.values()) for group, each in times.items()}
    share = sum(median / interval for (_, interval), median in medians.items())
    groups = ", ".join(f"{name} {median * 1000:.0f} ms" for (name, _), median in medians.items())
    print(f"{title}, {len(query(server, 'ALERTS'))} active alerts: {groups}; {share:.1%} of a core", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--instances", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=180, help="for each of the two states")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory() as directory,
        StandIn(Synthetic(options.instances, factor=2, bucket_count=30_000)) as standin,
        serving(Path(directory), standin.address, password=standin.password) as exporter,
        alertmanager(Path(directory)) as (manager, _),
        prometheus(Path(directory), exporter, manager) as server,
    ):
        report("healthy", server, options.seconds)
        standin.cluster.stop(*standin.names[-(options.instances // 10) :])
        report("a tenth down", server, options.seconds)


if __name__ == "__main__":
    main()
