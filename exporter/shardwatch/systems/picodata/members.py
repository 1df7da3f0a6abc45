"""The cluster's instances: a client for each, and which of them to ask."""

import asyncio
from collections.abc import Iterable, Mapping

from shardwatch.addresses import Endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.picodata import metrics_page, requests
from shardwatch.systems.picodata.instance_client import InstanceClient
from shardwatch.systems.picodata.page_reading import PageReading
from shardwatch.systems.picodata.topology import Topology
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.transports import BadReply, Network, RequestError

_MOST_TRIES = 2  # instances to ask for a thing that any of them can tell


class Members:
    def __init__(
        self, settings: ClusterSettings, network: Network, scheduler: Scheduler, pages: Read[PageReading]
    ) -> None:
        self._settings = settings
        self._network = network
        self._pages = pages
        self._probes: Read[bool] = scheduler.declare("instances", succeeded=bool)
        self._bad_lines_of_the_departed = 0
        self.clients: dict[str, InstanceClient] = {}

    @property
    def any_answers(self) -> bool:
        return any(client.answered for client in self.clients.values())

    @property
    def bad_lines(self) -> int:
        return self._bad_lines_of_the_departed + sum(client.bad_lines for client in self.clients.values())

    @property
    def endpoints(self) -> set[Endpoint]:
        return {at for client in self.clients.values() for at in (client.sql, client.http) if at}

    @property
    def failed_sql_endpoints(self) -> set[Endpoint | None]:
        """Less those where a stranger answers, which may be the cluster built anew."""
        failed = (each for each in self.clients.values() if each.sql_error and not isinstance(each.sql_error, BadReply))
        return {client.sql for client in failed}

    def update(self, topology: Topology, seed_host: str) -> None:
        before, self.clients = self.clients, {}
        for name, member in topology.members.items():
            # A joiner may take an expelled one's name.
            if name in before and before[name].member.row.uuid == member.row.uuid:
                client = before.pop(name)
            else:
                client = InstanceClient(member, self._settings, self._network, self._pages)
            client.update(member, seed_host, is_master=topology.master(member.row.replicaset_name) == name)
            self.clients[name] = client
        for name, departed in before.items():
            self._bad_lines_of_the_departed += departed.bad_lines
            self._probes.forget(name)
            self._pages.forget(name)

    def use_seed(self, seed: Endpoint, uuid: str) -> None:
        for client in self.clients.values():
            if client.member.row.uuid == uuid:
                client.use_seed(seed)

    def learn_http_addresses(self, addresses: Mapping[str, str]) -> None:
        """For the members whose tables give none."""
        for name, client in self.clients.items():
            if client.http is None:
                client.learn_http(addresses.get(name, ""))

    async def probe_all(self) -> None:
        await self._probe(self.clients.values())

    async def probe_new(self) -> None:
        """Those that have not been asked at their present addresses."""
        await self._probe(client for client in self.clients.values() if client.answered is None)

    def sql_sources(self) -> list[InstanceClient]:
        # An instance that has already failed us in this poll would only cost another deadline.
        return [client for client in self._best_informed() if client.sql and not client.sql_error][:_MOST_TRIES]

    def http_sources(self) -> list[Endpoint]:
        return [client.http for client in self._best_informed() if client.verified and client.http][:_MOST_TRIES]

    async def try_given_http_address(self) -> None:
        """25.5 has no HTTP addresses in its tables, so the user gives one, and its page says whose it is."""
        at = self._settings.http_address
        if at is None or any(client.verified or client.http == at for client in self.clients.values()):
            return
        reply = await attempt(self._network.ask(at, requests.METRICS_PAGE))
        if isinstance(reply, RequestError):
            return
        if client := self.clients.get(metrics_page.parse(reply.body).instance_name or ""):
            client.use_http(at)
            await self._probe([client])

    async def _probe(self, clients: Iterable[InstanceClient]) -> None:
        await asyncio.gather(*(self._probes.run(client.probe, client.name) for client in clients))

    def _best_informed(self) -> list[InstanceClient]:
        """Those that answer: the one that says it leads, then those that have applied the most."""

        def rank(client: InstanceClient) -> tuple[bool, int, int]:
            if raft := client.health and client.health.raft:
                return raft.state == "Leader", raft.term or 0, raft.applied_index or 0
            return client.leader_id == client.member.row.raft_id, 0, 0

        return sorted((client for client in self.clients.values() if client.answered), key=rank, reverse=True)
