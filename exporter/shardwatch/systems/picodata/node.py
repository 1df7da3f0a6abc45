"""One instance: how to call it, and what it last said."""

import asyncio
import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from shardwatch.addresses import Endpoint, dial, is_local, parse_endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.picodata import metrics_page
from shardwatch.systems.picodata.catalog import Member
from shardwatch.systems.picodata.metrics_page import MetricsPage
from shardwatch.systems.picodata.replies import Health, from_json, only_cell
from shardwatch.transports import BadReply, LoginRefused, Network, NoAnswer, RequestError, ServerError, Unsafe

KNOCK = "/api/v1/config"  # tiny, and open to all
HEALTH = "/api/v1/health/status"
# A page of this size takes an instance about 10 ms to make, so reading it once a second costs 1% of its time.
BYTES_A_SECOND = 50_000


@dataclass(slots=True)
class Details:
    """What only the metrics page shows."""

    at: float
    page: MetricsPage
    size: int
    tables: list[dict[str, float | None]] | None  # of a master, until its tier's sizes are put together
    fresh: bool = True  # read during the poll that is under way


class Node:
    def __init__(self, member: Member, settings: ClusterSettings, network: Network) -> None:
        self._settings = settings
        self._network = network
        self.member = member
        self.is_master = False
        self.sql: Endpoint | None = None
        self.http: Endpoint | None = None
        self.seed: Endpoint | None = None  # an address from the user that led here, until one of the two has served
        self.reachable: bool | None = None  # None until it is probed
        self.verified = False  # its HTTP port has shown its name, so it may have our credentials
        self.health: Health | None = None
        self.lacks_health = False  # 25.5
        self.leader_id: int | None = None
        self.details: Details | None = None
        self.details_asked = -math.inf
        self.sql_error: RequestError | None = None
        self.http_error: RequestError | None = None
        self.bad_lines = 0
        self._advertised: tuple[object, ...] = ()
        self._page_error: RequestError | None = None
        self._rest_until = -math.inf
        self._online_since = -math.inf
        self._answering_since = math.inf

    @property
    def name(self) -> str:
        return self.member.row.name

    @property
    def joining(self) -> bool:
        """It has never been Online, so it may not have heard of our user yet, and would refuse the login."""
        return self.member.incarnation == 0

    @property
    def page_error(self) -> RequestError | None:
        return self._page_error or self.http_error

    @property
    def uptime(self) -> float | None:
        if self.health:
            return self.health.uptime_seconds
        if self.details and (uptime := self.details.page.value("tnt_info_uptime")) is not None:
            return uptime + self._network.now() - self.details.at
        return None

    def online_for(self) -> float:
        """A lower bound, in seconds."""
        now, uptime = self._network.now(), self.uptime
        ages = [now - self._online_since, now - self._answering_since if uptime is None else uptime]
        if self.health and self.health.timestamp and (changed := _time(self.health.target_state_change_time)):
            ages.append(self.health.timestamp - changed)
        return min(ages)

    def update(self, member: Member, seed_host: str) -> None:
        if member.incarnation != self.member.incarnation:
            self._online_since = self._network.now()
            if self.joining:
                self.reachable = None
        self.member = member
        if (advertised := (member.addresses, seed_host)) == self._advertised:
            return
        self._advertised = advertised
        iproto = parse_endpoint(member.addresses.get("iproto", ""))
        host = iproto.host if iproto and not is_local(iproto.host) else seed_host
        if pgproto := parse_endpoint(member.addresses.get("pgproto", ""), self.name):
            self.sql = dial(pgproto, self._mapped(host), self._settings.address_map)
        self.learn_http(member.addresses.get("http", ""))

    def learn_http(self, address: str) -> None:
        """An empty address never replaces a known one: Picodata forgets them in an upgrade from 25.5."""
        if advertised := parse_endpoint(address, self.name):
            host = self.sql.host if self.sql else self._settings.seeds[0].host
            self.use_http(dial(advertised, host, self._settings.address_map))

    def use_http(self, endpoint: Endpoint) -> None:
        if endpoint != self.http:
            self.http, self.verified, self.reachable = replace(endpoint, instance=self.name), False, None

    async def probe(self) -> None:
        """Ask by HTTP, and by SQL if that does not tell who leads. Both at once if either is in doubt."""
        both = self.sql_error or self.seed or (self.health is None and self.reachable is not None)
        self.health = self.leader_id = None
        if self.joining and not self.seed:
            answered = self.http is not None and await attempt(self._knock(self.http)) is None
        elif both:
            answered = any(await asyncio.gather(self._probe_http(), self._probe_sql()))
        else:
            answered = await self._probe_http()
            answered = (self.health is None and await self._probe_sql()) or answered
        self.reachable = answered
        self._answering_since = min(self._answering_since, self._network.now()) if answered else math.inf
        if not answered:
            self.details = None

    async def read_details(self) -> bool:
        now = self.details_asked = self._network.now()
        if self.http is None or now < self._rest_until:
            return False
        body = await attempt(self._network.get(self.http, "/metrics", slow=True))
        self.details = None
        if isinstance(body, RequestError):
            self._page_error = body
            if self._network.now() - now >= self._settings.timeout:
                self._rest_until = now + self._settings.sizes_interval  # it held up this poll; spare the next ones
            return False
        page = metrics_page.parse(body)
        self.bad_lines += page.bad_lines
        self.verified = page.instance_name == self.name
        if not self.verified:
            self._page_error = Unsafe("its metrics page does not bear its name")
            if page.instance_name is not None:
                self._rest_until = now + self._settings.sizes_interval
            return False
        self._page_error = None
        self.details = Details(now, page, len(body), metrics_page.table_sizes(body) if self.is_master else None)
        return True

    async def _probe_http(self) -> bool:
        if self.http is None:
            return False
        try:
            if not self.verified:
                await self._knock(self.http)
                if not await self.read_details():
                    self.http_error = self._page_error
                    return False
            self.http_error = await self._read_health(self.http)
        except RequestError as error:
            # Something else may have the port by the time it opens again.
            self.verified, self.http_error, self.details = False, error.with_traceback(None), None
            return False
        return True

    async def _read_health(self, at: Endpoint) -> RequestError | None:
        """Returns what kept the page from us if the instance is there even so, and raises if it is not."""
        try:
            health = from_json(await self._network.get(at, HEALTH, login=True), Health)
        except (LoginRefused, Unsafe) as error:
            await self._knock(at)  # these can come without a word from the server
            return error.with_traceback(None)
        except (ServerError, BadReply) as error:
            self.lacks_health = isinstance(error, ServerError) and error.code == "404"
            return None if self.lacks_health else error.with_traceback(None)
        if health.uuid != self.member.row.uuid:
            self._rest_until = self._network.now() + self._settings.sizes_interval
            self._page_error = Unsafe("an instance of another cluster answers there")
            raise self._page_error
        self.health, self.lacks_health = health, False
        return None

    async def _knock(self, at: Endpoint) -> None:
        if isinstance(reply := await attempt(self._network.get(at, KNOCK)), NoAnswer | Unsafe):
            raise reply

    async def _probe_sql(self) -> bool:
        errors = []
        for at in dict.fromkeys(filter(None, (self.sql, self.seed))):
            if isinstance(leader := await attempt(self._ask_who_leads(at)), RequestError):
                errors.append(leader)
                continue
            self.sql, self.seed, self.sql_error = at, None, None
            self.leader_id = int(leader) if leader.isdecimal() and len(leader) < 20 else None
            return True
        self.sql_error = errors[0] if errors else None
        return any(isinstance(error, ServerError) for error in errors)

    async def _ask_who_leads(self, at: Endpoint) -> str:
        if only_cell(await self._network.sql(at, "SELECT pico_instance_uuid()")) != self.member.row.uuid:
            raise BadReply("another instance answers there")
        return only_cell(await self._network.sql(at, "SELECT pico_raft_leader_id()"))

    def _mapped(self, host: str) -> str:
        return self._settings.address_map.get(host, host).strip("[]")


def _time(text: str | None) -> float | None:
    """Picodata writes 2027-01-02 17:22:00.823605459 +00:00:00, always in UTC."""
    try:
        return datetime.fromisoformat((text or "")[:19]).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
