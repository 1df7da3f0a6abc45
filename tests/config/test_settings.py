"""What the keys of a config file mean, and what is said of wrong ones."""

import re
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest
import trustme
import yaml

from programs import program
from shardwatch import config
from shardwatch.addresses import Endpoint, dial
from shardwatch.config.alerting import parse_selector
from shardwatch.config.clusters import ClusterSection
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings, Password, RuleSettings, Settings, TableFilter, Tls, Tuning

ROOT = Path(__file__).parents[2]
CLUSTER = "clusters:\n- addresses: postgres://monitor@db:4327\n"


def test_an_address_is_enough(load, monkeypatch):
    monkeypatch.setenv("SHARDWATCH_PASSWORD", "p@:/#?%=& '\"\\é")
    expected = ClusterSettings("db:4327", "postgres", (Endpoint("db", 4327),), "monitor", Password("p@:/#?%=& '\"\\é"))
    assert load(CLUSTER) == Settings((expected,))


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "clusters:\nchecks:\nrules:\n", "clusters: []"])
def test_a_file_without_clusters_is_valid(load, text):
    assert load(text) == Settings()


def test_every_key(load, monkeypatch):
    monkeypatch.setenv("SHOP", "secret")
    [cluster] = load("""
        clusters:
          - name: shop
            addresses: ["postgres://a:1,b:2/shop", "postgresql://[::1]:3", postgres://a:1]
            user: monitor
            password_env: SHOP
            tls: {server_name: db.example.org}
            http_address: a:8081
            allow_plain_http: true
            address_map: {"a:1": "c:4"}
            weights: {one: 2, two: 0}
            replicasets: {one: ["a:1", "d:5"], two: "b:2"}
            standbys: {one: 0}
            auth_login_attempt_max: 2
            patroni: a:8008
            interval: 1.5s
            sizes_interval: 2m
            timeout: 500ms
            sizes_timeout: 30s
            tables: {include: "order*", exclude: [tmp_*]}
            max_series: 10_000
            checks: {ReplicationLag: {threshold: 1m, hold: 0}}
    """).clusters
    assert cluster == ClusterSettings(
        name="shop",
        scheme="postgres",
        seeds=(Endpoint("a", 1), Endpoint("b", 2), Endpoint("::1", 3), Endpoint("d", 5)),
        user="monitor",
        password=Password("secret"),
        database="shop",
        tls=Tls(server_name="db.example.org"),
        http_address=Endpoint("a", 8081),
        allow_plain_http=True,
        address_map={"a:1": "c:4"},
        weights={"one": 2, "two": 0},
        replicasets={Endpoint("a", 1): "one", Endpoint("d", 5): "one", Endpoint("b", 2): "two"},
        standbys={"one": 0},
        auth_login_attempt_max=2,
        patroni=(Endpoint("a", 8008),),
        interval=1.5,
        sizes_interval=120,
        timeout=0.5,
        sizes_timeout=30,
        tables=TableFilter(("order*",), ("tmp_*",)),
        max_series=10_000,
        checks={"ReplicationLag": Tuning(60, 0)},
    )


def test_addresses_take_the_forms_of_libpq(load, monkeypatch):
    monkeypatch.setenv("PGUSER", "somebody")
    [cluster] = load("""
        clusters:
          - addresses: ["host=a dbname=shop", "postgres://b:2?sslmode=require"]
            user: monitor
    """).clusters
    assert (cluster.seeds, cluster.user) == ((Endpoint("a", 5432), Endpoint("b", 2)), "monitor")
    assert (cluster.database, cluster.libpq) == ("shop", {"sslmode": "require"})


def test_a_check_is_turned_off_and_a_cluster_can_turn_it_on_again(load):
    settings = load("""
        checks:
          MemoryHigh: {enabled: false}
        clusters:
          - {addresses: "postgres://monitor@a:1", checks: {MemoryHigh: {threshold: 0.5}}}
          - {addresses: "postgres://monitor@b:1", checks: {MemoryHigh: {enabled: true}}}
    """)
    assert settings.checks == {"MemoryHigh": Tuning(enabled=False)}
    assert [cluster.checks for cluster in settings.clusters] == [
        {"MemoryHigh": Tuning(0.5, enabled=False)},
        {"MemoryHigh": Tuning()},
    ]


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/configuration.md").read_text()
    keys = {field.name for kind in (ClusterSection, Tls, TableFilter, Tuning, RuleSettings) for field in fields(kind)}
    assert [key for key in keys - {"place"} if f"{key}`" not in manual] == []


