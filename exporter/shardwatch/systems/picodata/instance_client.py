"""One instance: where to call it, and what it last said.

Its HTTP port is given our credentials only after its metrics page, which needs none, has shown the instance's name.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from shardwatch.addresses import Endpoint, dial, is_local, parse_endpoint
from shardwatch.settings import ClusterSettings
from shardwatch.systems import attempt
from shardwatch.systems.picodata import metrics_page, requests
from shardwatch.systems.picodata.metrics_page import SpaceSizes
from shardwatch.systems.picodata.page_reading import PageReading, page_reading
from shardwatch.systems.picodata.readings import InstanceReading
from shardwatch.systems.picodata.replies import Health, from_json, only_cell
from shardwatch.systems.picodata.topology import Member
from shardwatch.systems.scheduler import Read
from shardwatch.transports import (
    BadReply,
    LoginRefused,
    Network,
    RequestError,
    ServerError,
    TooSlow,
    Unsafe,
    Unsupported,
)
from shardwatch.transports.network import reply_or_raise

T = TypeVar("T")


class InstanceClient:
    def __init__(self, member: Member, settings: ClusterSettings, network: Network, pages: Read[PageReading]) -> None:
        self._settings = settings
        self._network = network
        self._pages = pages
        self.member = member
        self.is_master = False
        self.sql: Endpoint | None = None
        self.http: Endpoint | None = None
        self.advertised_http = ""
        self.answered: bool | None = None  # None until it is probed at its present addresses
        self.verified = False  # its HTTP port has shown its name
        self.health: Health | None = None
        self.leader_id: int | None = None
        self.sql_error: RequestError | None = None
        self.http_error: RequestError | None = None
        self.bad_lines = 0
        self._seed: Endpoint | None = None  # an address from the user that led here, until one of the two has served
        self._addresses_from: object = None
        self._scheme = "http"
        self._http_gives_health = True
        self._lacks_health_page = False  # 25.5
        self._lacks_health_function = False  # before 26.2
        self._probe_seconds: float | None = None
        self._space_sizes: SpaceSizes | None = None
        self._page_paused: tuple[float, RequestError] | None = None  # until when, and why
        self._online_since = -math.inf
        self._answering_since = math.inf
        self._has_ever_answered = False

    @property
    def name(self) -> str:
        return self.member.row.name

    @property
    def metrics(self) -> PageReading | None:
        return self._pages.value(self.name)

    @property
    def hides_buckets(self) -> bool:
        """It answers, and will not show its buckets: it is too old to, or we may not log in."""
        return (
            self.health is None and self.verified and (self._lacks_health_page or isinstance(self.http_error, Unsafe))
        )

    @property
    def has_space_sizes(self) -> bool:
        return self._space_sizes is not None

    @property
    def uptime(self) -> float | None:
        if self.health:
            return self.health.uptime_seconds
        if (metrics := self.metrics) and (uptime := metrics.page.value("tnt_info_uptime")) is not None:
            return uptime + self._network.now() - metrics.at
        return None

    def online_for(self) -> float:
        """A lower bound, in seconds."""
        now, uptime = self._network.now(), self.uptime
        ages = [now - self._online_since, now - self._answering_since if uptime is None else uptime]
        if self.health and self.health.timestamp and (changed := _time(self.health.target_state_change_time)):
            ages.append(self.health.timestamp - changed)
        return min(ages)

    def reading(self) -> InstanceReading:
        page = self._pages.outcome(self.name)
        return InstanceReading(
            member=self.member,
            sql=self.sql,
            http=self.http,
            answered=bool(self.answered),
            has_ever_answered=self._has_ever_answered,
            health=self.health,
            leader_id=self.leader_id,
            metrics=page.value if page else None,
            uptime=self.uptime,
            probe_seconds=self._probe_seconds,
            metrics_url=f"{self._scheme}://{self.http}/metrics" if self.http else "",
            sql_error=self.sql_error,
            http_error=self.http_error,
            page_error=page.error if page else None,
        )

    def update(self, member: Member, seed_host: str, *, is_master: bool) -> None:
        if self.member.incarnation not in (None, member.incarnation):
            self._online_since, self._lacks_health_function = self._network.now(), False
            if self._is_joining:
                self.answered = None
        self.member, self.is_master = member, is_master
        if (member.addresses, seed_host) == self._addresses_from:
            return
        self._addresses_from = member.addresses, seed_host
        address_map = self._settings.address_map
        iproto = parse_endpoint(member.addresses.get("iproto", ""))
        host = iproto.host if iproto and not is_local(iproto.host) else seed_host
        if pgproto := parse_endpoint(member.addresses.get("pgproto", ""), self.name):
            self.sql = dial(pgproto, address_map.get(host, host).strip("[]"), address_map)
        self.learn_http(member.addresses.get("http", ""))

    def learn_http(self, address: str) -> None:
        """An empty address never replaces a known one: Picodata forgets them in an upgrade from 25.5."""
        if advertised := parse_endpoint(address, self.name):
            self.advertised_http = address
            host = self.sql.host if self.sql else self._settings.seeds[0].host
            self.use_http(dial(advertised, host, self._settings.address_map))

    def use_http(self, endpoint: Endpoint) -> None:
        if endpoint != self.http:
            self.http, self.verified, self.answered = replace(endpoint, instance=self.name), False, None

    def use_seed(self, seed: Endpoint) -> None:
        """The seed stands in for the advertised SQL address, should that one not work from here."""
        self._seed, self.answered = replace(seed, instance=self.name), None

    async def probe(self) -> bool:
        """Ask by HTTP, and by SQL if that does not tell who leads. Both at once if either is in doubt."""
        self.health = self.leader_id = self._probe_seconds = self._space_sizes = None
        if self._is_joining and not self._seed:
            answered = self.http is not None and await attempt(self._require_answer(self.http)) is None
        elif self.sql_error or self._seed or not self._http_gives_health:
            answered = any(await asyncio.gather(self._probe_http(), self._probe_sql()))
        else:
            answered = await self._probe_http()
            if self.health is None:
                answered = await self._probe_sql() or answered
        self._http_gives_health = self.health is not None
        if self.health is None and self.leader_id is not None:
            await self._read_health_over_sql()
        self.answered = answered
        self._has_ever_answered |= answered
        self._answering_since = min(self._answering_since, self._network.now()) if answered else math.inf
        if not answered:
            self._pages.forget(self.name)
        return answered

    async def over_sql(self, read: Callable[[Endpoint], Awaitable[T]], *, optional: bool = False) -> T:
        """A failure marks its SQL port as failing until the next probe, unless it only refused an `optional` read."""
        assert self.sql is not None
        try:
            return await read(self.sql)
        except RequestError as error:
            if not isinstance(error, Unsupported) and not (optional and isinstance(error, ServerError)):
                self.sql_error = self.sql_error or error
            raise

    async def read_metrics(self, *, with_sizes: bool) -> RequestError | None:
        return (await self._pages.run(partial(self._fetch_metrics, with_sizes), self.name)).error

    def take_space_sizes(self) -> SpaceSizes | None:
        """Those read in this poll. They are the bulk of a page, so they are not kept."""
        sizes, self._space_sizes = self._space_sizes, None
        return sizes

    @property
    def _is_joining(self) -> bool:
        """It has never been Online, so it may not have heard of our user yet, and would refuse the login."""
        return self.member.incarnation == 0

    async def _fetch_metrics(self, with_sizes: bool) -> PageReading:
        assert self.http is not None
        began = self._network.now()
        if self._page_paused and began < self._page_paused[0]:
            raise self._page_paused[1]
        request = requests.METRICS_PAGE_THEN_CLOSE if with_sizes and self.verified else requests.METRICS_PAGE
        try:
            reply = await self._network.ask(self.http, request)
        except RequestError as error:
            if self._network.now() - began >= self._settings.timeout:
                self._pause_page(error)  # it held up this poll; spare the next ones
            raise
        page = metrics_page.parse(reply.body)
        self.bad_lines += page.bad_lines
        self.verified, self._scheme = page.instance_name == self.name, reply.scheme
        if not self.verified:
            stranger = BadReply("its metrics page does not bear its name")
            raise self._pause_page(stranger) if page.instance_name else stranger
        if with_sizes and self.is_master:
            self._space_sizes = metrics_page.table_sizes(reply.body)
        return page_reading(began, page, len(reply.body), self.member.row.picodata_version or "")

    def _pause_page(self, error: RequestError) -> RequestError:
        self._page_paused = self._network.now() + self._settings.sizes_interval, error
        return error

    async def _probe_http(self) -> bool:
        if self.http is None:
            return False
        try:
            if not self.verified:
                await self._require_answer(self.http)
                if error := await self.read_metrics(with_sizes=True):
                    self.http_error = error
                    return False
            self.http_error = await self._read_health(self.http)
        except RequestError as error:
            # Something else may have the port by the time it opens again.
            self.verified, self.http_error = False, error.with_traceback(None)
            self._pages.forget(self.name)
            return isinstance(error, TooSlow)
        return True

    async def _read_health(self, at: Endpoint) -> RequestError | None:
        """Returns what kept the page from us if the instance is there even so, and raises if it is not."""
        began = self._network.now()
        try:
            health = from_json((await self._network.ask(at, requests.HEALTH_PAGE)).body, Health)
        except (LoginRefused, Unsafe) as error:
            await self._require_answer(at)  # these can come without a word from the server
            return error.with_traceback(None)
        except (ServerError, BadReply, TooSlow) as error:
            self._lacks_health_page = isinstance(error, Unsupported)
            return None if self._lacks_health_page else error.with_traceback(None)
        if health.uuid != self.member.row.uuid:
            raise self._pause_page(BadReply("an instance of another cluster answers there"))
        self.health, self._lacks_health_page = health, False
        self._note_answer(began)
        return None

    async def _require_answer(self, at: Endpoint) -> None:
        """Any HTTP answer will do."""
        began = self._network.now()
        reply = await attempt(self._network.ask(at, requests.CONFIG_PAGE))
        if isinstance(reply, RequestError) and not isinstance(reply, ServerError | BadReply):
            raise reply
        self._note_answer(began)

    async def _probe_sql(self) -> bool:
        errors = []
        for at in dict.fromkeys(filter(None, (self.sql, self._seed))):
            if isinstance(leader := await attempt(self._ask_who_leads(at)), RequestError):
                errors.append(leader)
                continue
            self.sql, self._seed, self.sql_error = at, None, None
            self.leader_id = int(leader) if leader.isdecimal() and len(leader) < 20 else None
            return True
        self.sql_error = errors[0] if errors else None
        return any(isinstance(error, ServerError | TooSlow) for error in errors)

    async def _ask_who_leads(self, at: Endpoint) -> str:
        began = self._network.now()
        uuid, leader = await self._network.ask_all(at, [requests.INSTANCE_UUID, requests.LEADER_ID])
        if only_cell(reply_or_raise(uuid)) != self.member.row.uuid:
            raise BadReply("another instance answers there")
        self._note_answer(began)
        return only_cell(reply_or_raise(leader))

    def _note_answer(self, began: float) -> None:
        """A stall holds up whichever request comes first, so the slowest of a probe counts."""
        self._probe_seconds = max(self._probe_seconds or 0, self._network.now() - began)

    async def _read_health_over_sql(self) -> None:
        if self._lacks_health_function or self._lacks_health_page or self.sql is None:
            return
        try:
            rows = await self._network.ask(self.sql, requests.health_over_sql(self.member.row.uuid))
            self.health = from_json(only_cell(rows), Health)
        except RequestError as error:
            self._lacks_health_function = isinstance(error, ServerError | BadReply)


def _time(text: str | None) -> float | None:
    """Picodata writes 2027-01-02 17:22:00.823605459 +00:00:00, always in UTC."""
    try:
        return datetime.fromisoformat((text or "")[:19]).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
