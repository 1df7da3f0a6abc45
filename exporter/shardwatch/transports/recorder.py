"""A network that keeps what another one answered, as frames that `Replay` can answer from."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TypeVar

from shardwatch.addresses import Endpoint
from shardwatch.recording import Frame, Server, Viewpoint, query_key
from shardwatch.settings import ClusterSettings
from shardwatch.transports import Network, RequestError, Row, Select, ServerError, redaction
from shardwatch.transports.replay import FAILURES, SECTIONS

T = TypeVar("T")
Answer = dict[str, Any]

_TEXT = 25  # the type of every recorded column, as cells are kept as text


@dataclass
class _Port:
    instance: str = ""
    requests: dict[str, Answer] = field(default_factory=dict)  # how an iproto request is spelled, by its key
    answers: dict[str, Answer] = field(default_factory=dict)  # of this poll; the last, if one was asked for twice
    failures: dict[str, Answer] = field(default_factory=dict)  # that no later answer has replaced


class Recorder:
    recorded = False

    def __init__(self, network: Network) -> None:
        self._network = network
        self._ports: dict[tuple[str, str], _Port] = {}
        self._answered_at: list[float] = []
        self._cells: dict[str | None, str | None] = {}  # every router sends the same large map, which is kept once
        self._origin: float | None = None

    def frame(self) -> Frame:
        """All that was asked since the last frame."""
        # Rates are worked out from this one time, so it is when the answers came, however long the silences lasted.
        at = fmean(self._answered_at or [self.now()])
        self._origin = at if self._origin is None else self._origin
        servers = [_server(protocol, address, port) for (protocol, address), port in self._ports.items()]
        self._answered_at, self._cells = [], {}
        self._ports = {
            key: _Port(p.instance, p.requests, {}, p.failures) for key, p in self._ports.items() if p.failures
        }
        return Frame(round(at - self._origin, 3), servers)

    def now(self) -> float:
        return self._network.now()

    async def sql(self, at: Endpoint, query: str, params: Sequence[Any] = (), *, slow: bool = False) -> list[Row]:
        asked = self._network.sql(at, query, params, slow=slow)
        port = self._port("pgproto", at)
        return await self._keep(port, query_key(query), asked, lambda rows: _table(query, rows, self._cells))

    async def get(self, at: Endpoint, path: str, *, login: bool = False, slow: bool = False) -> bytes:
        asked = self._network.get(at, path, login=login, slow=slow)
        return await self._keep(
            self._port("http", at), path, asked, lambda body: {"status": 200, "body": redaction.page(path, body)}
        )

    async def call(self, at: Endpoint, function: str, args: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        # A replay takes a name with "_G." and without for one request, so the spelling tried last stands for both.
        port, key = self._port("iproto", at), f"{function.removeprefix('_G.')}{list(args)}"
        port.requests[key] = {"call": function, "args": list(args)}
        asked = self._network.call(at, function, args, slow=slow)
        return await self._keep(port, key, asked, lambda values: {"reply": redaction.document(values)})

    async def select(self, at: Endpoint, select: Select, *, slow: bool = False) -> list[Any]:
        port = self._port("iproto", at)
        port.requests[select.space] = {"select": select.space}
        asked = self._network.select(at, select, slow=slow)
        return await self._keep(port, select.space, asked, lambda rows: _tuples(redaction.document(rows)))

    def url(self, at: Endpoint) -> str:
        return self._network.url(at)

    async def retain(self, endpoints: set[Endpoint]) -> None:
        await self._network.retain(endpoints)

    async def close(self) -> None:
        await self._network.close()

    def _port(self, protocol: str, at: Endpoint) -> _Port:
        port = self._ports.setdefault((protocol, str(at)), _Port())
        port.instance = at.instance or port.instance
        return port

    async def _keep(self, port: _Port, key: str, asked: Awaitable[T], describe: Callable[[T], Answer]) -> T:
        try:
            reply = await asked
        except RequestError as error:
            port.answers[key] = port.failures[key] = _failure(error)
            raise
        self._answered_at.append(self.now())
        port.answers[key] = describe(reply)
        port.failures.pop(key, None)
        return reply


def viewpoint(settings: ClusterSettings) -> Viewpoint:
    return Viewpoint(
        settings.name,
        [str(seed) for seed in settings.seeds],
        str(settings.http_address) if settings.http_address else None,
        dict(settings.address_map),
        dict(settings.weights),
        settings.tables,
        dict(settings.checks),
        settings.database,
        {str(at): name for at, name in settings.replicasets.items()},
    )


def _server(protocol: str, address: str, port: _Port) -> Server:
    # A poll rests from what has just failed, and a replay, in which nothing is slow, may ask for it again.
    answers: dict[str, Any] = port.failures | port.answers
    first, *others = (port.answers or answers).values()
    if first.keys() <= FAILURES.keys() and all(other == first for other in others):
        answers = first  # the port as a whole has failed, whatever is asked of it
    elif protocol == "iproto":
        answers = {"requests": [port.requests[key] | answer for key, answer in answers.items()]}
    return Server({protocol: address}, port.instance, **{SECTIONS[protocol]: answers})


def _failure(error: RequestError) -> Answer:
    if isinstance(error, ServerError):
        return {"error": {"code": error.code, "message": str(error)}}
    return {next(key for key, kind in FAILURES.items() if isinstance(error, kind)): str(error)}


def _table(query: str, reply: list[Row], cells: dict[str | None, str | None]) -> Answer:
    rows = redaction.rows(query, reply)
    values = [[cells.setdefault(cell, cell) for cell in row.values()] for row in rows]
    return {"columns": [[name, _TEXT] for name in next(iter(rows), ())], "rows": values}


def _tuples(rows: list[Any]) -> Answer:
    """Tuples that differ only in a key that counts up, as most of `_bucket` does, are kept as one run."""
    runs: list[list[Any]] = []
    for row in rows:
        if not (isinstance(row, list) and row and isinstance(row[0], int)):
            return {"reply": rows}
        if runs and runs[-1][1:] == [row[0] - 1, row[1:]]:
            runs[-1][1] = row[0]
        else:
            runs.append([row[0], row[0], row[1:]])
    return {"reply_runs": runs} if len(runs) < len(rows) else {"reply": rows}