def test_the_example_works_as_shipped_and_with_its_options_uncommented(tmp_path, monkeypatch):
    example = Path(shutil.copy(ROOT / "deploy/shardwatch.yml", tmp_path))
    assert config.load(example, secrets=False).rules == RuleSettings()

    monkeypatch.setenv("SESSIONS_PASSWORD", "two")
    (tmp_path / "shop.password").write_bytes(b"\xef\xbb\xbfone\r\n")
    shop, sessions = config.load(example).clusters
    assert (shop.password.read(), sessions.password.read()) == ("one", "two")
    assert (shop.checks["DataSkew"], sessions.checks["DataSkew"]) == (Tuning(0.3), Tuning(0.5))
    for key in ("interval", "sizes_interval", "timeout", "sizes_timeout", "max_series"):
        assert getattr(shop, key) == getattr(sessions, key), "the example calls these the defaults"

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client = authority.issue_cert("monitor")
    client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    client.private_key_pem.write_to_path(tmp_path / "client.key")
    example.write_text(re.sub(r"(?m)^    # (?=[a-z ])", "    ", example.read_text()))
    shop, sessions = config.load(example).clusters
    assert sessions.checks["DataSkew"] == Tuning(0.5, 3600)
    assert shop.tls == Tls(tmp_path / "ca.pem", tmp_path / "client.pem", tmp_path / "client.key", "db.example.org")
    assert (len(shop.address_map), shop.http_address.port) == (2, 8081)


def test_a_password_file_follows_its_link_when_that_is_replaced(load, file):
    link = file.with_name("mounted")
    for name in ("old", "new"):
        file.with_name(name).write_text(name)
    link.symlink_to("old")
    [cluster] = load(CLUSTER + "  password_file: mounted").clusters
    link.unlink()
    link.symlink_to("new")
    assert cluster.password.read() == "new"


def test_mapped_addresses_are_found_however_they_are_spelt(load):
    [cluster] = load(CLUSTER + """  address_map: {"[fd00::1]": "::1", "a:04327": "[::1]:5", b: c}""").clusters
    advertised = [Endpoint("fd00::1", 1), Endpoint("a", 4327), Endpoint("b", 2)]
    assert [str(dial(each, "", cluster.address_map)) for each in advertised] == ["[::1]:1", "[::1]:5", "c:2"]


def test_all_mistakes_are_listed_at_once_in_order(mistakes):
    assert mistakes("""
        clusters:
          - name: shop
            adresses: postgres://db:4327
            interval: 5
          - name: shop
            addresses: [postgres://monitor@db:4327, db:4327]
            max_series: 25,000
        checks:
          Dataskew: {threshold: 0.3}
          MemoryHigh: {treshold: 0.9, hold: }
        rule: {}
    """) == [
        "2: clusters[0]: needs addresses, such as postgres://user@host:port",
        "3: clusters[0].adresses: unknown key; did you mean addresses?",
        "4: clusters[0].interval: a duration is a number with a unit (w, d, h, m, s or ms), as in 5s, 2m or 1h30m",
        "5: clusters[1].name: the cluster on line 2 has the same name: give each its own",
        "6: clusters[1].addresses[1]: the address has no known scheme: "
        "write postgres://user@host:port or tarantool://user@host:port",
        "7: clusters[1].max_series: must be a whole number from 1 up, such as 25000",
        "9: checks.Dataskew: unknown key; did you mean DataSkew?",
        "10: checks.MemoryHigh.treshold: unknown key; did you mean threshold?",
        "10: checks.MemoryHigh.hold: has no value: give one, or remove the key",
        "11: rule: unknown key; did you mean rules?",
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("password: x", "use password_file or password_env"),
        ("password_file: absent", "cannot read this file: No such file"),
        ("password_file: .", "cannot read this file: Is a directory"),
        ("password_env: NOT_SET_ANYWHERE", "no environment variable"),
        ("password_env: PATH\n  password_file: shardwatch.yml", "cannot be used together"),
        ("user: other", "differs from the user in the addresses"),
        ("tls:", "has no value"),
        ("tls: {key_file: shardwatch.yml}", "needs a cert_file"),
        ("tls: {ca_file: shardwatch.yml}", "holds no certificate"),
        ("tls: {cert_file: shardwatch.yml}", "must be a PEM certificate"),
        ("tls: {insecure_skip_verify: true}", "always verified"),
        ("http_address: http://db:8081", "must be host:port"),
        ("address_map: {a: 'b:1'}", "every port of a host to one port"),
        ("address_map: {'a:1': 'b:70000'}", "must be a host or a host:port"),
        ("weights: {one: -1}", "from 0 up"),
        ("weights: {one: .nan}", "from 0 up"),
        ("replicasets: {one: 'a:1', two: ['a:1']}", "an earlier replicaset has too"),
        ("replicasets: {one: [a]}", "must be host:port"),
        ("interval: 0s", "longer than 0"),
        ("allow_plain_http: 1", "true or false"),
        ("tables: [a]", "must be a map"),
        ("checks: {DataSkew: {threshold: 30%}}", "percent sign"),
    ],
)
def test_one_mistake_in_a_cluster_gives_one_line(mistakes, line, said):
    [mistake] = mistakes(f"{CLUSTER}  {line}")
    assert mistake.startswith("3: clusters[0].")
    assert said in mistake


