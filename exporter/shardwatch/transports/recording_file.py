"""A recording's file: written frame by frame, and read whichever release wrote it."""

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from shardwatch.errors import UsageError
from shardwatch.transports import format_1
from shardwatch.transports.recording import FORMAT, Frame, Recording, Viewpoint

LIMIT_VARIABLE = "SHARDWATCH_RECORDING_MIB"
DEFAULT_LIMIT_MIB = 512  # of memory, to read one

_PIECE_BYTES = 2**20
_CONTAINER_BYTES, _VALUE_BYTES = 160, 70  # about what Python takes for each
_ROOM_FOR_THE_END = 10_000


class _Header(msgspec.Struct):
    format: int = 1


class _Footprint:
    """The memory that decoding some JSON will take. It follows the number of values more than the number of bytes."""

    def __init__(self) -> None:
        self.bytes = 0
        self._in_string = False
        self._backslash = b""  # that ended the last piece

    def add(self, piece: bytes) -> None:
        unescaped = (self._backslash + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if unescaped.endswith(b"\\") else b""
        parts = unescaped.split(b'"')
        syntax = b"".join(parts[int(self._in_string) :: 2])
        self._in_string ^= len(parts) % 2 == 0
        containers, values = syntax.count(b"[") + syntax.count(b"{"), syntax.count(b",")
        self.bytes += 2 * len(piece) + containers * _CONTAINER_BYTES + values * _VALUE_BYTES


def limit_in_words() -> str:
    return f"{_limit() >> 20} MiB of memory to replay, which is the limit ({LIMIT_VARIABLE} raises it)"


def load(path: Path) -> Recording:
    try:
        return _decode(path, _unpack(path))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{path} is not a whole gzip file: a recording is gzipped JSON") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a recording: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} has a malformed answer: {error!r}") from None
    except MemoryError:
        raise UsageError(f"there is not enough memory to read {path}") from None


class Writer:
    """Frames go to the file as they come, so that memory does not grow with their number."""

    def __init__(self, file: gzip.GzipFile, viewpoint: Viewpoint) -> None:
        self.frames = 0
        self._file = file
        self._footprint, self._limit = _Footprint(), _limit()
        head = msgspec.json.encode({"format": FORMAT, "viewpoint": viewpoint})[:-1] + b',"frames":['
        self._footprint.add(head)
        file.write(head)

    def add(self, frame: Frame) -> bool:
        """False, and nothing is written, if the file would become too large to be read."""
        for piece in _pieces(frame):
            self._footprint.add(piece)
        if self._footprint.bytes + _ROOM_FOR_THE_END > self._limit:
            return False
        self._footprint.add(b",")
        self._file.write(b"," if self.frames else b"")
        self._file.writelines(_pieces(frame))
        self.frames += 1
        return True

    def finish(self, system: str, began: float, story: str) -> None:
        self._file.write(b"]," + msgspec.json.encode({"system": system, "began": began, "story": story})[1:])


def _pieces(frame: Frame) -> Iterator[bytes]:
    """Its JSON, one server at a time: a large cluster's is hundreds of megabytes."""
    yield b'{"at":%s,"servers":[' % msgspec.json.encode(frame.at)
    for place, server in enumerate(frame.servers):
        yield (b"," if place else b"") + msgspec.json.encode(server)
    yield b"]}"


def _limit() -> int:
    mebibytes = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MIB)
    if not mebibytes.isdecimal():
        raise UsageError(f"{LIMIT_VARIABLE} must be a whole number, such as 2048")
    return int(mebibytes) * 2**20


def _unpack(path: Path) -> bytearray:
    text, footprint, limit = bytearray(), _Footprint(), _limit()
    with gzip.open(path) as file:
        while piece := file.read(_PIECE_BYTES):
            footprint.add(piece)
            if footprint.bytes > limit:
                raise UsageError(f"{path} would take over {limit_in_words()}")
            text += piece
    return text


def _decode(path: Path, text: bytearray) -> Recording:
    version = msgspec.json.decode(text, type=_Header).format
    if version > FORMAT:
        raise UsageError(f"{path} is in format {version}, and this shardwatch reads up to {FORMAT}: upgrade it")
    if version == FORMAT:
        return msgspec.json.decode(text, type=Recording)
    return format_1.migrate(msgspec.json.decode(text, type=format_1.Recording))
