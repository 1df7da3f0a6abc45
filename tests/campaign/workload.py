"""An application that writes, reads and scans, and logs how each request went."""

import itertools
import random
import select
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psycopg
from psycopg import pq

DEADLINE = 2.0  # an answer that takes longer is a failure
_LANES, _PAUSE = 6, 0.1


class Failed(Exception):
    pass


class Outcome(NamedTuple):
    at: float  # when it was sent
    seconds: float
    error: str  # empty if it succeeded


class SqlConnection:
    """Connects when needed, and gives up at the deadline even if the server is frozen."""

    def __init__(self, dsn):
        self._dsn, self._connection = dsn, None

    def close(self):
        if self._connection:
            self._connection.close()
        self._connection = None

    def run(self, query):
        """The first cell of the result, if there is one."""
        try:
            self._connection = self._connection or psycopg.connect(self._dsn, autocommit=True, connect_timeout=2)
            return self._ask(self._connection.pgconn, query)
        except (psycopg.Error, TimeoutError) as error:
            self.close()
            raise Failed(str(error) or "no answer in time") from None

    def _ask(self, connection, query):
        connection.send_query(query.encode())
        deadline, results = time.monotonic() + DEADLINE, []
        while True:
            while connection.is_busy():
                if not select.select([connection.socket], [], [], max(deadline - time.monotonic(), 0))[0]:
                    raise TimeoutError
                connection.consume_input()
            if (result := connection.get_result()) is None:
                break
            results.append(result)
        if results[-1].status == pq.ExecStatus.FATAL_ERROR:
            raise Failed(results[-1].error_message.decode())
        return results[-1].get_value(0, 0) if results[-1].ntuples else None


class Workload:
    """`connect` gives a client with insert(key), has(key), count() and close(), which raise `Failed`."""

    def __init__(self, connect, rows, seed):
        self.outcomes = []
        self.acknowledged = []
        self.mistakes = 0.0  # the share of inserts that repeat a key, which is the application's own fault
        self._connect, self._rows = connect, rows
        self._keys = itertools.count(rows)
        self._running, self._stopping = threading.Event(), threading.Event()
        self._lanes = [threading.Thread(target=self._lane, args=(random.Random(seed + n),)) for n in range(_LANES)]

    def __enter__(self):
        self.resume()
        for lane in self._lanes:
            lane.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.resume()
        for lane in self._lanes:
            lane.join()

    def pause(self):
        self._running.clear()
        time.sleep(DEADLINE + _PAUSE)

    def resume(self):
        self._running.set()

    def since(self, start):
        return sorted(outcome for outcome in self.outcomes[:] if outcome.at >= start)

    def _lane(self, seeded):
        client = self._connect()
        while self._running.wait() and not self._stopping.wait(_PAUSE):
            began, error = time.time(), ""
            try:
                self._request(client, seeded)
            except Failed as failure:
                error = str(failure).strip().splitlines()[0][:120]
            self.outcomes.append(Outcome(began, time.time() - began, error))
        client.close()

    def _request(self, client, seeded):
        kind = seeded.random()
        if kind < 0.02:
            if client.count() < self._rows:
                raise Failed("a scan succeeded with rows missing")
        elif kind < 0.3:
            if not client.has(seeded.randrange(self._rows)):
                raise Failed("a lookup did not find its row")
        elif seeded.random() < self.mistakes:
            with suppress(Failed):
                client.insert(seeded.randrange(self._rows))
        else:
            key = next(self._keys)
            client.insert(key)
            self.acknowledged.append(key)
