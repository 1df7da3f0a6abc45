"""Our pattern against prometheus_client's parser."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from product import RECORDINGS, samples
from shardwatch.systems.picodata.metrics_page import parse, table_sizes
from shardwatch.transports import recording_file

SIZES = ("tnt_space_len", "tnt_space_bsize", "tnt_space_total_bsize")
ALWAYS = {"tnt_read_only", "tnt_info_uptime", "tnt_info_vclock", "tnt_slab_quota_size", "tnt_replication_status"}


def assert_agrees(page):
    theirs, ours = samples(page), parse(page)
    assert list(table_sizes(page)) == [{s.labels["name"]: s.value for s in theirs if s.name == name} for name in SIZES]
    assert {ours.instance_name} == {
        sample.labels.pop("instance_name") for sample in theirs if sample.name in ALWAYS | {*ours.samples}
    }
    for name in ALWAYS | {*ours.samples}:
        assert ours.samples.get(name, []) == [(s.labels, s.value) for s in theirs if s.name == name]
    assert ours.bad_lines == 0


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(RECORDINGS.glob("picodata/*.json.gz")) if "audit" not in path.name],
    ids=lambda p: p.name,
)
def test_it_agrees_with_the_library_on_every_recording(path):
    frames = recording_file.load(path).frames
    for server in frames[len(frames) // 2].servers:
        if "/metrics" in server.replies:
            assert_agrees(server.replies["/metrics"]["body"].encode())


def test_it_agrees_on_a_real_page_of_a_thousand_tables():
    assert_agrees(gzip.decompress((RECORDINGS / "picodata/metrics-1000-tables.txt.gz").read_bytes()))


names = st.lists(st.sampled_from(['"', "\\", "\n", "n", "}", " ", ",", 'name="', "я", "%s", "1"]), min_size=1).map(
    "".join
)


@given(st.dictionaries(names, st.integers(0, 2**40)), names)
def test_any_name_keeps_its_own_value(rows, instance):
    registry = CollectorRegistry()
    gauge = Gauge("tnt_space_len", "Rows.", ["engine", "instance_name", "name"], registry=registry)
    for name, count in rows.items():
        gauge.labels("memtx", instance, name).set(count)
    assert table_sizes(generate_latest(registry))[0] == rows


@given(
    st.lists(
        st.binary(max_size=8) | st.sampled_from([b"\ntnt_space_len{", b"\ntnt_read_only{", b'name="', b'"} ', b"1e999"])
    )
)
def test_no_bytes_break_it(pieces):
    page = b"".join(pieces)
    assert parse(page).bad_lines <= page.count(b"\n") + 1
    assert len(table_sizes(page)) == 3


def test_bad_lines_are_counted_and_the_good_ones_kept():
    page = parse(b'x table: 0x1\ntnt_read_only{instance_name="a"} 1\ny 12ULL\ntnt_info_uptime{instance_name="a"} NaN\n')
    assert (page.bad_lines, page.value("tnt_read_only"), page.value("tnt_info_uptime")) == (2, 1, None)


def test_names_that_are_not_utf8_stay_distinct():
    page = b'tnt_space_len{name="\xff"} 1\ntnt_space_len{name="\xfe"} 2\n'
    assert table_sizes(page)[0] == {"\\xff": 1, "\\xfe": 2}
