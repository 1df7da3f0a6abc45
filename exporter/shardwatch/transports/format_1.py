"""Recordings in format 1, brought to today's format.

Format 1 keyed each answer by the text of its request. The names below are worked out from the texts in the file
alone, so today's requests may have any text, as long as they keep these names.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from shardwatch.transports import recording
from shardwatch.transports.errors import server_error
from shardwatch.transports.recording import Error

_NAMED_QUERY = re.compile(r"/\* (\w+) \*/")
_SYSTEM_TABLE = re.compile(r"SELECT [\w*, ]+ FROM (_pico_\w+)(?: OPTION \([^()]*\))?")
_BUCKET_MAP = re.compile(r"SELECT _pico_bucket\('(.*)'\)(?: OPTION \([^()]*\))?", re.DOTALL)
_FUNCTION = re.compile(r"SELECT (\w+)\(\)")
_PICODATA_SCHEMA = ("_pico_table", "_pico_index")

# Format 1 had one kind for every failure to get through, so only its words tell them apart.
_NO_ANSWER = {
    "port_closed": r"^(connection )?refused$",
    "silence": r"^timeout$|^no answer in ",
    "own_trouble": r"does not resolve|too many open files",
    "too_many_connections": r"too many (clients|connections)|connection slots are reserved|max_client_conn",
    "tls_failed": r"certificate|does not (offer TLS|support SSL)|^TLS failed",
    "not_serving": r"still starting|the database system is ",
}


class Instance(msgspec.Struct, omit_defaults=True):
    addresses: dict[str, str]  # by protocol
    name: str = ""
    sql: dict[str, Any] = {}
    http: dict[str, Any] = {}
    iproto: dict[str, Any] = {}


class Frame(msgspec.Struct):
    at: float
    instances: Annotated[list[Instance], msgspec.Meta(min_length=1)]
    event: str = ""


class Recording(msgspec.Struct, kw_only=True):
    format: int = 1
    system: str
    story: str = ""
    viewpoint: recording.Viewpoint | None = None  # none if the file was not made by `shardwatch record`
    frames: Annotated[list[Frame], msgspec.Meta(min_length=1)]


def migrate(old: Recording) -> recording.Recording:
    frames = [_migrate_frame(frame, old) for frame in old.frames]
    _carry_schema_forward(frames)
    return recording.Recording(system=old.system, story=old.story, viewpoint=_viewpoint(old), frames=frames)


def _migrate_frame(frame: Frame, old: Recording) -> recording.Frame:
    servers = [server for instance in frame.instances for server in _servers(instance)]
    if old.viewpoint is None:
        # Such a file names its system, and need not hold the question that tells it.
        version = "picodata 0.0.0" if old.system == "picodata" else "PostgreSQL"
        for server in servers:
            if server.protocol == "pgproto" and "version" not in server.replies:
                server.errors.pop("version", None)
                server.replies["version"] = [{"version": version}]
    return recording.Frame(frame.at, servers, frame.event)


def _viewpoint(old: Recording) -> recording.Viewpoint:
    """A file without one starts at the first instance that answers. Its routers were asked whatever their age."""
    instances = old.frames[0].instances
    is_tarantool = instances[0].addresses.keys() == {"iproto"}
    scheme, protocol = ("tarantool", "iproto") if is_tarantool else ("postgres", "pgproto")
    if old.viewpoint:
        return msgspec.structs.replace(old.viewpoint, scheme=scheme)
    answering = (each for each in instances if "no_answer" not in (each.iproto if is_tarantool else each.sql))
    addresses = next(answering, instances[0]).addresses
    seed = addresses.get(protocol, "")
    return recording.Viewpoint(
        name=seed,
        seeds=[seed],
        scheme=scheme,
        http_address=addresses.get("http") or None,
        database=next(_databases(old), ""),
        routers_are_warm=True,
    )


def _carry_schema_forward(frames: list[recording.Frame]) -> None:
    """Picodata's tables were read only when their version had changed, and from any one instance."""
    latest: dict[str, Any] = {}
    for frame in frames:
        servers = [server for server in frame.servers if server.protocol == "pgproto"]
        for server in servers:
            latest |= {name: reply for name, reply in server.replies.items() if name in _PICODATA_SCHEMA}
        for server in servers:
            server.replies = latest | server.replies


def _databases(old: Recording) -> Iterator[str]:
    """Only prepared transactions show which database was watched."""
    for instance in (each for frame in old.frames for each in frame.instances):
        for query, answer in instance.sql.items():
            if query.startswith("/* prepared */") and "rows" in answer:
                yield from (row["database"] for row in _rows(answer) if row.get("database"))


def _query_name(query: str) -> str:
    if tier := _BUCKET_MAP.fullmatch(query):
        return "_pico_bucket:" + tier[1].replace("''", "'")
    named = _NAMED_QUERY.match(query) or _SYSTEM_TABLE.fullmatch(query) or _FUNCTION.fullmatch(query)
    return named[1] if named else query


def _call_name(function: str, args: list[Any]) -> str:
    name = function.removeprefix("_G.")
    if args in ([], [{"with_services": True}]):
        return name
    return f"{name}:brief" if name == "exporter_facts" else f"{name}:{msgspec.json.encode(args).decode()}"


def _servers(instance: Instance) -> Iterator[recording.Server]:
    sections = {"pgproto": instance.sql, "http": instance.http, "iproto": instance.iproto}
    for protocol, address in instance.addresses.items():
        section = sections.get(protocol)
        if section is None or (protocol == "iproto" and not section):
            continue  # Picodata's iproto port is listed, and was never called
        server = recording.Server(protocol, address, instance.name, error=_error(section))
        for name, answer in () if server.error else _answers(protocol, section):
            _add(server, name, answer)
        yield server


def _answers(protocol: str, section: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    if protocol == "iproto":
        for each in section.get("requests", ()):
            yield each.get("select") or _call_name(each["call"], each.get("args", [])), each
    else:
        yield from ((_query_name(key) if protocol == "pgproto" else key, each) for key, each in section.items())


def _add(server: recording.Server, name: str, answer: dict[str, Any]) -> None:
    """Two spellings of a request can share a name, and then the first that was answered stands for both."""
    if name in server.replies:
        return
    if error := _error(answer):
        server.errors[name] = error
        return
    server.errors.pop(name, None)
    if server.protocol == "pgproto":
        server.replies[name] = _rows(answer)
    elif server.protocol == "http":
        server.replies[name] = {"body": answer["body"]}
    else:
        server.replies[name] = {"runs": answer["reply_runs"]} if "reply_runs" in answer else answer["reply"]


def _rows(answer: dict[str, Any]) -> list[dict[str, Any]]:
    names = [name for name, _ in answer["columns"]]
    return [dict(zip(names, row, strict=True)) for row in answer["rows"]]


def _error(answer: dict[str, Any]) -> Error | None:
    if (why := answer.get("no_answer")) is not None:
        kinds = (kind for kind, words in _NO_ANSWER.items() if re.search(words, why, re.IGNORECASE))
        return Error(next(kinds, "no_answer"), why)
    for kind in ("login_refused", "bad_reply", "unsafe"):
        if kind in answer:
            return Error(kind, str(answer[kind]))
    if error := answer.get("error"):
        code, message = str(error.get("sqlstate", error.get("code"))), str(error["message"])
    elif answer.get("status", 200) != 200:
        code, message = str(answer["status"]), f"HTTP status {answer['status']}"
    else:
        return None
    return Error.of(server_error(code, message))
