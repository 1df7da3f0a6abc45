"""What a dashboard would show: pages of the exporter in a real Prometheus, and each panel's queries run on them."""

import contextlib
import json
import math
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from product import ROOT, page_of
from programs import eventually, free_port, program, running

DASHBOARDS = {
    path.stem.removeprefix("shardwatch-"): json.loads(path.read_text()) for path in ROOT.glob("dashboards/*.json")
}
NOW, STEP = 1_800_003_600, 15
OWN_PAGE = b"shardwatch_config_last_reload_successful{} 1\n"


def panels(dashboard):
    return [panel for panel in DASHBOARDS[dashboard]["panels"] if panel["type"] != "row"]


def page(snapshot, name):
    """The metrics of a poll that ended 3 s ago, under this cluster name."""
    findings = tuple(replace(finding, since=NOW - 60) for finding in snapshot.open_findings)
    settings = replace(snapshot.settings, name=name)
    return page_of(replace(snapshot, settings=settings, open_findings=findings, events=(), taken=NOW - 3, seconds=0.25))


@contextlib.contextmanager
def prometheus(directory: Path, scrapes, rule_files=()):
    """Yields the address of a Prometheus that has seen these (job, instance, page, times)."""
    with (directory / "history").open("wb") as history:
        for job, instance, text, times in scrapes:
            target = f'{{job="{job}",instance="{instance}",pod="{instance}",'.encode()
            for line in text.splitlines():
                if not line.startswith(b"#"):
                    sample = line.replace(b"{", target, 1).replace(b",}", b"}")
                    history.writelines(b"%s %d\n" % (sample, time) for time in times)
        history.write(b"# EOF\n")
    data, config, address = directory / "data", directory / "prometheus.yml", f"127.0.0.1:{free_port()}"
    backfill = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", directory / "history", data]
    subprocess.run(backfill, check=True, stdout=subprocess.DEVNULL)
    config.write_text(json.dumps({"rule_files": [str(path) for path in rule_files]}))
    flags = [f"--config.file={config}", f"--storage.tsdb.path={data}", f"--web.listen-address={address}"]
    with running([program("prometheus"), "--storage.tsdb.retention.time=100y", *flags], directory / "log"):
        eventually(lambda: urlopen(f"http://{address}/-/ready", timeout=30).status == 200)
        yield f"http://{address}"


def ask(url, endpoint, **form):
    try:
        with urlopen(f"{url}/api/v1/{endpoint}", urlencode(form).encode(), timeout=120) as reply:
            return json.load(reply)["data"]["result"]
    except HTTPError as error:
        raise AssertionError(f"{error.read().decode()}\n{form}") from None


def run(url, target, *, job=".*", cluster="", seconds=300, now=NOW):
    """Fills in the variables as Grafana does, and gives each series' labels and its value at the end, or None."""
    query = target["expr"]
    query = query.replace("$__rate_interval", f"{2 * STEP}s")
    for name, value in {"__range": f"{seconds}s", "__interval": f"{STEP}s", "job": job, "instance": ".*"}.items():
        query = query.replace(f"${name}", value)
    query = query.replace("$cluster", cluster.replace("\\", "\\\\"))
    if target.get("instant"):
        return [(each["metric"], float(each["value"][1])) for each in ask(url, "query", query=query, time=now)]
    lines = ask(url, "query_range", query=query, start=now - seconds, end=now, step=STEP)
    return [(each["metric"], float(each["values"][-1][1]) if each["values"][-1][0] == now else None) for each in lines]


def shown(value, config):
    """A number, or the word that the panel has for it."""
    if value is None or math.isnan(value):
        return "unknown"
    words = config.get("mappings", [{"options": {}}])[0]["options"]
    return words[f"{value:g}"]["text"] if f"{value:g}" in words else round(value, 3)


def legend(target, config, labels):
    text = config.get("displayName", "").replace("${__field.labels.", "{{").replace("}", "}}") or target["legendFormat"]
    for name, value in labels.items():
        text = text.replace(f"{{{{{name}}}}}", value)
    return text


def rows(panel, results):
    """A table as a list of rows by column title, sorted as the panel sorts them."""
    titles = panel["transformations"][-1]["options"]["renameByName"]
    table = {}
    for target, series in zip(panel["targets"], results, strict=True):
        title = titles.get("Value") or titles[f"Value #{target['refId']}"]
        override = next(each for each in panel["fieldConfig"]["overrides"] if each["matcher"]["options"] == title)
        config = {each["id"]: each["value"] for each in override["properties"]}
        for labels, value in series:
            named = {titles[name]: " ".join(text.split()) for name, text in labels.items() if name in titles}
            rank = math.inf if math.isnan(value) else -value
            key = frozenset(labels.items() - {("__name__", labels.get("__name__"))})
            table.setdefault(key, ((rank, *named.values()), named))[1][title] = shown(value, config)
    assert all(row.keys() == set(titles.values()) for _, row in table.values()), f"empty cells in {panel['title']}"
    return [row for _, row in sorted(table.values(), key=lambda each: each[0])]


def screen(url, dashboard, **variables):
    """Each panel by title: a value for a stat, rows for a table, and else the last values by legend."""
    seen = {}
    for panel in panels(dashboard):
        results = [run(url, target, **variables) for target in panel["targets"]]
        config = panel["fieldConfig"]["defaults"]
        if panel["type"] == "table":
            content = rows(panel, results)
        else:
            content = {legend(panel["targets"][0], config, labels): shown(v, config) for labels, v in results[0]}
            assert len(content) == len(results[0]), f"two series of {panel['title']} have one name"
            if panel["options"].get("textMode") == "value":
                content = content.get(panel["title"], "unknown")
        assert panel["title"] not in seen
        seen[panel["title"]] = content
    return seen
