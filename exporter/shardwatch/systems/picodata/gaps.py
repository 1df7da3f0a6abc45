"""What keeps us from seeing a Picodata cluster, and what the operator can do about it."""

from collections.abc import Iterator, Mapping

from shardwatch.addresses import Endpoint
from shardwatch.model import Failure, Gap, State
from shardwatch.systems import failure_of
from shardwatch.systems.picodata.readings import InstanceReading, Readings
from shardwatch.text.wording import listing
from shardwatch.transports import LoginRefused, NoAnswer, OwnTrouble, PortClosed, RequestError, Silence, Unsafe

_TOPICS = {"_pico_replicaset": "weights", "_pico_table": "tables", "_pico_property": "operations"}
_NO_CONSENT = "the password is not sent over plain HTTP"

Errors = Mapping[str, tuple[Endpoint | None, RequestError]]  # by instance


def failure(readings: Readings, first_seed: Endpoint) -> Failure | None:
    """Why nothing at all could be read, if so."""
    instances = readings.instances.values()
    if any(each.health or each.leader_id is not None for each in instances):
        return None
    errors = {each.sql: each.sql_error for each in instances if each.sql and each.sql_error}
    errors |= {each.http: each.http_error for each in instances if each.http and each.http_error}
    errors |= readings.seed_errors
    login_refused = any(isinstance(error, LoginRefused) for error in errors.values())
    if any(each.answered for each in instances) and not login_refused:
        return None
    return failure_of(errors or {first_seed: NoAnswer("no instance advertises an address")})


def why_unknown(readings: Readings) -> dict[str, str]:
    """For `Cluster.blind`."""
    reasons = {"details": "its metrics page could not be read"}
    reasons |= {_TOPICS[table]: f"the user may not read {table}" for table in readings.denied if table in _TOPICS}
    if any(tier.counted_by_routers for tier in readings.tiers.values()):
        cause = _NO_CONSENT if any(map(_lacks_consent, readings.instances.values())) else "this version lacks the page"
        reasons["buckets"] = f"only routers show the buckets, as {cause}, and they could not be asked or disagree"
    return reasons


def gaps(readings: Readings) -> Iterator[Gap]:
    if readings.denied:
        what = f"The user may not read {', '.join(readings.denied)}."
        yield Gap("grant", what, "As admin, run what `shardwatch grants picodata` prints.")
    live = [each for each in readings.instances.values() if each.answered and each.member.declared is State.ONLINE]
    # An arbiter holds no buckets and takes no writes, and SQL tells its part in Raft.
    storages = [each for each in live if readings.topology.bucket_count(each.member.row.tier) != 0]
    yield from _http_gaps(storages)
    yield from _failing("SQL", {each.name: (each.sql, each.sql_error) for each in live if each.sql_error})


def _lacks_consent(instance: InstanceReading) -> bool:
    return isinstance(instance.http_error, Unsafe) and instance.metrics is not None and instance.health is None


def _http_gaps(instances: list[InstanceReading]) -> Iterator[Gap]:
    if unlisted := [each.name for each in instances if each.http is None]:
        fix = "Give --http-address on 25.5; after an upgrade from 25.5, restart each instance once more."
        yield Gap("http", f"No HTTP address is known for {listing(unlisted)}.", fix)
    if unasked := [each.name for each in instances if _lacks_consent(each)]:
        what = f"The bucket counts and Raft indexes of {listing(unasked)} are unknown, as {_NO_CONSENT}."
        yield Gap(
            "plain_http", what, "Turn on HTTPS, or consent with --allow-plain-http (allow_plain_http in the config)."
        )
    closed, failing = {}, {}
    for each in instances:
        error = each.page_error or each.http_error
        if isinstance(error, PortClosed):
            closed[each.name] = each.http
        elif error and not (isinstance(error, Unsafe) and each.metrics):
            failing[each.name] = each.http, error
    if closed:
        # With http.enabled false, an instance still advertises the default address.
        what = (
            f"Nothing serves HTTP for {listing(closed)} (at {next(iter(closed.values()))}), "
            "so buckets, sizes, memory and failing writes are unknown there."
        )
        fix = "Set instance.http.enabled to true and restart it, or give its address under address_map in the config."
        yield Gap("http", what, fix)
    yield from _failing("HTTP", failing)


def _failing(protocol: str, errors: Errors) -> Iterator[Gap]:
    if not errors:
        return
    address, error = next(iter(errors.values()))
    if isinstance(error, LoginRefused):
        fix = error.fix or "Correct the password."
    elif isinstance(error, OwnTrouble):
        fix = "The cause is on the host where shardwatch runs, and not in the cluster."
    elif isinstance(error, Silence):
        fix = (
            "If it has run out of file descriptors, new clients cannot connect either: look in its log. Otherwise open "
            "the way to that port, or give the address that works under address_map in the config."
        )
    elif isinstance(error, Unsafe):
        fix = "Turn on HTTPS, or consent with --allow-plain-http (allow_plain_http in the config)."
    else:
        fix = f"Turn {protocol} on and open its port, or give the address that works under address_map in the config."
    yield Gap(protocol.lower(), f"{protocol} fails on {listing(errors)} ({address}: {error}).", fix)
