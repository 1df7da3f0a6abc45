"""Sections put together as one page, plain or gzipped."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby

from shardwatch.outputs.metrics import Section

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LAST_BLOCK = b"\x03\x00"
_WORTH_KEEPING = 8192  # bytes, from which a piece is compressed on its own


class _Family:
    """One metric of all the clusters."""

    def __init__(self, header: bytes, bodies: list[bytes]) -> None:
        self.header = header
        self.bodies = bodies  # in the clusters' order, and empty for one that lacks it

    @cached_property
    def pieces(self) -> list[bytes]:
        """Large sections stay apart, so that they are neither copied nor compressed again when another changes."""
        longest = max(map(len, self.bodies))
        if longest >= _WORTH_KEEPING:
            return [self.header, *self.bodies]
        return [b"".join([self.header, *self.bodies])] if longest else []


class Exposition:
    """It takes over the families that are the same as in the earlier page."""

    def __init__(self, clusters: Iterable[Mapping[str, Section]], earlier: "Exposition | None" = None) -> None:
        self._clusters = list(clusters)
        self._deflated: dict[bytes, bytes] = earlier._deflated if earlier else {}
        self._families: dict[str, _Family] = {}
        before: list[Mapping[str, Section]] = [{}] * len(self._clusters)
        if earlier and len(earlier._clusters) == len(self._clusters):
            before, self._families = earlier._clusters, earlier._families
        self._families = self._families | self._changed_families(before)
        self._pieces = [piece for name in sorted(self._families) for piece in self._families[name].pieces]

    def _changed_families(self, before: list[Mapping[str, Section]]) -> dict[str, _Family]:
        changed: dict[str, _Family] = {}
        for place, (old, new) in enumerate(zip(before, self._clusters, strict=True)):
            for name, section in () if old is new else old.items() ^ new.items():
                if name not in changed:
                    bodies = self._families[name].bodies if name in self._families else [b""] * len(before)
                    changed[name] = _Family(section.header, [*bodies])
                changed[name].bodies[place] = new[name].body if name in new else b""
        return changed

    @cached_property
    def plain(self) -> bytes:
        return b"".join(self._pieces)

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
        """Each large piece, and the small ones between them joined."""
        for large, group in groupby(self._pieces, key=lambda piece: len(piece) >= _WORTH_KEEPING):
            pieces = list(group)
            yield from pieces if large else [b"".join(pieces)]


def _deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH)
