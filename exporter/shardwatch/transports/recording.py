"""What a recording holds. docs/recordings.md describes the file."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from shardwatch.addresses import Endpoint, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.settings import ClusterSettings, TableFilter, Tuning
from shardwatch.transports import errors

FORMAT = 2

_KINDS: dict[str, type[errors.RequestError]] = {
    "no_answer": errors.NoAnswer,
    "port_closed": errors.PortClosed,
    "silence": errors.Silence,
    "not_serving": errors.NotServing,
    "too_slow": errors.TooSlow,
    "refused": errors.Refused,
    "login_refused": errors.LoginRefused,
    "too_many_connections": errors.TooManyConnections,
    "wrong_database": errors.WrongDatabase,
    "tls_failed": errors.TlsFailed,
    "bad_reply": errors.BadReply,
    "server_error": errors.ServerError,
    "unsupported": errors.Unsupported,
    "own_trouble": errors.OwnTrouble,
    "plain_http": errors.PlainHttp,
    "unsafe": errors.Unsafe,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


class Error(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: str
    message: str = ""
    code: str = ""
    fix: str = ""

    @classmethod
    def of(cls, error: errors.RequestError) -> "Error":
        kind = next((_NAMES[each] for each in type(error).__mro__ if each in _NAMES), "bad_reply")
        code = error.code if isinstance(error, errors.ServerError) else ""
        return cls(kind, str(error), code, error.fix if isinstance(error, errors.LoginRefused) else "")

    def exception(self) -> errors.RequestError:
        kind = _KINDS.get(self.kind, errors.RequestError)
        if kind is errors.LoginRefused:
            return errors.LoginRefused(self.message, fix=self.fix)
        return kind(self.code, self.message) if issubclass(kind, errors.ServerError) else kind(self.message)


class Server(msgspec.Struct, omit_defaults=True):
    """What one port answered in one poll."""

    protocol: str
    address: str
    name: str = ""  # of the instance, for people
    replies: dict[str, Any] = {}  # by the request's key
    errors: dict[str, Error] = {}  # by the request's key; an error outranks a reply
    error: Error | None = None  # for every request


class Frame(msgspec.Struct, omit_defaults=True):
    at: float  # seconds since the first frame
    servers: list[Server]
    event: str = ""


class Viewpoint(msgspec.Struct):
    """The settings that a replay needs to see what the recorder saw."""

    name: str
    seeds: Annotated[list[str], msgspec.Meta(min_length=1)]
    scheme: str = "postgres"
    http_address: str | None = None
    address_map: dict[str, str] = {}
    weights: dict[str, float] = {}
    tables: TableFilter = TableFilter()
    checks: dict[str, Tuning] = {}
    database: str = ""
    replicasets: dict[str, str] = {}  # by address
    standbys: int | dict[str, int] | None = None
    patroni: list[str] = []
    allow_plain_http: bool = False
    routers_are_warm: bool = False

    @classmethod
    def of(cls, settings: ClusterSettings) -> "Viewpoint":
        return cls(
            name=settings.name,
            seeds=[str(seed) for seed in settings.seeds],
            scheme=settings.scheme,
            http_address=str(settings.http_address) if settings.http_address else None,
            address_map=dict(settings.address_map),
            weights=dict(settings.weights),
            tables=settings.tables,
            checks=dict(settings.checks),
            database=settings.database,
            replicasets={str(at): name for at, name in settings.replicasets.items()},
            standbys=dict(settings.standbys) if isinstance(settings.standbys, Mapping) else settings.standbys,
            patroni=[str(at) for at in settings.patroni],
            allow_plain_http=settings.allow_plain_http,
            routers_are_warm=settings.routers_are_warm,
        )

    def settings(self) -> ClusterSettings:
        return ClusterSettings(
            name=self.name,
            scheme=self.scheme,
            seeds=tuple(map(_endpoint, self.seeds)),
            http_address=_endpoint(self.http_address) if self.http_address else None,
            address_map=self.address_map,
            weights=self.weights,
            tables=self.tables,
            checks=self.checks,
            database=self.database,
            replicasets={_endpoint(at): name for at, name in self.replicasets.items()},
            standbys=self.standbys,
            patroni=tuple(map(_endpoint, self.patroni)),
            allow_plain_http=self.allow_plain_http,
            routers_are_warm=self.routers_are_warm,
        )


class Recording(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    system: str = ""  # for people: a replay finds it out as a live poll does
    story: str = ""
    began: float = 0.0  # the Unix time of the first frame, where it is known
    viewpoint: Viewpoint
    frames: Annotated[list[Frame], msgspec.Meta(min_length=1)]


def _endpoint(text: str) -> Endpoint:
    if endpoint := parse_endpoint(text):
        return endpoint
    raise UsageError(f"the recording has {text!r} where it needs host:port")
