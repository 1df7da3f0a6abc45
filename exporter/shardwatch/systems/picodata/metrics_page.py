"""The few samples that we need from an instance's own /metrics.

prometheus_client's parser reads every line, which takes 40 times as long, and gives up at the first bad one.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

_QUOTED = rb'[^"\\\n]*(?:\\.[^"\\\n]*)*'
_LABEL = re.compile(rb'(\w+)="(' + _QUOTED + rb')"')
_FAMILIES = (
    rb"tnt_(?:read_only|info_(?:uptime|lsn|vclock)|replication_(?:status|lag)|synchro_queue_owner|net_requests_current"
    rb"|slab_(?:system_)?(?:quota_size|quota_used|arena_used|items_size|items_used))"
    rb"|pico_(?:raft_(?:term|applied_index|commit_index)|storage_1st_requests_total"
    rb"|sql_(?:local_query_total|query_total|query_errors_total|query_duration_sum))"
)
_SAMPLE = re.compile(rb"\n(" + _FAMILIES + rb")\{(.*)\} (\S+)")
_READ_LINE = re.compile(rb"\n(?:" + _FAMILIES + rb"|tnt_space_(?:len|bsize|total_bsize))\{.*")
_SIZES = {
    prefix: re.compile(
        re.escape(prefix) + rb'(?:(?!name=)\w+="' + _QUOTED + rb'",)*name="(' + _QUOTED + rb')".*\} (\S+)'
    )
    for prefix in (b"\ntnt_space_len{", b"\ntnt_space_bsize{", b"\ntnt_space_total_bsize{")
}
_BAD_LINE = re.compile(rb"\n(?![#\n]|\Z|.* (?:[-+0-9.eE]+|[-+]?(?i:inf|nan))\r?$)", re.MULTILINE)
_ESCAPE = re.compile(rb"\\(.)")

Labels = Mapping[str, str]
BySpace = Mapping[str, float | None]


class SpaceSizes(NamedTuple):
    rows: BySpace
    tuple_bytes: BySpace
    total_bytes: BySpace  # with indexes


class MetricsPage(NamedTuple):
    instance_name: str | None
    samples: Mapping[str, list[tuple[Labels, float]]]
    bad_lines: int

    def value(self, family: str) -> float | None:
        return self.samples[family][0][1] if family in self.samples else None

    def total(self, family: str) -> float:
        """Of a counter, which is absent until it is first used."""
        return sum(value for _, value in self.samples.get(family, ()))


def parse(page: bytes) -> MetricsPage:
    page = _from_line_start(page)
    samples: defaultdict[str, list[tuple[Labels, float]]] = defaultdict(list)
    name = None
    for family, raw_labels, raw_value in _SAMPLE.findall(page):
        labels = {_text(key): _text(value) for key, value in _LABEL.findall(raw_labels)}
        name = labels.pop("instance_name", name)
        if (value := _number(raw_value)) is not None:
            samples[family.decode()].append((labels, value))
    return MetricsPage(name, dict(samples), len(_BAD_LINE.findall(page)))


def table_sizes(page: bytes) -> SpaceSizes:
    page = _from_line_start(page)
    figures = []
    for prefix, pattern in _SIZES.items():
        # A family's lines stand together, so the pattern need not walk the rest of the page.
        end = page.find(b"\n", page.rfind(prefix) + 1)
        found = pattern.findall(page, max(page.find(prefix), 0), end if end >= 0 else len(page))
        figures.append(
            {
                _text(name): int(value) if value.isdigit() and len(value) < 20 else _number(value)
                for name, value in found
            }
        )
    return SpaceSizes(*figures)


def lines_that_we_read(page: object) -> str:
    """For a recording. A plugin may put anything on the page."""
    lines = _READ_LINE.findall(_from_line_start(str(page).encode(errors="backslashreplace")))
    return (b"".join(lines).lstrip() + b"\n").decode()


def _from_line_start(page: bytes) -> bytes:
    return page if page.startswith((b"#", b"\n")) else b"\n" + page


@lru_cache(maxsize=32_768)
def _text(raw: bytes) -> str:
    return _ESCAPE.sub(lambda escape: b"\n" if escape[1] == b"n" else escape[1], raw).decode(errors="backslashreplace")


def _number(raw: bytes) -> float | None:
    try:
        value = float(raw)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
