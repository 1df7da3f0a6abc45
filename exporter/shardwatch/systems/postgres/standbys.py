"""Standbys as their primary sees them. It knows their slots and names, but not the ports that they listen on."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model import Lag
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, number, text
from shardwatch.systems.postgres.grouping import Member
from shardwatch.systems.postgres.layout import Group, Node, Probes
from shardwatch.systems.postgres.probe import Probe

_UNSEEN = Member()


class Link(NamedTuple):
    """A server's end of one standby's replication: a sender, or a physical slot that nothing reads."""

    upstream: Endpoint
    slot: str
    name: str = ""
    host: str = ""
    lag: Lag | None = None  # None if the standby is not connected
    unflushed: float | None = None  # bytes of WAL that the standby lacks
    synchronous: bool = False

    @property
    def label(self) -> str:
        return self.slot or "@".join(filter(None, (self.name, self.host))) or "standby"


class Links(NamedTuple):
    of_nodes: Mapping[Node, Link]
    unaddressed: list[Link]  # of standbys that we have no address for

    @property
    def all(self) -> list[Link]:
        return [*self.of_nodes.values(), *self.unaddressed]


def _links(server: Probe) -> list[Link]:
    found = []
    for row in server.reply(queries.SENDERS) or ():
        # Backups and WAL receivers replay nothing, and a shard move is a logical sender.
        backlog = number(row, "replay_bytes")
        if backlog is not None and row.get("slot_type") != "logical" and row.get("state") in ("streaming", "catchup"):
            lag = Lag(number(row, "replay_lag") or 0.0, max(backlog, 0))
            who = text(row, "slot_name"), text(row, "application_name"), text(row, "client_addr")
            synchronous = row.get("sync_state") in ("sync", "quorum", "potential")
            found.append(Link(server.at, *who, lag, number(row, "flush_bytes"), synchronous))
    if server.writable:
        connected = {link.slot for link in found}
        for row in server.reply(queries.SLOTS) or ():
            idle = row.get("slot_type") == "physical" and flag(row, "active") is False
            if idle and text(row, "slot_name") not in connected:
                found.append(Link(server.at, text(row, "slot_name"), unflushed=number(row, "retained_bytes")))
    return found


def match(group: Group, probes: Probes, known: Mapping[Endpoint, Member]) -> Links:
    free = [link for node in group.nodes for link in _links(probes[node.at])]
    matched: dict[Node, Link] = {}
    if not free:
        return Links(matched, free)

    def pair(nodes: Iterable[Node], fits: Callable[[Node, Member, Link], bool]) -> None:
        for node in nodes:
            who = known.get(node.at, _UNSEEN)
            if node not in matched and (link := next((link for link in free if fits(node, who, link)), None)):
                matched[node] = link
                free.remove(link)

    primary = group.primary(probes)
    others = [node for node in group.nodes if node != primary]
    pair(others, lambda _, who, link: bool(who.slot) and who.slot == link.slot)
    # Those that say they stream choose first, so that a dead standby is never given a live one's sender.
    streaming = [node for node in others if probes[node.at].streaming]
    for nodes in (streaming, [node for node in others if probes[node.at].streaming is None]):
        pair(nodes, lambda _, who, link: _may_feed(who, link) and who.cluster_name == link.name != "")
        pair(nodes, lambda node, who, link: _may_feed(who, link) and node.host == link.host)
        pair(nodes, lambda _, who, link: _may_feed(who, link))
    pair((node for node in others if node not in streaming), lambda _, who, link: link.lag is None and not who.slot)
    return Links(matched, free)


def _may_feed(member: Member, link: Link) -> bool:
    was_primary = bool(member.system_id) and not member.standby
    return link.lag is not None and not member.slot and not was_primary
