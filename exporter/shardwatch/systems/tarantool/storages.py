"""A tier's storages, and the Lua steps that an administrator's login can run on them."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeVar

import msgpack
import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.transports import BadReply, Network
from shardwatch.transports.allow_list import nothing
from shardwatch.transports.lua import Eval

T = TypeVar("T")

# The steps are compiled once for each connection, and leave nothing on the server when it closes.
_RUN_A_STEP = """
local source, step = ...
local compiled = box.session.storage
compiled[source] = compiled[source] or assert(loadstring(source, '=shardwatch'))()
return compiled[source][step](select(3, ...))
"""


def lua_steps(*names: str) -> str:
    """These files of this package, as one chunk."""
    return "".join(files(__package__).joinpath(name).read_text() for name in ("rows.lua", *names)) + "return steps"


def pack(strings: Sequence[bytes]) -> str:
    """As text, since versions of Tarantool differ in what they make of binary data."""
    return base64.b64encode(msgpack.packb(strings, use_bin_type=False)).decode()


def unpack(text: str) -> list[bytes]:
    try:
        return msgspec.convert(msgpack.unpackb(base64.b64decode(text), raw=True), list[bytes])
    except ValueError:
        raise BadReply("the rows in the reply are malformed") from None


@dataclass(frozen=True)
class Member:
    name: str
    at: Endpoint  # its port for Tarantool's binary protocol
    request: type[Eval] = Eval  # which decides how we log in

    async def run(
        self, network: Network, steps: str, step: str, reply: type[T], *arguments: Any, repeatable: bool = True
    ) -> T:
        request = self.request(
            step, _RUN_A_STEP, (steps, step, *arguments), keep=nothing, slow=True, repeatable=repeatable
        )
        values = await network.ask(self.at, request)
        try:
            return msgspec.convert(values[0], reply)
        except (ValueError, IndexError):
            raise BadReply(f"the reply to the step '{step}' is malformed") from None


@dataclass(frozen=True)
class Storage:
    """One replicaset."""

    name: str
    master: Member
    replicas: Sequence[Member]


Storages = Mapping[str, Storage]  # of one tier, by name
