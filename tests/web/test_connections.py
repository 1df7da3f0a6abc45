import contextlib
import socket

import pytest

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.web import connections
from shardwatch.web.server import Listening, parse_external_url
from web.exhibit import Fleet, ask, serving


def connect(site):
    return socket.create_connection((site.places[0].host, site.places[0].port), timeout=60)


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHost"])
def test_a_client_that_never_finishes_a_request_is_dropped(sent, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 0.2)
    with serving(Fleet()) as site, connect(site) as client:
        client.sendall(sent)
        assert client.recv(100) == b""


def test_a_client_that_has_asked_once_is_kept_for_longer_and_then_dropped(monkeypatch):
    with serving(Fleet()) as site, contextlib.closing(site.connect()) as scraper:
        assert ask(scraper, "/metrics").status == 200
        monkeypatch.setattr(connections, "NEXT_REQUEST_SECONDS", 0.2)
        assert ask(scraper, "/metrics").status == 200
        assert scraper.sock.recv(100) == b""


def test_the_longest_idle_client_makes_room(monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 3)
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 600)
    with serving(Fleet()) as site, contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(site)) for _ in range(6)]
        assert site.ask("/-/healthy").status == 200
        assert [client.recv(100) for client in idle[:4]] == [b""] * 4


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        (["127.0.0.1"], "https://127.0.0.1:9"),
        (["127.0.0.1", "2001:db8::5"], "https://[2001:db8::5]:9"),
        (["127.0.0.1", "0.0.0.0"], f"https://{socket.gethostname()}:9"),
    ],
)
def test_links_lead_by_default_to_the_address_that_others_can_reach(hosts, expected):
    assert Listening([Endpoint(host, 9) for host in hosts], "https").default_url == expected


def test_an_external_url_is_a_plain_address():
    assert parse_external_url("https://example.org:8443/a/b/") == "https://example.org:8443/a/b"
    for text in ("example.org", "ftp://a", "http://", "http://u:p@a", "http://a/?b", "http://a/{{.}}", "http://a:b"):
        with pytest.raises(UsageError, match="must be like"):
            parse_external_url(text)
