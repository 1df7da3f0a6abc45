"""Sections put together as one page, plain or gzipped."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain

from shardwatch.outputs.metrics import Section

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_WORTH_KEEPING = 8192  # bytes, from which a run of pieces is compressed on its own


class Page:
    def __init__(self, clusters: Iterable[Mapping[str, Section]], earlier: "Page | None" = None) -> None:
        families: dict[str, list[bytes]] = {}
        for sections in clusters:
            for name, section in sections.items():
                if name not in families:
                    families[name] = [section.header]
                families[name].append(section.body)
        self._families = list(families.values())
        self._deflated: dict[bytes, bytes] = earlier._deflated if earlier else {}

    @cached_property
    def plain(self) -> bytes:
        return b"".join(chain.from_iterable(self._families))

    @cached_property
    def gzipped(self) -> bytes:
        """Flushed deflate streams can be joined, so only what has changed is compressed again."""
        runs = list(self._runs())
        checksum = size = 0
        for run in runs:
            checksum, size = zlib.crc32(run, checksum), size + len(run)
        self._deflated = {run: self._deflated.get(run) or _deflate(run) for run in runs}
        trailer = struct.pack("<II", checksum, size & 0xFFFFFFFF)
        return b"".join([_GZIP_HEADER, *map(self._deflated.__getitem__, runs), _LAST_BLOCK, trailer])

    def _runs(self) -> Iterator[bytes]:
        """Each section of a family that has a large one, or else a large family whole. The rest are joined."""
        small: list[bytes] = []
        for pieces in self._families:
            if max(map(len, pieces)) >= _WORTH_KEEPING:
                yield b"".join(small)
                yield from pieces
                small = []
            elif sum(map(len, pieces)) >= _WORTH_KEEPING:
                yield from (b"".join(small), b"".join(pieces))
                small = []
            else:
                small += pieces
        yield b"".join(small)


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)
