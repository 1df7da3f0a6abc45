"""Grafana's JSON for the core panels that we use, with unknown drawn in words and a colour of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from dashboards.queries import EXPORTERS, NOT_APPLICABLE, ONE_CLUSTER, constant

Json = dict[str, Any]
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
UNKNOWN_COLOUR = "purple"
GRID_WIDTH = 24


@dataclass(frozen=True)
class Look:
    """How a figure is shown: its unit, words for some values, and a colour from each limit up."""

    unit: str = "locale"
    words: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    colours: Mapping[float, str] = field(default_factory=lambda: {0: "text"})

    def json(self) -> Json:
        words = {NOT_APPLICABLE: ("n/a", "text"), **self.words}
        values = {str(value): {"text": text, "color": colour} for value, (text, colour) in words.items()}
        unknown = {"match": "null+nan", "result": {"text": "unknown", "color": UNKNOWN_COLOUR}}
        # Grafana paints a panel without data in the colour of the first step, which is green by default.
        steps = [{"value": limit, "color": colour} for limit, colour in [(None, UNKNOWN_COLOUR), *self.colours.items()]]
        return {
            "unit": self.unit,
            "noValue": "unknown",
            "color": {"mode": "thresholds"},
            "mappings": [{"type": "value", "options": values}, {"type": "special", "options": unknown}],
            "thresholds": {"mode": "absolute", "steps": steps},
        }


NUMBER, BYTES, SECONDS, PERCENT = Look(), Look("bytes"), Look("s"), Look("percentunit")


def _panel(kind: str, title: str, about: str, size: tuple[int, int], targets: list[Json], **parts: Any) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "gridPos": dict(zip("wh", size, strict=True)),
        "datasource": DATASOURCE,
        "targets": [
            {"refId": name, "datasource": DATASOURCE, **target}
            for name, target in zip(ascii_uppercase, targets, strict=False)
        ],
        **parts,
    }


def _now(query: str, **more: str) -> Json:
    """Instant, since the last point of a range can be an old one that looks current."""
    return {"expr": query, "instant": True, "range": False, **more}


def _fields(defaults: Json, overrides: Sequence[Json] = ()) -> Json:
    return {"defaults": defaults, "overrides": list(overrides)}


_LAST = {"calcs": ["last"], "fields": "", "values": False}


def stat(title: str, about: str, query: str, look: Look = NUMBER, *, width: int = 3, name: str = "") -> Json:
    """With `name`, shows that label in the place of the value."""
    options = {
        "reduceOptions": _LAST,
        "colorMode": "value",
        "graphMode": "none",
        "textMode": "name" if name else "value",
    }
    targets = [_now(query, legendFormat=name or title)]
    return _panel("stat", title, about, (width, 4), targets, fieldConfig=_fields(look.json()), options=options)


def bars(title: str, about: str, query: str, legend: str, look: Look, *, width: int, most: float) -> Json:
    options = {"reduceOptions": _LAST, "orientation": "horizontal", "displayMode": "basic", "showUnfilled": True}
    # The display name makes Grafana label a bar even when it is the only one.
    fields = _fields({**look.json(), "min": 0, "max": most, "displayName": f"${{__field.labels.{legend}}}"})
    return _panel("bargauge", title, about, (width, 9), [_now(query)], fieldConfig=fields, options=options)


def graph(title: str, about: str, query: str, legend: str, unit: str = "short", *, width: int = 8) -> Json:
    """Unknown is a gap in the line."""
    custom = {"spanNulls": False, "lineInterpolation": "stepAfter", "showPoints": "never", "axisSoftMin": 0}
    fields = _fields(
        {"unit": unit, "noValue": "unknown or n/a", "color": {"mode": "palette-classic"}, "custom": custom}
    )
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    targets = [{"expr": query, "range": True, "legendFormat": legend}]
    return _panel(
        "timeseries", title, about, (width, 8), targets, fieldConfig=fields, options=options, maxDataPoints=240
    )


def timeline(title: str, about: str, query: str, legend: str, look: Look, *, height: int) -> Json:
    # Coloured by thresholds, a timeline would show ranges of numbers in the place of the words.
    fields = _fields({**look.json(), "color": {"mode": "fixed", "fixedColor": UNKNOWN_COLOUR}})
    legend_options = {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []}
    options = {"mergeValues": True, "showValue": "auto", "legend": legend_options}
    targets = [{"expr": query, "range": True, "legendFormat": legend}]
    size = (GRID_WIDTH, height)
    return _panel("state-timeline", title, about, size, targets, fieldConfig=fields, options=options, maxDataPoints=240)


def table(
    title: str,
    about: str,
    labels: Mapping[str, str],
    columns: Mapping[str, tuple[str, Look]],
    *,
    rows: str = "",
    width: int = GRID_WIDTH,
    height: int = 9,
) -> Json:
    """The first column decides which rows there are, and sorts them, highest first. No cell is left empty.

    `rows` is a shorter query that gives the same series as the first column's.
    """
    (first, (first_query, _)), *others = columns.items()
    rows = rows or first_query
    queries = [first_query, *(f"({query}) and ({rows}) or {constant('NaN', rows)}" for _, (query, _) in others)]
    values = [f"Value #{name}" for name in ascii_uppercase[: len(columns)]] if others else ["Value"]
    names = {**labels, **dict(zip(values, columns, strict=True))}
    order = [values[0], *labels, *values[1:]]
    transformations = [
        {"id": "merge", "options": {}},
        {"id": "filterFieldsByName", "options": {"include": {"names": order}}},
        {"id": "organize", "options": {"renameByName": names, "indexByName": {n: i for i, n in enumerate(order)}}},
    ]
    overrides = [
        _override(name, {**look.json(), "custom.cellOptions": {"type": "color-text"}, "custom.minWidth": 110})
        for name, (_, look) in columns.items()
    ]
    overrides.append(_override(first, {"custom.width": 140}))
    if "cluster_name" in labels:
        to = "/d/shardwatch-cluster?var-cluster=${__value.raw:percentencode}&${datasource:queryparam}&${job:queryparam}"
        overrides.append(_override(labels["cluster_name"], {"links": [{"title": "Open this cluster", "url": to}]}))
    prose = {"custom.minWidth": 400, "custom.inspect": True, "custom.wrapText": True}
    overrides += [_override(labels[label], prose) for label in ("message", "fix") if label in labels]
    return _panel(
        "table",
        title,
        about,
        (width, height),
        [_now(query, format="table") for query in queries],
        fieldConfig=_fields({"noValue": "unknown", "custom": {"filterable": True, "align": "left"}}, overrides),
        options={"showHeader": True, "cellHeight": "sm", "sortBy": [{"displayName": first, "desc": True}]},
        transformations=transformations,
    )


def _override(name: str, properties: Json) -> Json:
    listed = [{"id": key, "value": value} for key, value in properties.items()]
    return {"matcher": {"id": "byName", "options": name}, "properties": listed}


def _variable(name: str, label: str, series: str, of: str, *, many: bool) -> Json:
    everything = {"allValue": ".*", "current": {"text": "All", "value": "$__all"}} if many else {}
    return {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": DATASOURCE,
        "query": f"label_values({series}, {of})",
        "refresh": 2,  # when the time range changes
        "sort": 1,
        "multi": many,
        "includeAll": many,
        **everything,
    }


def _events() -> Json:
    """A series' value is its event's time, so a mark is exact whatever the step."""
    recent = f"max_over_time({ONE_CLUSTER.raw('event_timestamp_seconds')}[$__interval])"
    return {
        "name": "Events",
        "enable": True,
        "iconColor": "blue",
        "datasource": DATASOURCE,
        "expr": f"max by (kind, message) ({recent}) * 1000",
        "step": "1m",
        "useValueForTime": True,
        "titleFormat": "{{kind}}",
        "textFormat": "{{message}}",
    }


def dashboard(name: str, about: str, rows: Mapping[str, Sequence[Json]], *, one_cluster: bool = True) -> Json:
    """Lays the panels of each row out from left to right."""
    panels: list[Json] = []
    bottom = 0
    for title, row in rows.items():
        x = GRID_WIDTH
        heading = {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": {"w": x, "h": 1}}
        for panel in [heading, *row]:
            size: Any = panel["gridPos"]
            if x + size["w"] > GRID_WIDTH:
                x, y = 0, bottom
            panels.append({"id": len(panels) + 1, **panel, "gridPos": {"x": x, "y": y, **size}})
            x, bottom = x + size["w"], max(bottom, y + size["h"])
    variables = [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
        _variable("job", "Job", "shardwatch_up", "job", many=True),
        _variable("instance", "Exporter", 'shardwatch_up{job=~"$job"}', "instance", many=True),
    ]
    if one_cluster:
        variables.append(_variable("cluster", "Cluster", f"shardwatch_up{{{EXPORTERS}}}", "cluster_name", many=False))
    siblings = {"type": "dashboards", "title": "shardwatch", "tags": ["shardwatch"], "icon": "", "tooltip": ""}
    return {
        "uid": f"shardwatch-{name.lower()}",
        "title": f"shardwatch: {name}",
        "description": about,
        "tags": ["shardwatch"],
        "schemaVersion": 39,
        "editable": True,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "links": [{**siblings, "includeVars": True, "keepTime": True, "asDropdown": False, "targetBlank": False}],
        "annotations": {"list": [_events()] if one_cluster else []},
        "templating": {"list": variables},
        "panels": panels,
    }