@pytest.mark.parametrize(
    ("addresses", "said"),
    [
        ("[postgres://x@a:1, tarantool://b:2]", "differ in their scheme"),
        ("[postgres://x@a:1, postgres://y@b:2]", "differ in their user"),
        ("[postgres://x:1@a:1, postgres://x:2@b:2]", "differ in their password"),
        ("postgres://x:1@a:1\n  password_env: PATH", "hold a password too"),
        ("postgres://a:1", "needs a user"),
        ("tarantool://x@a:1\n  standbys: 1", "is for PostgreSQL only"),
        ("[]", "at least one address"),
    ],
)
def test_addresses_must_agree(mistakes, addresses, said):
    [mistake] = mistakes(f"clusters:\n- addresses: {addresses}")
    assert said in mistake


@pytest.mark.parametrize("labels", ["[tier]", "instance, pod", "[a-b]", "[__name__]"])
def test_replica_labels_are_label_names_and_not_ours(mistakes, labels):
    [mistake] = mistakes(f"rules:\n  replica_labels: {labels}")
    assert mistake.startswith("2: rules.replica_labels")


def test_the_runbook_url_is_no_template(load, mistakes):
    assert load("rules: {runbook_url: 'https://example.org/a/'}").rules.runbook_url == "https://example.org/a"
    assert "must be a URL" in mistakes("rules: {runbook_url: 'https://example.org/{{.}}'}")[0]


GOOD_SELECTORS = {
    "": "",
    '{ job = "a" ,\n env!~"dev|te\\\\.st",}': 'job="a", env!~"dev|te\\\\.st"',
    "a='x\\'}'": "a='x\\'}'",
    'a=~`[*+]\\++\\d`, b="é\\u00e9\\""': 'a=~`[*+]\\++\\d`, b="é\\u00e9\\""',
}
BAD_SELECTORS = [
    "job=a",
    'job="a" env="b"',
    'a="x"} or up{b="y"',
    'a=~"("',
    'a=~"(?!x)"',
    'a=~"x++"',
    'a="\\d"',
    'a=="b"',
]


@pytest.mark.parametrize("text", [*GOOD_SELECTORS, *BAD_SELECTORS])
def test_selectors_are_judged_as_prometheus_judges_them(text, tmp_path):
    if text in GOOD_SELECTORS:
        assert parse_selector(text) == GOOD_SELECTORS[text]
    else:
        with pytest.raises(UsageError):
            parse_selector(text)
    rule = {"alert": "A", "expr": f"rate(up{{{GOOD_SELECTORS.get(text, text)}}}[1m])"}
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "a", "rules": [rule]}]}))
    verdict = subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], capture_output=True)
    assert (verdict.returncode == 0) == (text in GOOD_SELECTORS)
