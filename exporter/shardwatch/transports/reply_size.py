"""Limits on the memory that replies take while they are being read: each one, and all in the process together."""

from typing import ClassVar

from shardwatch.transports.errors import BadReply, OwnTrouble

MAX_REPLY_BYTES = 64 * 2**20
MAX_BYTES_IN_FLIGHT = 160 * 2**20


def check_length(length: int) -> None:
    if length > MAX_REPLY_BYTES:
        raise BadReply(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")


class ReplySize:
    """Counts one reply for as long as its `with` block lasts."""

    _total: ClassVar[int] = 0
    _replies: ClassVar[int] = 0

    def __init__(self) -> None:
        self._received = 0
        self._memory = 0

    def __enter__(self) -> "ReplySize":
        ReplySize._replies += 1
        return self

    def __exit__(self, *error: object) -> None:
        ReplySize._replies -= 1
        ReplySize._total -= self._memory

    def add(self, received: int, overhead: int = 0) -> None:
        """`overhead` is what the objects made from these bytes take beyond them."""
        self._received += received
        self._memory += received + overhead
        ReplySize._total += received + overhead
        check_length(self._received)
        # Only the larger replies give way, so that one cluster's flood does not fail another's small ones.
        is_large = self._memory * ReplySize._replies >= ReplySize._total
        if is_large and ReplySize._total > MAX_BYTES_IN_FLIGHT:
            raise OwnTrouble(f"the replies being read take over {MAX_BYTES_IN_FLIGHT >> 20} MiB, so this was dropped")
