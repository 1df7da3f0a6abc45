"""What a system may ask of the outside world, and how asking can fail. Only this package touches a socket."""

from typing import NamedTuple

from shardwatch.transports.errors import (
    BadReply,
    LoginRefused,
    NoAnswer,
    NotServing,
    OwnTrouble,
    PlainHttp,
    PortClosed,
    Refused,
    RequestError,
    ServerError,
    Silence,
    TlsFailed,
    TooManyConnections,
    TooSlow,
    Unsafe,
    Unsupported,
    WrongDatabase,
    scrub,
)
from shardwatch.transports.network import Network, Request
from shardwatch.transports.requests import Call, Get, HttpReply, Row, Scan, Sql

__all__ = [
    "BadReply",
    "Call",
    "Get",
    "HttpReply",
    "LoginRefused",
    "Network",
    "NoAnswer",
    "NotServing",
    "OwnTrouble",
    "PlainHttp",
    "PortClosed",
    "Refused",
    "Request",
    "RequestError",
    "Row",
    "Scan",
    "ServerError",
    "Silence",
    "Sql",
    "TlsFailed",
    "TooManyConnections",
    "TooSlow",
    "Unsafe",
    "Unsupported",
    "WrongDatabase",
    "scrub",
]


class Select(NamedTuple):
    """Kept only until vshard has moved to `Scan`."""

    space: str
    space_id: int
    start: int | None = None
