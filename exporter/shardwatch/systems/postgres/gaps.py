"""What keeps us from reading a server that runs."""

from collections.abc import Iterator

from shardwatch.model import Gap
from shardwatch.systems.postgres.layout import Probes
from shardwatch.text.wording import listing
from shardwatch.transports import LoginRefused, ServerError

_GRANTS = "Run what `shardwatch grants postgres` prints, and let the role in through pg_hba.conf."
_INSUFFICIENT_PRIVILEGE = "42501"


def gaps(servers: Probes) -> Iterator[Gap]:
    if lacking := [str(at) for at, server in servers.items() if server.facts.is_monitor is False]:
        yield Gap("grant", f"The monitoring role lacks pg_monitor on {listing(lacking)}.", _GRANTS)
    errors = {str(at): server.error for at, server in servers.items() if server.error}
    if refusing := {at: error for at, error in errors.items() if isinstance(error, LoginRefused)}:
        yield Gap("login", f"The login is refused by {listing(refusing)}: {next(iter(refusing.values()))}.", _GRANTS)
    denied = {at: e for at, e in errors.items() if isinstance(e, ServerError) and e.code == _INSUFFICIENT_PRIVILEGE}
    if denied:
        yield Gap("grant", f"A query is denied on {listing(denied)}: {next(iter(denied.values()))}.", _GRANTS)


def why_no_details(servers: Probes) -> str:
    if any(server.lacks_transaction_manager for server in servers.values()):
        return "queries fail while the transaction manager is down"
    if any(server.facts.is_monitor is False for server in servers.values()):
        return "the monitoring role lacks pg_monitor"
    if failed := next((server for server in servers.values() if server.error), None):
        return f"{failed.at} could not be read: {failed.error}"
    return "the server does not show it"
