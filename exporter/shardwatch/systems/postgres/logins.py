"""When to log in to a server anew.

A session that is open goes on working after the server has stopped taking new ones: when its postmaster hangs, its
certificate has expired, or a smart shutdown waits for the last client, which may well be us.
"""

from shardwatch.systems.postgres import queries
from shardwatch.systems.postgres.cells import integer
from shardwatch.systems.postgres.probe import Probe
from shardwatch.systems.postgres.sessions import connections

_PERIOD = 300.0
_SHORTEST_PERIOD = 30.0
_NEARLY_FULL = 0.8


class LoginWatch:
    def __init__(self, now: float) -> None:
        self._logged_in = now
        self._had_other_clients = False

    def is_due(self, server: Probe) -> bool:
        clients = integer(server.row(queries.LOAD), "clients") or 0
        self._had_other_clients |= clients > 1
        deserted = self._had_other_clients and clients == 1
        if server.time - self._logged_in < (_SHORTEST_PERIOD if deserted else _PERIOD):
            return False
        # On a full server we might not get our place back.
        if (fullest := connections(server)) and fullest.kind != "role" and fullest.ratio > _NEARLY_FULL:
            return False
        self._logged_in, self._had_other_clients = server.time, False
        return True
