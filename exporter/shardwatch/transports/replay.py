"""A recording in the place of the sockets and the clock."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from shardwatch.addresses import Endpoint, Scheme, parse_endpoint
from shardwatch.errors import UsageError
from shardwatch.recording import Recording, recorded_answer
from shardwatch.settings import ClusterSettings
from shardwatch.transports import BadReply, LoginRefused, NoAnswer, RequestError, Row, Select, ServerError, Unsafe

# The key under which each kind of failure is recorded.
FAILURES: Mapping[str, type[RequestError]] = {
    "no_answer": NoAnswer,
    "login_refused": LoginRefused,
    "bad_reply": BadReply,
    "unsafe": Unsafe,
}
# The key of a protocol's address, and of its answers.
SECTIONS = {"pgproto": "sql", "http": "http", "iproto": "iproto"}

_NO_SUCH_FUNCTION, _NO_SUCH_SPACE = "33", "36"
_MOST_ROWS = 10_000_000


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        # Our own recorder asked only what a live poll would, so its replay must hold back in the same places.
        self.recorded = recording.viewpoint is None
        self.show(0)

    def show(self, index: int) -> None:
        self.frame = self.recording.frames[index]
        self._answers: dict[tuple[str, str], dict[str, Any]] = {
            (protocol, address): getattr(server, SECTIONS[protocol])
            for server in self.frame.instances
            for protocol, address in server.addresses.items()
            if protocol in SECTIONS
        }

    def now(self) -> float:
        return self.frame.at

    async def sql(self, at: Endpoint, query: str, params: Sequence[Any] = (), *, slow: bool = False) -> list[Row]:
        with self._server("pgproto", at) as answers:
            answer = _succeeded(recorded_answer(answers, query))
            names = [name for name, _ in answer["columns"]]
            return [dict(zip(names, row, strict=True)) for row in answer["rows"]]

    async def get(self, at: Endpoint, path: str, *, login: bool = False, slow: bool = False) -> bytes:
        with self._server("http", at) as pages:
            reply = _succeeded(pages.get(path, {"status": 404}))
            if reply["status"] != 200:
                raise ServerError(str(reply["status"]), f"HTTP status {reply['status']} for {path}")
            return str(reply["body"]).encode(errors="backslashreplace")

    async def call(self, at: Endpoint, function: str, args: Sequence[Any] = (), *, slow: bool = False) -> list[Any]:
        name = function.removeprefix("_G.")
        with self._server("iproto", at) as answers:
            for request in answers.get("requests", ()):
                if request.get("call", "").removeprefix("_G.") == name and request.get("args", []) == list(args):
                    return list(_succeeded(request)["reply"])
        raise ServerError(_NO_SUCH_FUNCTION, f"Procedure '{name}' is not defined")

    async def select(self, at: Endpoint, select: Select, *, slow: bool = False) -> list[Any]:
        with self._server("iproto", at) as answers:
            for request in answers.get("requests", ()):
                if request.get("select") == select.space:
                    if (runs := request.get("reply_runs")) is None:
                        return list(_succeeded(request)["reply"])
                    if sum(max(last - first + 1, 0) for first, last, _ in runs) > _MOST_ROWS:
                        raise ValueError(f"over {_MOST_ROWS} rows")
                    return [[key, *fields] for first, last, fields in runs for key in range(first, last + 1)]
        raise ServerError(_NO_SUCH_SPACE, f"Space '{select.space}' does not exist")

    def url(self, at: Endpoint) -> str:
        return f"http://{at}"

    async def retain(self, endpoints: set[Endpoint]) -> None:
        """There are no connections."""

    async def close(self) -> None:
        """There are no connections."""

    @contextmanager
    def _server(self, protocol: str, at: Endpoint) -> Iterator[Mapping[str, Any]]:
        try:
            yield _succeeded(self._answers.get((protocol, str(at)), {"no_answer": "refused"}))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"the recording has a malformed answer of {at} at {self.now():g} s: {error!r}") from None


def _succeeded(answer: Mapping[str, Any]) -> Mapping[str, Any]:
    for key, failure in FAILURES.items():
        if key in answer:
            raise failure(answer[key])
    if error := answer.get("error"):
        raise ServerError(str(error.get("sqlstate", error.get("code"))), error["message"])
    return answer


def replay_settings(recording: Recording) -> ClusterSettings:
    """Start where the recorder did, or else at the first instance that answers."""
    scheme: Scheme = "tarantool" if recording.system == "vshard" else "postgres"
    if view := recording.viewpoint:
        return ClusterSettings(
            view.name,
            scheme,
            tuple(map(_endpoint, view.seeds)),
            database=view.database,
            http_address=_endpoint(view.http_address) if view.http_address else None,
            address_map=view.address_map,
            weights=view.weights,
            replicasets={_endpoint(at): name for at, name in view.replicasets.items()},
            tables=view.tables,
            checks=view.checks,
        )
    protocol = "iproto" if scheme == "tarantool" else "pgproto"
    servers = recording.frames[0].instances
    first = next((server for server in servers if "no_answer" not in getattr(server, SECTIONS[protocol])), servers[0])
    seed = _endpoint(first.addresses.get(protocol, ""))
    return ClusterSettings(str(seed), scheme, (seed,), http_address=parse_endpoint(first.addresses.get("http", "")))


def _endpoint(text: str) -> Endpoint:
    if endpoint := parse_endpoint(text):
        return endpoint
    raise UsageError(f"the recording has {text!r} where it needs host:port")
