"""Ways to spoil a reply, for `StandIn.override`. A wire fault sends the true reply's bytes badly."""

import asyncio
import random
from dataclasses import dataclass

SILENT = {"no_answer": "timeout"}
HANG_UP = {"no_answer": "refused"}


def redirect(url, status=307):
    return {"status": status, "content_type": "text/plain", "body": "", "headers": {"Location": url}}


@dataclass
class Cut:
    """Sends this share of the reply, and hangs up."""

    share: float = 0.5

    async def send(self, writer, reply, protocol):
        writer.write(reply[: int(len(reply) * self.share)])
        raise ConnectionResetError


@dataclass
class Garbled:
    """Sends as many random bytes as the reply has, and hangs up."""

    seed: int = 0

    async def send(self, writer, reply, protocol):
        writer.write(random.Random(self.seed).randbytes(len(reply)))
        raise ConnectionResetError


@dataclass
class Drip:
    """Sends a few bytes at a time, which defeats a timeout on each read but not a deadline."""

    interval: float = 0.1
    size: int = 1

    async def send(self, writer, reply, protocol):
        for start in range(0, len(reply), self.size):
            writer.write(reply[start : start + self.size])
            await writer.drain()
            await asyncio.sleep(self.interval)


@dataclass
class Delay:
    seconds: float

    async def send(self, writer, reply, protocol):
        await asyncio.sleep(self.seconds)
        writer.write(reply)


@dataclass
class Oversized:
    """Streams about `size` bytes of a well-formed reply: a page with no stated length, or rows of one column."""

    size: int = 256 << 20

    async def send(self, writer, reply, protocol):
        head, chunk, tail = protocol.endless_reply(reply)
        writer.write(head)
        for _ in range(self.size // len(chunk) + 1):
            writer.write(chunk)
            await writer.drain()
            await asyncio.sleep(0)  # a fast reader must not starve the other instances
        writer.write(tail)
