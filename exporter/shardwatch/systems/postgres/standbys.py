"""Standbys as their primary sees them. It knows their slots and names, but not the ports that they listen on."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Lag
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, number, text
from shardwatch.systems.postgres.layout import Group, Node, Probes
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.roster import Identity
from shardwatch.transports import Row


class Link(NamedTuple):
    """A server's end of one standby's replication: a sender, or the slot that a vanished one has left."""

    slot: str
    name: str = ""
    host: str = ""
    lag: Lag | None = None  # None if the standby is not connected
    unflushed: float | None = None  # bytes of WAL that the standby lacks

    @property
    def label(self) -> str:
        return self.slot or "@".join(filter(None, (self.name, self.host))) or "standby"


def links(server: Probe) -> list[Link]:
    found = []
    for row in server.replies.get(queries.SENDERS, ()):
        # Backups and WAL receivers replay nothing, and a shard move is a logical sender.
        backlog = number(row, "replay_bytes")
        if backlog is not None and row.get("slot_type") != "logical" and row.get("state") in ("streaming", "catchup"):
            lag = Lag(number(row, "replay_lag") or 0.0, max(backlog, 0))
            who = text(row, "slot_name"), text(row, "application_name"), text(row, "client_addr")
            found.append(Link(*who, lag, number(row, "flush_bytes")))
    if server.writable:
        connected = {link.slot for link in found}
        idle = filter(_awaits_standby, server.replies.get(queries.SLOTS, ()))
        slots = (Link(text(row, "slot_name"), unflushed=number(row, "retained_bytes")) for row in idle)
        found += [link for link in slots if link.slot not in connected]
    return found


def _awaits_standby(slot: Row) -> bool:
    used = slot.get("wal_status") is not None
    return used and slot.get("slot_type") == "physical" and flag(slot, "active") is False


def match(group: Group, probes: Probes, identities: Mapping[Endpoint, Identity]) -> tuple[dict[Node, Link], list[Link]]:
    """The link of each member that has one, and the links of standbys that we have no address for."""
    free = [link for node in group.nodes for link in links(probes[node.at])]
    primary = group.primary(probes)
    matched: dict[Node, Link] = {}

    def pair(nodes: Iterable[Node], fits: Callable[[Node, Identity, Link], bool]) -> None:
        for node in nodes:
            who = identities.get(node.at, Identity())
            if node not in matched and (link := next((link for link in free if fits(node, who, link)), None)):
                matched[node] = link
                free.remove(link)

    others = [node for node in group.nodes if node != primary]
    pair(others, lambda _, who, link: bool(who.slot) and who.slot == link.slot)
    # Those that say they stream choose first, so that a dead standby is never given a live one's sender.
    streaming = [node for node in others if probes[node.at].streaming]
    for nodes in (streaming, [node for node in others if probes[node.at].streaming is None]):
        pair(nodes, lambda _, who, link: link.lag is not None and not who.slot and _alike(who, link))
        pair(nodes, lambda node, who, link: link.lag is not None and not who.slot and node.host == link.host)
        pair(nodes, lambda _, who, link: link.lag is not None and not who.slot)
    pair((node for node in others if node not in streaming), lambda _, who, link: link.lag is None and not who.slot)
    return matched, free


def _alike(who: Identity, link: Link) -> bool:
    return bool(who.name) and who.name == link.name
