"""libpq's connection options: its own syntax, its variables, its service file and its password file."""

import os
import re
import ssl
from collections.abc import Mapping

import psycopg
from psycopg import pq

from shardwatch.addresses import Endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings

Options = dict[str, str]

_NO_PASSWORD_FILE = os.devnull + "/none"
_NO_SUCH_KIND = "none"
# Whatever the address or the environment says: we call every server, standbys too, and keep our own deadlines.
_OURS = {
    "target_session_attrs": "any",
    "load_balance_hosts": "disable",
    "application_name": "shardwatch",
    "client_encoding": "UTF8",
    "replication": "",
    "passfile": _NO_PASSWORD_FILE,  # the password is chosen before libpq is called
}


def parse(text: str) -> Options:
    """A `key=value` string or a URL. libpq's own errors quote the text, so none is passed on."""
    try:
        return _given(pq.Conninfo.parse(text.encode()))
    except (psycopg.Error, UnicodeError) as error:
        unknown = "invalid connection option" in str(error) or "invalid URI query parameter" in str(error)
        problem = "has a parameter that libpq does not know" if unknown else "is not one that libpq can read"
        raise UsageError(f"the address {problem}") from None


def completed(options: Mapping[str, str]) -> Options:
    """With what the service file, the variables and the password file add. No connection is made."""
    # libpq fills in its options only on the way to connecting, and this value stops it just short of that.
    connection = pq.PGconn.connect_start(conninfo({**options, "target_session_attrs": _NO_SUCH_KIND}))
    try:
        complaint = connection.error_message.decode(errors="replace").strip()
        if "target_session_attrs" not in complaint:
            raise UsageError(f"libpq refuses its settings: {_without_values(complaint)}")
        return _given(connection.info) | {"password": connection.password.decode(errors="replace")}
    finally:
        connection.finish()


def stored_password(settings: ClusterSettings, at: Endpoint, database: str) -> str:
    """From the service file, PGPASSWORD or the password file, as psql would take it."""
    where = {"host": at.host, "hostaddr": "", "port": str(at.port), "user": settings.user, "dbname": database}
    try:
        return completed({**settings.libpq, **where})["password"]
    except UsageError:
        return ""  # the login itself reports it


def tls_options(settings: ClusterSettings) -> Options:
    """The options that hold for this cluster, wherever they come from. `tls` in the config outranks the others."""
    try:
        found = completed({**settings.libpq, "host": "any", "hostaddr": "", "port": "1", "password": "-"})
    except UsageError:
        found = {"sslmode": "verify-full"}  # the login reports the mistake, and until then nothing goes in clear
    return found | _from_config(settings)


def connection_options(settings: ClusterSettings, at: Endpoint, address: str, database: str) -> Options:
    name = settings.tls.server_name if settings.tls else None
    defaults = {"tcp_user_timeout": str(int(settings.sizes_timeout * 1000))}  # a host that is gone is not worth a wait
    if "PGGSSENCMODE" not in os.environ:
        defaults["gssencmode"] = "disable"  # Picodata drops a connection that asks for it
    where = {"host": name or at.host, "hostaddr": address, "port": str(at.port), "dbname": database}
    return {**defaults, **settings.libpq, **_from_config(settings), **_OURS, **where, "user": settings.user}


def conninfo(options: Mapping[str, str]) -> bytes:
    quoted = {key: value.replace("\\", "\\\\").replace("'", "\\'") for key, value in options.items()}
    return " ".join(f"{key}='{value}'" for key, value in quoted.items()).encode(errors="surrogateescape")


def _from_config(settings: ClusterSettings) -> Options:
    if not (tls := settings.tls):
        return {}
    authorities = tls.ca_file or ssl.get_default_verify_paths().cafile or "system"
    options = {"sslmode": "verify-full", "sslrootcert": str(authorities)}
    if tls.cert_file:
        options |= {"sslcert": str(tls.cert_file), "sslkey": str(tls.key_file or tls.cert_file)}
    return options


def _given(options: list[pq.ConninfoOption]) -> Options:
    return {each.keyword.decode(): each.val.decode(errors="replace") for each in options if each.val is not None}


def _without_values(complaint: str) -> str:
    """A value can be a piece of a mistyped password."""
    return re.sub(r':? "[^\n]*"', "", complaint.partition("\n")[0])
