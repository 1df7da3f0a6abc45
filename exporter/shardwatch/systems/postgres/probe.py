"""What one server answered at one poll."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from shardwatch.addresses import Endpoint
from shardwatch.model.recovery import Prepared
from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import flag, integer, number, text
from shardwatch.transports import NoAnswer, RequestError, Row, ServerError, Sql

Replies = Mapping[str, list[Row]]  # by the name of the request

# Out of disk or of memory, which includes the lock table; an I/O error or a missing file; damaged data or indexes.
_OWN_FAULTS = ("53100", "53200", "58", "XX001", "XX002")


class Facts(NamedTuple):
    """What changes only with a restart, a promotion, a reload or a grant."""

    version: int = 0
    citus: str = ""  # the version of the extension
    cluster_name: str = ""  # which is also how a standby introduces itself by default, and Patroni's scope
    system_id: str = ""  # shared by a primary, its standbys and its clones
    timeline: int = 0  # of a primary
    port: int = 0  # on which it listens itself, behind any pooler
    database: str = ""
    is_monitor: bool | None = None
    sync_names: str = ""
    commits_wait: bool = True  # for synchronous standbys, unless a session says otherwise
    archive_mode: str = ""
    discards_wal: bool = False  # its archive command does nothing
    max_clients: int | None = None
    max_prepared: int | None = None
    limits_roles: bool = False  # some have a connection limit
    read_only_source: str = ""  # where default_transaction_read_only was turned on for our session
    shared_storage: bool = False  # its standbys need no stream, as on Aurora
    patroni: bool = False

    @classmethod
    def parse(cls, row: Row) -> "Facts":
        return cls(
            version=integer(row, "version") or 0,
            citus=text(row, "citus"),
            cluster_name=text(row, "name"),
            system_id=text(row, "system_id"),
            timeline=integer(row, "timeline") or 0,
            port=integer(row, "port") or 0,
            database=text(row, "database"),
            is_monitor=flag(row, "is_monitor"),
            sync_names=text(row, "sync_names"),
            commits_wait=row.get("sync_commit") not in ("off", "local"),
            archive_mode=text(row, "archive_mode"),
            discards_wal=bool(flag(row, "discards_wal")),
            max_clients=integer(row, "max_clients"),
            max_prepared=integer(row, "max_prepared"),
            limits_roles=bool(integer(row, "limited_roles")),
            read_only_source=text(row, "read_only_source") if flag(row, "read_only") else "",
            shared_storage=bool(flag(row, "shared_storage")),
            patroni=bool(flag(row, "patroni")),
        )


@dataclass(frozen=True, slots=True)
class Probe:
    """A request that failed, or whose reply would mislead, has no reply."""

    at: Endpoint
    time: float
    error: RequestError | None = None  # why it could not be read, or else the first request that failed
    standby: bool | None = None
    facts: Facts = field(default_factory=Facts)
    replies: Replies = field(default_factory=dict)
    seconds: float | None = None  # that the round trip took
    slow_replies: Replies = field(default_factory=dict)  # the same object until they are read again
    slow_time: float = 0.0

    def reply(self, request: Sql) -> list[Row] | None:
        return self.replies.get(request.key)

    def row(self, request: Sql) -> Row:
        rows = self.replies.get(request.key)
        return rows[0] if rows else {}

    def slow_row(self, request: Sql) -> Row:
        rows = self.slow_replies.get(request.key)
        return rows[0] if rows else {}

    @property
    def readable(self) -> bool:
        return bool(self.replies)

    @property
    def answers(self) -> bool:
        """Whether it let us in, if only to fail our queries."""
        return bool(self.replies) or isinstance(self.error, ServerError)

    @property
    def silent(self) -> bool:
        """A server that turns us away or is slow is not silent, and nor is one that we failed to call."""
        return not self.replies and isinstance(self.error, NoAnswer)

    @property
    def lacks_transaction_manager(self) -> bool:
        return isinstance(self.error, ServerError) and self.error.code == "08006" and "GTM" in str(self.error)

    @property
    def failure(self) -> str:
        """The error, if the queries of every poll fail through a fault of the server's own."""
        if not isinstance(self.error, ServerError) or not self.error.code.startswith(_OWN_FAULTS):
            return ""
        return str(self.error) if self.reply(queries.LOAD) is None else ""

    @property
    def writable(self) -> bool:
        return self.standby is False

    @property
    def system_id(self) -> str:
        return self.facts.system_id

    @property
    def timeline(self) -> int:
        return self.facts.timeline

    @property
    def version(self) -> int:
        return self.facts.version

    @property
    def citus(self) -> str:
        return self.facts.citus

    @property
    def catalog_changes(self) -> int | None:
        """A counter that DDL moves."""
        return integer(self.row(queries.LOAD), "catalog_changes")

    @property
    def uptime(self) -> float | None:
        """Since it started, or last recovered from a crash."""
        since_recovery = number(self.row(queries.LOAD), "since_recovery")
        return number(self.row(queries.INSTANCE), "uptime") if since_recovery is None else since_recovery

    @property
    def archiving(self) -> bool:
        modes = ("always",) if self.standby else ("on", "always")
        return self.facts.archive_mode in modes and not self.facts.discards_wal

    @property
    def streaming(self) -> bool | None:
        """Whether it is a standby that receives WAL now."""
        if self.writable or self.facts.shared_storage:
            return False
        if self.reply(queries.RECEIVER) is None:
            return None
        return self.row(queries.RECEIVER).get("status") == "streaming"

    @property
    def lost_stream(self) -> bool | None:
        """A standby that is fed from the archive or shares its primary's storage has none to lose."""
        streaming = self.streaming
        if streaming is None:
            return None
        if streaming or not self.standby or self.facts.shared_storage:
            return False
        return not flag(self.row(queries.STANDBY_SETTINGS), "from_archive")

    @property
    def prepared(self) -> tuple[Prepared, ...] | None:
        if self.standby:
            return ()
        if (rows := self.reply(queries.PREPARED)) is None:
            return None
        ages = [(row, age) for row in rows if (age := number(row, "age")) is not None]
        parts = tuple(Prepared(text(row, "gid"), text(row, "database"), age, text(row, "gid")) for row, age in ages)
        return parts if parts or not rows else None
