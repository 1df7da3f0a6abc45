"""A report as text, with bars for the distribution."""

import os
import re
import textwrap
from collections.abc import Iterator
from datetime import datetime

import click

from shardwatch.outputs.report import Json
from shardwatch.text.wording import UNITS

_COLOURS = {"ok": "green", "info": "cyan", "warning": "yellow", "critical": "red", "unreachable": "red"}
_CODE = re.compile("`[^`]*`")
_JUST_FOUND = 15.0  # seconds: this run found it, so its age says nothing
_LONGEST_BAR = 30
_MOST_REPLICASETS = 40  # beyond this, only those furthest from their share


def printable(text: str) -> str:
    """A name from a cluster must not move the cursor."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def paint(text: str, kind: str) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=_COLOURS[kind], bold=True)


def show(report: Json, width: int) -> None:
    click.echo("\n\n".join("\n".join(_cluster(cluster, width)) for cluster in report["clusters"]))


def _cluster(cluster: Json, width: int) -> Iterator[str]:
    name, verdict = printable(cluster["name"]), cluster["verdict"]
    if verdict == "unreachable":
        for finding in cluster["findings"]:
            if finding["check"] == "ClusterUnreachable":
                yield f"{paint('UNREACHABLE', verdict)} {name}: {printable(finding['message'] + ' ' + finding['fix'])}"
            else:
                yield from _finding(finding, cluster, width)
        if not any(finding["check"] == "ClusterUnreachable" for finding in cluster["findings"]):
            yield f"{paint('UNREACHABLE', verdict)} {name}: {printable(cluster['waiting_for'][0])}"
        return
    yield f"{paint(verdict.upper(), verdict)} {name} ({cluster['system']})"
    if cluster["recording"]:
        yield wrap(cluster["recording"], width, "  Recorded: ")
    for tier in cluster["tiers"]:
        yield ""
        yield from _tier(tier, width)
    for finding in cluster["findings"]:
        yield from _finding(finding, cluster, width)
    reasons: dict[str, list[str]] = {}
    for unknown in cluster["unknown"]:
        reasons.setdefault(unknown["why"] + (f" ({unknown['of']})" if unknown["of"] else ""), []).append(
            unknown["check"]
        )
    if reasons:
        yield "\nNot known"
        yield from (wrap(f"{', '.join(checks)}: {why}", width, "  - ") for why, checks in reasons.items())
    yield "" if cluster["findings"] else "\nNo findings."
    yield (
        "Nothing stands in the way of a load."
        if cluster["ready"]
        else wrap(f"Not ready to load data. {cluster['waiting_for'][0]}", width, "")
    )


def _finding(finding: Json, cluster: Json, width: int) -> Iterator[str]:
    age = cluster["polled_at"] - datetime.fromisoformat(finding["since"]).timestamp()
    since = f", for {UNITS['duration'](age)}" if age > _JUST_FOUND else ""
    yield f"\n{paint(finding['severity'].upper(), finding['severity'])} {finding['check']}{since}"
    yield wrap(finding["message"], width)
    if finding["unknown"]:
        yield wrap(f"That is how it was last seen. It cannot be judged now: {finding['unknown_because']}.", width)
    yield wrap(finding["fix"], width, "  Next: ")


def wrap(text: str, width: int, first: str = "  ") -> str:
    """Code in backticks stays on one line, so that it can be copied."""
    unbreakable = _CODE.sub(lambda code: code[0].replace(" ", "\0"), printable(text))
    indent = " " * len(first)
    wrapper = textwrap.TextWrapper(min(width, 110), first, indent, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(unbreakable).replace("\0", " ")


def _tier(tier: Json, width: int) -> Iterator[str]:
    facts = [f"{tier['bucket_count']:,} buckets"] if tier["bucket_count"] else []
    facts += [f"replication factor {tier['replication_factor']}"] if tier["replication_factor"] else []
    yield textwrap.fill(", ".join([f"Tier {printable(tier['name'])}", *facts]), width)
    replicasets = shown = tier["replicasets"]
    figure, shares = _shares(tier)
    if len(replicasets) > _MOST_REPLICASETS:
        shown = sorted(replicasets, key=lambda each: -abs(shares.get(each["name"], 9) - (each["fair_share"] or 0)))
        shown = shown[:_MOST_REPLICASETS]
    heading, *lines = _table([_cells(each, tier) for each in shown], width)
    room = min(width - len(heading) - 8, _LONGEST_BAR)
    largest = max([*shares.values(), *(each["fair_share"] or 0 for each in replicasets)], default=0)
    has_bars = room >= 8 and largest > 0 and bool(shares)
    legend = f"  {figure} (| is fair)"
    yield heading + (legend if has_bars and len(heading + legend) <= width else "")
    for line, each in zip(lines, shown, strict=True):
        if each["offline"]:
            yield f"{line}  {paint('OFFLINE', 'critical')}"
        elif has_bars and (share := shares.get(each["name"])) is not None:
            bar = _bar(share / largest, each["fair_share"] and each["fair_share"] / largest, room)
            yield f"{line}  {bar} {share:4.0%}"
        else:
            yield line if each["purpose"] == "storage" else f"{line}  {each['purpose']}"
    if len(shown) < len(replicasets):
        yield f"  and {len(replicasets) - len(shown)} more that are nearer their share; --format json lists all"
    if tier["capacity"]:
        yield wrap(tier["capacity"]["summary"], width, "  Capacity: ")


def _shares(tier: Json) -> tuple[str, dict[str, float]]:
    """What the bars show, and each replicaset's share of it. Bytes need every figure; buckets have a known total."""
    storages = [each for each in tier["replicasets"] if each["purpose"] == "storage"]
    sizes = {each["name"]: each["data_bytes"] for each in storages}
    if None not in sizes.values() and (total := sum(sizes.values())):
        return "data", {name: size / total for name, size in sizes.items()}
    counted = [each for each in storages if tier["bucket_count"] and each["buckets"] is not None]
    return "buckets", {each["name"]: each["buckets"] / tier["bucket_count"] for each in counted}


