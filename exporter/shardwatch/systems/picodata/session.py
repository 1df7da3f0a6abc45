"""The request for a page that needs a session. Its transport is apart, so that a replay loads no HTTP library."""

from dataclasses import dataclass

from shardwatch.transports import Get


@dataclass(frozen=True)
class GetInSession(Get):
    """A page that is asked for with the session's token. Send it only to a port that has shown whose it is."""

    transport = "shardwatch.systems.picodata.login_session:Session"
