"""Reading a recording from its file, whichever release wrote it."""

import gzip
import zlib
from pathlib import Path

import msgspec

from shardwatch.errors import UsageError
from shardwatch.transports import format_1
from shardwatch.transports.recording import FORMAT, Recording

MAX_BYTES = 1024 * 2**20


class _Header(msgspec.Struct):
    format: int = 1


def load(path: Path) -> Recording:
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise UsageError(f"{path} unpacks to over {MAX_BYTES >> 20} MiB, the limit for a recording")
        version = msgspec.json.decode(text, type=_Header).format
        if version > FORMAT:
            raise UsageError(f"{path} is in format {version}, and this shardwatch reads up to {FORMAT}: upgrade it")
        if version == FORMAT:
            return msgspec.json.decode(text, type=Recording)
        return format_1.migrate(msgspec.json.decode(text, type=format_1.Recording))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{path} is not a whole gzip file: a recording is gzipped JSON") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a recording: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} has a malformed answer: {error!r}") from None
