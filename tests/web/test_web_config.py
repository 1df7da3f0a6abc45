import base64
import ssl

import bcrypt
import pytest
import trustme
from structlog.testing import capture_logs

from programs import eventually
from shardwatch.errors import UsageError
from shardwatch.web.server import check_web_config
from web.exhibit import Fleet, ask, serving

PAGES = [
    "/",
    "/metrics",
    "/probe",
    "/api/v1/status",
    "/sd",
    "/-/healthy",
    "/-/ready",
    "/-/reload",
    "/static/status.js",
    "/x",
]
TLS = "tls_server_config:\n  cert_file: server.pem\n  key_file: server.pem\n"
MUTUAL = TLS + "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca.pem\n"


def users(**passwords):
    lines = (
        f"  {name}: {bcrypt.hashpw(word.encode(), bcrypt.gensalt(4)).decode()}\n" for name, word in passwords.items()
    )
    return "basic_auth_users:\n" + "".join(lines)


def login(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def issue(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return authority


def client(authority, certificate=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    if certificate:
        certificate.configure_cert(context)
    return context


def refused(site, tls):
    """Whether the connection ends without an HTTP answer."""
    try:
        site.ask("/metrics", tls=tls)
    except (ssl.SSLError, ConnectionError):
        return True
    return False


@pytest.fixture
def file(tmp_path):
    return tmp_path / "web.yml"


@pytest.fixture
def authority(tmp_path):
    return issue(tmp_path)


def test_every_page_needs_the_password(file):
    password = "p@:/#?%=& '\"\\é"
    file.write_text(users(alice=password, bob="other"))
    wrong = [login("alice", "other"), login("eve", password), login("alice", "x" * 100), login("alice", "a\0b")]
    wrong += [{"Authorization": value} for value in ("Basic", "Basic !!!", "Basic é", "Bearer YTpi")]
    with serving(Fleet(), web_config=file) as site:
        assert {site.ask(page, method).status for page in PAGES for method in ("GET", "POST")} == {401}
        assert site.ask("/").headers["WWW-Authenticate"].startswith("Basic ")
        assert {site.ask("/metrics", headers=headers).status for headers in wrong} == {401}
        assert site.ask("/metrics", headers=login("alice", password)).status == 200


def test_a_hash_in_the_form_that_htpasswd_writes(file):
    file.write_text(users(alice="x" * 72).replace("$2b$", "$2y$"))
    with serving(Fleet(), web_config=file) as site:
        assert site.ask("/metrics", headers=login("alice", "x" * 80)).status == 200


def test_a_password_is_hashed_once_and_an_unknown_user_costs_a_hash_too(file, monkeypatch):
    hashed, checkpw = [], bcrypt.checkpw
    monkeypatch.setattr(bcrypt, "checkpw", lambda word, against: hashed.append(word) or checkpw(word, against))
    file.write_text(users(alice="right"))
    with serving(Fleet(), web_config=file) as site:
        attempts = [("alice", "right"), ("alice", "right"), *(("eve", n) for n in range(300)), ("alice", "right")]
        statuses = [site.ask("/metrics", headers=login(*attempt)).status for attempt in attempts]
    assert statuses == [200, 200, *[401] * 300, 200]
    assert (hashed.count(b"right"), len(hashed)) == (1, 301)


def test_a_changed_password_counts_from_the_next_request(file):
    file.write_text(users(alice="old"))
    with serving(Fleet(), web_config=file) as site:
        assert [site.ask("/", headers=login("alice", word)).status for word in ("old", "new")] == [200, 401]
        file.write_text(users(alice="new", bob="too"))
        assert [site.ask("/", headers=login("alice", word)).status for word in ("old", "new")] == [401, 200]
        file.write_text("basic_auth_users: {}")
        assert site.ask("/").status == 200


@pytest.mark.parametrize("text", ["", "basic_auth_user: {}", "basic_auth_users: [", TLS, None])
@pytest.mark.usefixtures("authority")
def test_a_spoilt_file_leaves_the_old_rules_and_one_line_in_the_log(file, text):
    file.write_text(users(alice="right"))
    with serving(Fleet(), web_config=file) as site, capture_logs() as logs:
        if text is None:
            file.unlink()
        else:
            file.write_text(text)
        assert [site.ask("/", headers=headers).status for headers in ({}, login("alice", "right"))] == [401, 200]
    assert [entry["log_level"] for entry in logs] == ["error"]


def test_tls_and_its_versions(file, authority):
    file.write_text(TLS)
    older = client(authority)
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    with serving(Fleet(), web_config=file) as site:
        assert site.ask("/metrics", tls=older).status == 200
        assert refused(site, None)
        file.write_text(TLS + "  min_version: TLS13")
        assert refused(site, older)
        assert site.ask("/metrics", tls=client(authority)).status == 200


def test_a_renewed_certificate_is_served_and_old_connections_are_closed(file, authority, tmp_path):
    file.write_text(TLS)
    with serving(Fleet(), web_config=file) as site:
        kept = site.connect(client(authority))
        assert [ask(kept, "/metrics").headers["Connection"] for _ in range(3)] == [None] * 3
        renewed = issue(tmp_path)
        assert site.ask("/metrics", tls=client(renewed)).status == 200
        assert ask(kept, "/metrics").headers["Connection"] == "close"
        assert refused(site, client(authority))


def test_a_certificate_that_arrives_after_the_config_that_names_it(file, authority, tmp_path):
    file.write_text(TLS)
    with serving(Fleet(), web_config=file) as site:
        file.write_text(TLS.replace("server.pem", "next/server.pem"))
        assert site.ask("/metrics", tls=client(authority)).status == 200
        (tmp_path / "next").mkdir()
        renewed = client(issue(tmp_path / "next"))
        assert eventually(lambda: site.ask("/metrics", tls=renewed)).status == 200


def test_client_certificates(file, authority):
    file.write_text(MUTUAL + "  client_allowed_sans: [prometheus.example.org, 'fd00::1']")
    with serving(Fleet(), web_config=file) as site:
        assert refused(site, client(authority))
        assert refused(site, client(authority, trustme.CA().issue_cert("prometheus.example.org")))
        names = ("prometheus.example.org", "fd00::1", "other.example.org")
        statuses = [site.ask("/metrics", tls=client(authority, authority.issue_cert(name))).status for name in names]
    assert statuses == [200, 200, 403]


def test_requiring_certificates_also_stops_a_client_that_is_connected(file, authority):
    file.write_text(MUTUAL.replace("RequireAndVerifyClientCert", "VerifyClientCertIfGiven"))
    with serving(Fleet(), web_config=file) as site:
        kept = site.connect(client(authority))
        assert ask(kept, "/metrics").status == 200
        file.write_text(MUTUAL)
        assert ask(kept, "/metrics").status == 403


def test_headers_are_added_and_never_loosen_the_policy_of_the_page(file):
    file.write_text(
        "http_server_config:\n  http2: false\n  headers:\n"
        "    X-Frame-Options: deny\n    X-XSS-Protection: ''\n    Content-Security-Policy: default-src *\n"
    )
    with serving(Fleet(), web_config=file) as site:
        assert site.ask("/x").headers["X-Frame-Options"] == "deny"
        headers = site.ask("/").headers
    assert "X-XSS-Protection" not in headers
    assert [policy.split(";")[0] for policy in headers.get_all("Content-Security-Policy")] == [
        "default-src 'none'",
        "default-src *",
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("basic_auth_user: {}", "did you mean basic_auth_users?"),
        ("basic_auth_users: {alice: marker}", "basic_auth_users.alice: must be a bcrypt hash"),
        ("basic_auth_users: {alice:marker}", "cannot hold a colon"),
        ("rate_limit: {burst: 1}", "does not support this key"),
        ("http_server_config: {http2: true}", "only HTTP/1.1"),
        ("http_server_config: {headers: {Server: x}}", "unknown key"),
        ("tls_server_config: {cert_file: server.pem}", "needs key_file"),
        ("tls_server_config: {cert_file: ca.pem, key_file: server.pem}", "must be a PEM certificate"),
        (TLS + "  key: marker", "use key_file"),
        (TLS + "  cipher_suites: [x]", "does not support this key"),
        (TLS + "  min_version: TLS11", "not a supported value"),
        (TLS + "  min_version: TLS13\n  max_version: TLS12", "is below min_version"),
        (TLS + "  client_ca_file: ca.pem", "has no effect without client_auth_type"),
        (TLS + "  client_auth_type: RequireAndVerifyClientCert", "needs client_ca_file"),
        (TLS + "  client_auth_type: RequireAnyClientCert\n  client_ca_file: ca.pem", "not a supported value"),
        (TLS + "  client_allowed_sans: [a]", "needs client_auth_type"),
        (MUTUAL + "  client_allowed_sans: []", "is empty"),
    ],
)
@pytest.mark.usefixtures("authority")
def test_a_mistake_gives_one_line_without_the_secret(file, text, said):
    file.write_text(text)
    with pytest.raises(UsageError) as raised:
        check_web_config(file)
    [line] = str(raised.value).replace(str(file), "").splitlines()
    assert said in line
    assert "marker" not in line
