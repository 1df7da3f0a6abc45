import asyncio
import gc
import gzip
import re
import socket
import subprocess
import sys
import threading
import time
import weakref
from dataclasses import replace
from urllib.parse import urljoin

import pytest
from structlog.testing import capture_logs

from programs import eventually
from shardwatch.errors import UsageError
from shardwatch.memory import Event
from shardwatch.outputs.report import report
from shardwatch.web import routes
from shardwatch.web.cache import PageCache
from shardwatch.web.server import parse_listen_address
from web.exhibit import Fleet, serving, snapshot_of


@pytest.fixture(scope="module")
def shop():
    return snapshot_of("replicaset-stopped", 2)


@pytest.fixture(scope="module")
def site(shop):
    with serving(Fleet(shop, missing=["new one"])) as site:
        yield site


@pytest.mark.parametrize(
    ("accepted", "packed"),
    [
        ("gzip", True),
        ("br, GZIP;q=0.5", True),
        ("*", True),
        ("identity;q=0.2, gzip ; q=0.3", True),
        ("", False),
        ("gzip;q=0", False),
        ("gzip;q=0.000, *", False),
        ("gzip;q=0.5, identity", False),
        ("notgzip, zstd", False),
        ("gzip;q=high", False),
    ],
)
def test_metrics_are_compressed_only_for_those_who_prefer_it(site, accepted, packed):
    reply = site.ask("/metrics", headers={"Accept-Encoding": accepted})
    assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert reply.headers["Content-Encoding"] == ("gzip" if packed else None)
    assert (gzip.decompress(reply.body) if packed else reply.body).count(b"shardwatch_up") == 2


def test_a_probe_is_of_one_configured_cluster(site):
    assert site.ask("/probe?target=new+one").body == b'shardwatch_up{cluster_name="new one"} 1\n'
    assert [site.ask(path).status for path in ("/probe?target=other", "/probe?target=", "/probe")] == [404, 404, 400]


def test_the_status_is_the_report_and_names_the_clusters_that_it_lacks(site, shop):
    assert site.ask("/api/v1/status").json() == report([shop]) | {"no_data": ["new one"]}
    assert site.ask("/api/v1/status?cluster=shop").json() == report([shop]) | {"no_data": []}


@pytest.mark.parametrize("path", ["/?cluster=x", "/sd?cluster=x", "/api/v1/status?cluster=x", "/static/../routes.py"])
def test_what_is_not_there_is_404(site, path):
    assert site.ask(path).status == 404


def test_events_by_cluster_age_and_number(shop):
    fleet, now = Fleet(shop), time.time()
    fleet.history = [Event(now - 7200, "gone", "left", {}, "a"), *(Event(now, "shop", "joined", {}, n) for n in "bc")]
    with serving(fleet) as site:

        def messages(query):
            return "".join(event["message"] for event in site.ask(f"/api/v1/events?{query}").json()["events"])

        assert list(map(messages, ["", "cluster=shop", "cluster=gone", "since=1h", "limit=1"])) == [
            "abc",
            "bc",
            "a",
            "bc",
            "c",
        ]
        wrong = ["since=1", "limit=0", "limit=999999", "cluster=never"]
        assert [site.ask(f"/api/v1/events?{query}").status for query in wrong] == [400, 400, 400, 404]


def test_every_link_of_the_runbooks_opens(site):
    seen, waiting = set(), {"/runbooks/", "/runbooks/unheard-of/ShardwatchReplicasetOffline"}
    while waiting:
        seen.add(path := waiting.pop())
        reply = site.ask(path)
        assert reply.status == 200, path
        links = {urljoin(path, link) for link in re.findall(r'(?:href|src)="([^"#:]+)"', reply.body.decode())}
        waiting |= links - seen - {"/"}
    assert "/runbooks/citus/ShardwatchReplicasetOffline" in seen
    assert site.ask("/runbooks/citus/ShardwatchNothing").status == 404


def test_healthy_and_ready():
    fleet = Fleet()
    with serving(fleet) as site:
        assert site.ask("/-/ready").status == 200
        fleet.is_ready = False
        assert (site.ask("/-/healthy").status, site.ask("/-/ready").status) == (200, 503)