def _table(rows: list[tuple[str, ...]], width: int) -> list[str]:
    """With its heading, and without the columns that do not fit."""
    heading = ("replicaset", "up", "weight", "buckets", "rows", "data")
    columns = {column[0]: column for column in zip(heading, *rows, strict=True)}
    widths = {title: max(map(len, column)) for title, column in columns.items()}
    for dispensable in ("weight", "data", "rows"):
        if sum(2 + widths[title] for title in columns) + len("  OFFLINE") > width:
            del columns[dispensable]
    names = [name.ljust(widths["replicaset"]) for name in columns.pop("replicaset")]
    figures = [[cell.rjust(widths[title]) for cell in column] for title, column in columns.items()]
    return ["  " + "  ".join(cells) for cells in zip(names, *figures, strict=True)]


def _cells(replicaset: Json, tier: Json) -> tuple[str, ...]:
    absent = "?" if replicaset["purpose"] == "storage" else "-"
    up = sum(instance["state"] == "up" for instance in replicaset["instances"])

    def cell(key: str, unit: str) -> str:
        return absent if replicaset[key] is None else UNITS[unit](replicaset[key])

    return (
        printable(replicaset["name"]),
        f"{up}/{len(replicaset['instances'])}",
        absent if replicaset["weight"] is None else f"{replicaset['weight']:g}",
        "-" if tier["bucket_count"] == 0 else cell("buckets", "count"),
        cell("rows", "count"),
        cell("data_bytes", "bytes"),
    )


def _bar(filled: float, fair: float | None, room: int) -> str:
    cells = list(("#" * round(filled * (room - 1))).ljust(room - 1, "."))
    cells.insert(round((fair or 0) * (room - 1)), " " if fair is None else "|")
    return "".join(cells)
