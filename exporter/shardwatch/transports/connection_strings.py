"""PostgreSQL addresses in the forms that its users already have: URLs, `key=value` strings and JDBC URLs."""

import os
import re
from urllib.parse import parse_qsl

from shardwatch.addresses import Address, Endpoint, endpoints_of, split_url
from shardwatch.errors import UsageError

Options = dict[str, str]

_PLACE = ("host", "hostaddr", "port", "user", "dbname")
_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "dbname": "PGDATABASE"}
_DEFAULT_PORT = "5432"
_HOST_AND_PORT = re.compile(r"\[(.*)\](?::(.*))?|([^:]*)(?::(.*))?", re.DOTALL)
_JDBC_TO_LIBPQ = {
    **{name: name for name in ("user", "password", "options", "service")},
    **{name: name for name in ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword")},
    "sslNegotiation": "sslnegotiation",
    "channelBinding": "channel_binding",
    "gssEncMode": "gssencmode",
}


def is_connection_string(text: str) -> bool:
    return bool(re.match(r"(?i)\s*((jdbc:)?postgres(ql)?://|\w+\s*=)", text))


def parse_connection_string(text: str) -> Address:
    text = text.strip()
    if text.lower().startswith("jdbc:"):
        options = _from_jdbc(text[len("jdbc:") :])
    elif re.match(r"\w+://", text):
        options = _from_url(text)
    else:
        options = _libpq_parse(text)
    options = _with_defaults(options)
    others = {key: value for key, value in options.items() if key not in (*_PLACE, "password")}
    user, password, database = options.get("user", ""), options.get("password"), options.get("dbname", "")
    return Address("postgres", _endpoints(options), user, password, database, others)


def _from_url(text: str) -> Options:
    """libpq gets only the parameters. It would end a password at its first @, and call the rest a host."""
    options, query = _place_in_url(text)
    return _merged(options, _libpq_parse(f"postgresql://?{query}") if query else {})


def _from_jdbc(text: str) -> Options:
    """The driver's other parameters tune the driver, and mean nothing here."""
    # JDBC has no credentials before the host, so an @ after the ? can only belong to a parameter.
    place, _, query = text.partition("?")
    options, _ = _place_in_url(place)
    given = dict(parse_qsl(query, keep_blank_values=True))
    wants_tls = given.pop("ssl", "false").lower() != "false"
    if any(name.lower().startswith("ssl") and name not in _JDBC_TO_LIBPQ for name in given):
        raise UsageError("the JDBC address has a TLS parameter that only Java knows: use sslmode and sslrootcert")
    parameters = {_JDBC_TO_LIBPQ[name]: value for name, value in given.items() if name in _JDBC_TO_LIBPQ}
    if wants_tls:
        parameters.setdefault("sslmode", "verify-full")
    return _merged(options, parameters)


def _place_in_url(text: str) -> tuple[Options, str]:
    url = split_url(text, ["postgres"])
    hosts, ports = [], []
    for part in url.hosts:
        match = _HOST_AND_PORT.fullmatch(part)
        assert match is not None
        hosts.append(match[1] or match[3] or "")
        ports.append(match[2] or match[4] or "")
    found = {"host": ",".join(hosts), "port": ",".join(ports), "user": url.user, "dbname": url.database}
    options = {key: value for key, value in found.items() if value.strip(",")}
    return options if url.password is None else options | {"password": url.password}, url.query


def _merged(place: Options, parameters: Options) -> Options:
    if twice := [key for key, value in parameters.items() if place.get(key, value) != value]:
        raise UsageError(f"the address gives its {twice[0]} twice: keep one")
    return place | parameters


def _with_defaults(options: Options) -> Options:
    """What the address leaves out comes from its service, and then from the PG variables."""
    if any("\0" in value for value in options.values()):
        raise UsageError("the address has a zero byte")
    if "hostaddr" in options and "host" in options:
        raise UsageError("the address has both host and hostaddr: give one, and tls.server_name in the config")
    if "hostaddr" in options:
        options = {"host" if key == "hostaddr" else key: value for key, value in options.items()}
    defaults = {key: os.environ[name] for key, name in _VARIABLES.items() if os.environ.get(name)}
    if options.keys() - {*_PLACE, "password"} or "PGSERVICE" in os.environ:
        completed = _libpq_complete(options)  # it also refuses a bad value, such as a mistyped sslmode
        if "service" in completed:
            defaults = {key: completed[key] for key in _VARIABLES if completed.get(key)}
            defaults["host"] = defaults.get("host") or completed.get("hostaddr", "")
    return defaults | options


def _endpoints(options: Options) -> tuple[Endpoint, ...]:
    hosts, ports = options.get("host", "").split(","), options.get("port", "").split(",")
    if any(host.lower().startswith(("/", "@", "%2f")) for host in hosts):
        raise UsageError("the address names a Unix socket, and shardwatch calls servers over TCP: give host and port")
    if len(ports) == 1:
        ports *= len(hosts)
    if len(ports) != len(hosts):
        raise UsageError("the address needs one port for all of its hosts, or one for each")
    bracketed = [f"[{host}]" if ":" in host else host for host in hosts]
    return endpoints_of([f"{host}:{port or _DEFAULT_PORT}" for host, port in zip(bracketed, ports, strict=True)])


def _libpq_parse(text: str) -> Options:
    from shardwatch.transports import libpq  # psycopg is slow to import, and a plain URL needs none of it

    return libpq.parse(text)


def _libpq_complete(options: Options) -> Options:
    from shardwatch.transports import libpq

    return libpq.completed(options)
