from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwatch.addresses import Address, Endpoint, dial, parse_address, parse_endpoint
from shardwatch.errors import UsageError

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
        said = repr(parse_address(typed).scheme)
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
