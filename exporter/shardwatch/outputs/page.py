"""Sections put together as one page, plain or gzipped."""

import struct
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property

from shardwatch.outputs.metrics import Section

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_WORTH_KEEPING = 8192  # bytes, from which a piece is compressed on its own


class Page:
    def __init__(self, clusters: Iterable[Mapping[str, Section]], earlier: "Page | None" = None) -> None:
        families: dict[str, list[bytes]] = {}
        for sections in clusters:
            for name, section in sections.items():
                families.setdefault(name, [section.header]).append(section.body)
        self._pieces = [piece for pieces in families.values() for piece in pieces]
        self._deflated: dict[bytes, bytes] = earlier._deflated if earlier else {}

    @cached_property
    def plain(self) -> bytes:
        return b"".join(self._pieces)

    @cached_property
    def gzipped(self) -> bytes:
        """Flushed deflate streams can be joined, so a large section is compressed once, not at every poll."""
        runs: list[bytes] = []
        small: list[bytes] = []
        checksum = size = 0
        for piece in self._pieces:
            checksum, size = zlib.crc32(piece, checksum), size + len(piece)
            if len(piece) < _WORTH_KEEPING:
                small.append(piece)
            else:
                runs += [b"".join(small), piece]
                small = []
        runs.append(b"".join(small))
        self._deflated = {run: self._deflated.get(run) or _deflate(run) for run in runs}
        trailer = struct.pack("<II", checksum, size & 0xFFFFFFFF)
        return b"".join([_GZIP_HEADER, *map(self._deflated.__getitem__, runs), _LAST_BLOCK, trailer])


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)
