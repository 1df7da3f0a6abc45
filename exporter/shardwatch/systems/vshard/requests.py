"""All that an instance can be asked, each with the shape of its reply."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.systems.vshard import replies
from shardwatch.systems.vshard.schema import Definitions, IndexRow, SchemaDigest, ShardingKeyRow, SpaceRow
from shardwatch.systems.vshard.sizes import SpaceSizes
from shardwatch.transports import BadReply, Call, Network, Scan, ServerError
from shardwatch.transports.allow_list import fields_of

T = TypeVar("T")

FUNCTION = "exporter_facts"
STORAGE_INFO, ROUTER_INFO, BUCKET_COUNT = "vshard.storage.info", "vshard.router.info", "vshard.router.bucket_count"
STORAGE_PROBE = "vshard.storage.buckets_count"  # a disabled storage refuses it, as it does any request

_FIRST_USER_SPACE = 512
# vshard's errors can quote rows and passwords, so only the words that we look for in them are recorded.
_KNOWN_WORDS = re.compile(
    r'Connection is down|Connection refused|Timeout exceeded|timed out|is denied|"replicaset_id":"[^"]*"'
    r"|Rebalancer is not active|MASTER_NOT_SYNCED|buckets during rebalancing"
)


class Question(NamedTuple, Generic[T]):
    request: Call | Scan
    shape: type[T]

    def parse(self, values: list[Any]) -> T:
        value = values if isinstance(self.request, Scan) else next(iter(values), None)
        try:
            return msgspec.convert(value, self.shape)
        except msgspec.ValidationError as error:
            # Its text names a type and a place, and never a value.
            raise BadReply(f"the reply to {self.request.name} is not as expected: {error}"[:200]) from None


async def ask(network: Network, at: Endpoint, question: Question[T]) -> T:
    return question.parse(await network.ask(at, question.request))


def is_denial(error: object) -> bool:
    return isinstance(error, ServerError) and error.code == "42"


def was_raised_in_lua(error: object) -> bool:
    return isinstance(error, ServerError) and error.code == "32"


def _known_words(error: Any) -> Any:
    if isinstance(error, dict):  # box.stat has a counter of this name
        return {"total": error.get("total")}
    return " ".join(_KNOWN_WORDS.findall(str(error)))


def _call(name: str, shape: type[T], function: str = "", args: Sequence[Any] = (), **options: Any) -> Question[T]:
    return Question(Call(name, function or name, args, keep=fields_of(shape, error=_known_words), **options), shape)


def _scan(name: str, space_id: int, row: type[T], start: int | None = None) -> Question[list[T]]:
    return Question(Scan(name, space_id, start, keep=fields_of(row), slow=True), list[row])  # type: ignore[valid-type]


# The function of release 0.1 ignores what it does not know, and sends `replicasets` and `spaces` unless told not to.
_OLD_REPLIES = (FUNCTION, f"{FUNCTION}:brief")
STATE = _call("state", replies.State, FUNCTION, [{"replicasets": False, "spaces": False}], formerly=_OLD_REPLIES)
SIZES = _call("sizes", SpaceSizes, FUNCTION, [{"sizes": True, "replicasets": False}], slow=True, formerly=_OLD_REPLIES)
SCHEMA_DIGEST = _call("schema digest", SchemaDigest, FUNCTION, [{"schema": True}], slow=True)
DEFINITIONS = _call("schema", Definitions, FUNCTION, [{"schema": True, "details": True}], slow=True)


def config(router: str = "") -> Question[replies.Config]:
    """Of the router of that name, or else of the storage."""
    wanted = {"config": True, "spaces": False, "router": router}
    return _call(f"config {router}".strip(), replies.Config, FUNCTION, [wanted], slow=True, formerly=(FUNCTION,))


@cache
def buckets(space_id: int) -> Question[list[replies.BucketRow]]:
    return _scan("_bucket", space_id, replies.BucketRow)


# The rest is asked only where our function is missing, or is that of release 0.1.
BOX_INFO = _call("box.info", replies.BoxInfo)
SLAB_INFO = _call("box.slab.info", replies.SlabInfo)
BOX_STAT = _call("box.stat", replies.BoxStat)
SPACES = _scan("_vspace", 281, SpaceRow, _FIRST_USER_SPACE)
INDEXES = _scan("_vindex", 289, IndexRow, _FIRST_USER_SPACE)


@cache
def vshard_call(name: str, prefix: str) -> Question[Any]:
    if name == BUCKET_COUNT:
        return _call(name, replies.BucketId, prefix + name)
    if name == STORAGE_PROBE:
        # Only the fact of a reply matters, and in a recording of release 0.1 that of info() shows as much.
        return Question(Call(name, prefix + name, (), keep=fields_of(int), formerly=(STORAGE_INFO,)), object)
    shape = replies.StorageInfo if name == STORAGE_INFO else replies.RouterInfo
    return _call(name, shape, prefix + name, [{"with_services": True}])


def sharding_keys(space_id: int) -> Question[list[ShardingKeyRow]]:
    return _scan("_ddl_sharding_key", space_id, ShardingKeyRow)


def space_method(path: str) -> Question[float]:
    """Such as "orders:len"."""
    return _call(f"box.space.{path}", float)