def test_reload_is_off_unless_enabled(site):
    assert site.ask("/-/reload", "POST").status == 403


def test_reload():
    outcomes = [None, "shardwatch.yml:3: wrong"]

    async def reload():
        return outcomes.pop(0)

    with serving(Fleet(), reload=reload) as site:
        assert site.ask("/-/reload").status == 405
        assert site.ask("/-/reload", "POST", {"Origin": "https://example.org"}).status == 403
        assert site.ask("/-/reload", "POST").status == 200
        failed = site.ask("/-/reload", "PUT")
    assert failed.status == 500
    assert b"shardwatch.yml:3: wrong" in failed.body


def test_another_telemetry_path():
    with serving(Fleet(missing=["a"]), telemetry_path="/stats/all") as site:
        assert (site.ask("/stats/all").status, site.ask("/metrics").status) == (200, 404)
        assert b'href="./stats/all"' in site.ask("/").body


@pytest.mark.parametrize("path", ["metrics", "/", "/sd", "/{name}", "/a/../b", "//a"])
def test_a_telemetry_path_that_cannot_work(path):
    with pytest.raises(UsageError, match=r"--web\.telemetry-path"), serving(Fleet(), telemetry_path=path):
        pass


def test_forms_of_a_listen_address():
    forms = {":10301": (None, 10301), "[::1]:0": ("::1", 0), "localhost:80": ("localhost", 80)}
    assert {text: parse_listen_address(text) for text in forms} == forms
    for text in ("10301", "localhost", "::1:80", "a:65536", "http://a:80", ""):
        with pytest.raises(UsageError, match="must be host:port"):
            parse_listen_address(text)


def test_every_address_is_served_and_logged():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with capture_logs() as logs, serving(Fleet(), listen=["127.0.0.1:0", "[::1]:0"]) as site:
        assert [site.ask("/-/healthy", place=place).status for place in (0, 1)] == [200, 200]
    assert [entry["address"] for entry in logs] == [str(place) for place in site.places]


def test_a_busy_address(site):
    busy = str(site.places[0])
    with pytest.raises(UsageError, match=f"{busy}: Address already in use"), serving(Fleet(), listen=[busy]):
        pass


def test_a_malformed_request_is_not_quoted_in_the_log(site, caplog):
    with capture_logs() as logs, socket.create_connection((site.places[0].host, site.places[0].port)) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nAuthorization: Basic bWFya2Vy\x00\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert [entry["log_level"] for entry in logs] == ["debug"]
    assert "bWFya2Vy" not in f"{logs}{caplog.text}"


def test_scrapes_go_on_while_a_page_is_built_and_it_is_built_once(shop, monkeypatch):
    started, finish, builds = threading.Event(), threading.Event(), []

    def slow_report(snapshot):
        builds.append(snapshot.taken)
        started.set()
        finish.wait(60)
        return {"taken": snapshot.taken}

    monkeypatch.setattr(routes, "cluster_report", slow_report)
    fleet = Fleet(replace(shop, taken=1))
    with serving(fleet) as site:
        impatient = site.connect()
        impatient.request("GET", "/api/v1/status")
        assert started.wait(60)
        assert site.ask("/metrics").status == 200
        impatient.close()
        finish.set()
        assert site.ask("/api/v1/status").json()["clusters"] == [{"taken": 1}]
        fleet.shown = [replace(shop, taken=2)]
        assert [site.ask("/api/v1/status").json()["clusters"] for _ in range(2)] == [[{"taken": 2}]] * 2
    assert builds == [1, 2]


async def test_a_page_goes_with_its_snapshot_and_a_failure_is_not_kept(shop):
    class Page:
        pass

    cache, snapshot = PageCache(), replace(shop)
    with pytest.raises(ZeroDivisionError):
        await cache.get("page", [snapshot], lambda: 1 / 0)
    page = weakref.ref(await cache.get("page", [snapshot], Page))
    await asyncio.sleep(0)
    assert page() is not None
    del snapshot
    await asyncio.to_thread(eventually, lambda: gc.collect() >= 0 and page() is None)
    cache.close()


def test_serving_loads_no_library_that_only_some_need():
    script = "import shardwatch.web.server, sys; assert not {'jinja2', 'bcrypt', 'yaml'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
