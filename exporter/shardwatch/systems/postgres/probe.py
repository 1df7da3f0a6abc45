"""What any PostgreSQL server is asked at every poll."""

import re
from dataclasses import dataclass, field

from shardwatch.addresses import Endpoint
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, integer, number, text
from shardwatch.transports import BadReply, Network, NoAnswer, RequestError, Row, ServerError

_FIRST_WITH_WAL_VIEWS = 130000
_SIGNS_OF_LIFE = re.compile(
    r"too many (?:clients|connections)|connection slots are reserved|max_client_conn"
    r"|certificate|does not (?:offer TLS|support SSL)"
)


@dataclass(frozen=True)
class Probe:
    """One server's replies. A query that failed, or whose reply would mislead, has none."""

    at: Endpoint
    time: float
    instance: Row = field(default_factory=dict)
    replies: dict[str, list[Row]] = field(default_factory=dict)  # by query
    error: RequestError | None = None  # the first

    @property
    def answers(self) -> bool:
        """Whether it let us in, if only to fail our queries."""
        return bool(self.instance) or isinstance(self.error, ServerError)

    @property
    def silent(self) -> bool:
        """A server that refuses our login, has no room for us or fails our TLS is not silent: it runs."""
        return not self.instance and isinstance(self.error, NoAnswer) and not _SIGNS_OF_LIFE.search(str(self.error))

    @property
    def lacks_transaction_manager(self) -> bool:
        return isinstance(self.error, ServerError) and self.error.code == "08006" and "GTM" in str(self.error)

    @property
    def standby(self) -> bool | None:
        return flag(self.instance, "standby")

    @property
    def writable(self) -> bool:
        return self.standby is False

    @property
    def system_id(self) -> str:
        return text(self.instance, "system_id")

    @property
    def timeline(self) -> int:
        return integer(self.instance, "timeline") or 0

    @property
    def version(self) -> int:
        return integer(self.instance, "version") or 0

    @property
    def started(self) -> float | None:
        uptime = number(self.instance, "uptime")
        return None if uptime is None else self.time - uptime

    @property
    def archiving(self) -> bool:
        return self.instance.get("archive_mode") in (("always",) if self.standby else ("on", "always"))

    @property
    def streaming(self) -> bool | None:
        """Whether it is a standby that receives WAL now."""
        if self.writable:
            return False
        return None if queries.RECEIVER not in self.replies else self.row(queries.RECEIVER).get("status") == "streaming"

    @property
    def lost_stream(self) -> bool | None:
        """A standby that is fed from the archive has none to lose."""
        if self.streaming is None:
            return None
        from_archive = flag(self.row(queries.STANDBY_SETTINGS), "from_archive")
        return bool(self.standby) and not self.streaming and not from_archive

    def row(self, query: str) -> Row:
        return next(iter(self.replies.get(query, ())), {})


async def probe(network: Network, at: Endpoint) -> Probe:
    try:
        rows = await network.sql(at, queries.INSTANCE)
    except RequestError as error:
        return Probe(at, network.now(), error=error.with_traceback(None))
    if not rows or not rows[0]:
        return Probe(at, network.now(), error=BadReply("it does not say what it is"))
    first = Probe(at, network.now(), rows[0])
    replies: dict[str, list[Row]] = {}
    refusal = None
    for query in _questions(first):
        try:
            replies[query] = await network.sql(at, query)
        except ServerError as error:
            if query != queries.STANDBY_SETTINGS:  # without it, the standby is judged as an ordinary one
                refusal = refusal or error.with_traceback(None)
        except RequestError as error:
            # Each further query would wait out a deadline of its own.
            return Probe(at, first.time, first.instance, replies, error.with_traceback(None))
    return Probe(at, first.time, first.instance, replies, refusal)


def _questions(server: Probe) -> list[str]:
    questions = [queries.LOAD] if server.standby else [queries.LOAD, queries.PREPARED]
    if server.version >= _FIRST_WITH_WAL_VIEWS:
        questions.append(queries.SLOTS)
        # Without pg_monitor the replication views fill with NULLs, which would read as broken links.
        if flag(server.instance, "is_monitor"):
            questions.append(queries.SENDERS)
            questions += [queries.RECEIVER, queries.STANDBY_SETTINGS] if server.standby else []
            questions += [queries.ARCHIVER] if server.archiving else []
    return questions
