"""Picodata's HTTP session, which most of its pages need."""

from dataclasses import dataclass

from shardwatch.transports import Get


@dataclass(frozen=True)
class GetInSession(Get):
    """A page that is asked for with the session's token. Send it only to a port that has shown whose it is."""

    login = True
