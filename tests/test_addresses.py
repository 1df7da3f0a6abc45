from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwatch.addresses import Address, Endpoint, dial, parse_address, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.systems.addresses import read_address

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
hosts = st.from_regex(r"[a-z][a-z0-9.-]{0,20}", fullmatch=True) | st.ip_addresses().map(str)
endpoints = st.builds(Endpoint, hosts, st.integers(1, 65535))


@given(st.sampled_from(["postgres", "tarantool"]), st.lists(endpoints, min_size=1, unique=True), text, text, text)
def test_any_address_reads_back(scheme, seeds, user, password, database):
    name, secret, path = (quote(part, safe="") for part in (user, password, database))
    typed = f"{scheme}://{name}:{secret}@{','.join(map(str, seeds))}/{path}"
    assert parse_address(typed) == Address(scheme, tuple(seeds), user, password, database)


@given(
    st.lists(st.sampled_from(["postgres", "://", ":", "@", "/", ",", "%", "?", "[", "]", "5432", "SECRET", " "])).map(
        "".join
    )
)
def test_anything_else_is_a_usage_error_that_quotes_nothing(typed):
    try:
        said = repr(read_address(typed).scheme)
    except UsageError as error:
        said = str(error)
    assert "SECRET" not in said


def test_an_unescaped_password_and_a_repeated_host():
    address = parse_address(" postgresql://u:a@b/c?d#e@db1:1, db1:1,[::1]:2\n")
    assert (address.password, address.endpoints) == ("a@b/c?d#e", (Endpoint("db1", 1), Endpoint("::1", 2)))


@pytest.mark.parametrize(
    ("advertised", "reached_at", "address_map", "dialled"),
    [
        ("db2:80", "db1", {}, "db2:80"),
        ("0.0.0.0:80", "db1", {}, "db1:80"),
        ("[::]:80", "127.0.0.1", {}, "127.0.0.1:80"),
        ("localhost:80", "db1", {}, "db1:80"),
        ("127.0.0.2:80", "127.0.0.1", {}, "127.0.0.2:80"),
        ("pod:80", "db1", {"pod": "node"}, "node:80"),
        ("pod:80", "db1", {"pod": "node", "pod:80": "[::1]:30080"}, "[::1]:30080"),
    ],
)
def test_where_an_advertised_address_is_called(advertised, reached_at, address_map, dialled):
    assert str(dial(parse_endpoint(advertised), reached_at, address_map)) == dialled


@pytest.mark.parametrize(
    "typed",
    [
        "postgres://mon@db1,db2:6432/shop?sslmode=require",
        "postgresql://db1:5432,db2:6432/?user=mon&dbname=shop&sslmode=require",
        "postgres://mon@db1:5432/shop?sslmode=require,postgres://mon@db2:6432",
        "postgres://mon@db1:5432/shop  postgres://db2:6432?sslmode=require",
        "host=db1,db2 port=5432,6432 user='mon' dbname = shop sslmode=require",
        "jdbc:postgresql://db1,db2:6432/shop?user=mon&sslmode=require&reWriteBatchedInserts=true",
    ],
)
def test_the_forms_that_postgresql_users_have(typed):
    seeds = (Endpoint("db1", 5432), Endpoint("db2", 6432))
    assert read_address(typed) == Address("postgres", seeds, "mon", None, "shop", {"sslmode": "require"})


@given(st.lists(endpoints, min_size=1, unique=True), text.filter(bool))
def test_any_host_and_password_read_back_from_a_postgresql_url(seeds, password):
    address = read_address(f"postgres://mon:{quote(password, safe='')}@{','.join(map(str, seeds))}")
    assert (address.endpoints, address.password) == (tuple(seeds), password)


def test_jdbc_verifies_when_it_is_asked_for_ssl():
    address = read_address("jdbc:postgresql://[::1]/shop?user=mon@azure&password=a+b%26&ssl=true")
    assert address == Address("postgres", (Endpoint("::1", 5432),), "mon@azure", "a b&", "shop", address.libpq)
    assert address.libpq == {"sslmode": "verify-full"}


def test_what_is_left_out_comes_from_the_service_and_then_the_variables(tmp_path, monkeypatch):
    (file := tmp_path / "services").write_text("[shop]\nhost=db1,db2\nport=6432\ndbname=shop\n")
    for name, value in {"PGSERVICEFILE": file, "PGUSER": "mon", "PGPORT": 7000}.items():
        monkeypatch.setenv(name, str(value))
    address = read_address("service=shop")
    assert (list(map(str, address.endpoints)), address.user, address.database) == (
        ["db1:6432", "db2:6432"],
        "mon",
        "shop",
    )
    assert read_address("postgres://db3").endpoints == (Endpoint("db3", 7000),)


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("postgres://a:SECRET@db1:1,postgres://b:SECRET@db2:1", "differ in their user"),
        ("postgres://a:SECRET@db1:1 postgres://a:SECRET2@db2:1", "differ in their password"),
        ("postgres://a@db1:1?sslmode=require,postgres://a@db2:1?sslmode=disable", "differ in their sslmode"),
        ("postgres://a@db1:1,tarantool://a@db2:1", "differ in their scheme"),
        ("postgres://a@db1:1,a@db2:1", "two ways"),
        ("postgres://a@db1:1;postgres://a@db2:1", "two ways"),
        ("postgres://db1:1/shop?password=SECRET@db2", "two ways"),
        ("postgres://a:SECRET@db1:1?password=SECRET2", "password twice"),
        ("postgres://a:SECRET", "host and a port"),
        ("postgres://a@db1?SECRET=1", "libpq does not know"),
        ("postgres://a@db1?sslmode=SECRET", "invalid sslmode value"),
        ("host=db1 password='SECRET", "libpq can read"),
        ("host=db1,db2,db3 port=1,2", "one for each"),
        ("host=/run/postgresql", "Unix socket"),
        ("service=SECRET", "service"),
        ("jdbc:postgresql://db1/shop?sslfactory=SECRET", "only Java knows"),
        ("tarantool://a:SECRET@db1:1?transport=ssl", "parameters"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_without_being_quoted(typed, why):
    with pytest.raises(UsageError, match=why) as refused:
        read_address(typed)
    assert "SECRET" not in str(refused.value)
