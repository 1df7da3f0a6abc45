"""How long Prometheus takes over the dashboards' queries and the rule groups, for one large cluster.

Run it from the top of the checkout: PYTHONPATH=tests python -m benchmarks.prometheus_queries
"""

import json
import statistics
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from product import ROOT, page_of, replayed
from programs import eventually
from screens import DASHBOARDS, STEP, panels, prometheus, run
from standin import Synthetic

HOUR = 3600
SAMPLE_EVERY = 30  # seconds. Scrapes are closer, but an hour of those is gigabytes of text to backfill.


def _exporter_page(instances: int, tables: int) -> bytes:
    cluster = Synthetic(instances, tables=tables, bucket_count=30_000)
    cluster.frame()
    cluster.frame()
    return page_of(replayed(cluster, name="large"))


def _rule_groups(url: str) -> dict[str, float] | None:
    """Each group's last evaluation, once all have had one."""
    with urlopen(f"{url}/api/v1/rules", timeout=60) as reply:
        groups = json.load(reply)["data"]["groups"]
    if errors := [rule["lastError"] for group in groups for rule in group["rules"] if rule["health"] == "err"]:
        raise RuntimeError(errors)
    seconds = {group["name"]: group["evaluationTime"] for group in groups}
    return seconds if all(seconds.values()) else None


def _seconds(url: str, target: dict[str, str], now: int) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        run(url, target, cluster="large", seconds=HOUR, now=now)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def measure(instances: int = 1000, tables: int = 200) -> dict[str, object]:
    """Over an hour of one exporter's page. The rules are evaluated meanwhile, as they would be."""
    page = _exporter_page(instances, tables)
    now = int(time.time()) // STEP * STEP
    # History runs on past `now`, since the rules are evaluated by the real clock.
    scrapes = [("shardwatch", "a", page, range(now - HOUR, now + 600, SAMPLE_EVERY))]
    with (
        tempfile.TemporaryDirectory() as directory,
        prometheus(Path(directory), scrapes, [ROOT / "rules/shardwatch.rules.yml"]) as url,
    ):
        queries = [
            (_seconds(url, target, now), dashboard, panel["title"])
            for dashboard in DASHBOARDS
            for panel in panels(dashboard)
            for target in panel["targets"]
        ]
        groups = eventually(lambda: _rule_groups(url), timeout=400, interval=1)
    slowest, dashboard, title = max(queries)
    return {
        "series": sum(not line.startswith(b"#") for line in page.splitlines()),
        "slowest_panel": f"{dashboard}: {title}",
        "slowest_panel_query_seconds": slowest,
        "dashboard_seconds": {name: sum(each[0] for each in queries if each[1] == name) for name in DASHBOARDS},
        "rule_group_seconds": groups,
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
