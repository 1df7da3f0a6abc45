"""The shapes of Picodata's system tables and HTTP pages, as far as we use them."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from shardwatch.transports import BadReply, Row

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class InstanceRow(msgspec.Struct, frozen=True):
    name: str
    uuid: str
    raft_id: int
    replicaset_name: str
    replicaset_uuid: str
    current_state: str  # as in ["Online",2]
    target_state: str
    tier: str
    picodata_version: str | None = None
    target_state_reason: str | None = None
    failure_domain: str | None = None  # as in {"DC":"A"}


class AddressRow(msgspec.Struct, frozen=True):
    raft_id: int
    address: str | None
    connection_type: str | None


class ReplicasetRow(msgspec.Struct, frozen=True):
    name: str
    current_master_name: str | None
    target_master_name: str | None
    weight: float | None
    weight_origin: str | None
    state: str | None


class TierRow(msgspec.Struct, frozen=True):
    name: str
    replication_factor: Count | None
    can_vote: str | None
    target_vshard_config_version: int | None
    vshard_bootstrapped: str | None
    bucket_count: Count | None


class PropertyRow(msgspec.Struct, frozen=True):
    key: str
    value: str | None


class QueueRow(msgspec.Struct, frozen=True):
    id: int
    status: str | None


class RouteRow(msgspec.Struct, frozen=True):
    plugin_name: str
    service_name: str
    instance_name: str
    poison: str | None


class TableRow(msgspec.Struct, frozen=True):
    id: int
    name: str
    distribution: str
    engine: str


class IndexRow(msgspec.Struct, frozen=True):
    table_id: int
    opts: str
    parts: str


class RaftStatus(msgspec.Struct, rename="camel"):
    state: str
    leader_id: int | None = None
    term: Count | None = None
    applied_index: Count | None = None
    commited_index: Count | None = None  # sic


class BucketStatus(msgspec.Struct):
    active: Count | None = None
    pinned: Count = 0
    sending: Count = 0
    receiving: Count = 0
    garbage: Count = 0
    total: Count | None = None  # the tier's


class Health(msgspec.Struct, rename="camel"):
    uuid: str
    raft: RaftStatus
    buckets: BucketStatus | None = None
    timestamp: float | None = None
    uptime_seconds: float | None = None
    target_state_change_time: str | None = None
    limbo_owner: int = 0  # the replica id that confirms synchronous writes, or 0 where there are none
    issues: list[str] = []
    reasons: list[str] = []  # the same, in 26.1.1 and 26.1.2


class ListedInstance(msgspec.Struct, rename="camel"):
    name: str
    current_state: str
    target_state: str
    is_leader: bool  # of its replicaset
    http_address: str | None = None
    is_voter: bool | None = None  # from 26.2


class ListedMemory(msgspec.Struct):
    usable: float | None = None


class ListedReplicaset(msgspec.Struct):
    name: str
    instances: list[ListedInstance]
    memory: ListedMemory


class ListedTier(msgspec.Struct):
    """An entry of /api/v1/tiers."""

    name: str
    replicasets: list[ListedReplicaset]
    rf: Count | None = None
    bucket_count: Count | None = msgspec.field(default=None, name="bucketCount")
    can_vote: bool = True


class BucketRange(msgspec.Struct):
    bucket_id_start: Count
    bucket_id_end: Count
    current_replicaset_uuid: str


class SchemaChange(NamedTuple):
    kind: str  # such as "truncate_table"
    table_id: int | None


def schema_change(value: str | None) -> SchemaChange | None:
    """From `pending_schema_change`: an array of the kind, then the arguments, of which a table's id comes first."""
    try:
        kind, *arguments = from_json(value, list[Any])
    except (BadReply, ValueError):
        return None
    if not isinstance(kind, str):
        return None
    of_a_table = kind.endswith(("_table", "_index", "_format")) and arguments and isinstance(arguments[0], int)
    return SchemaChange(kind, arguments[0] if of_a_table else None)


def from_json(text: bytes | str | None, shape: type[T]) -> T:
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    try:
        return msgspec.json.decode(text or "", type=shape)
    except (ValueError, RecursionError):
        raise BadReply("the reply is not the JSON that Picodata sends") from None


def from_rows(rows: Sequence[Row], shape: type[T]) -> list[T]:
    try:
        return msgspec.convert(rows, list[shape], strict=False)  # type: ignore[valid-type]
    except ValueError:
        raise BadReply("the rows are not those that Picodata sends") from None


def only_cell(rows: Sequence[Row]) -> str:
    cells = [cell for row in rows for cell in row.values()]
    if len(cells) != 1 or cells[0] is None:
        raise BadReply("the reply is not the single value that Picodata sends")
    return cells[0]
