"""Memory that libraries would take and a monitor never uses: together, about 8 MiB."""

import contextlib
import os
import sys
from collections.abc import Iterator, MutableMapping
from typing import Any

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


@contextlib.contextmanager
def _meanwhile(mapping: MutableMapping[str, Any], key: str, value: Any) -> Iterator[None]:
    before = {key: mapping[key]} if key in mapping else {}
    mapping[key] = value
    try:
        yield
    finally:
        del mapping[key]
        mapping.update(before)


@contextlib.contextmanager
def without_log_extras() -> Iterator[None]:
    """For importing structlog, which loads these if they are installed, for features that we do not use."""
    with _meanwhile(sys.modules, "rich", None), _meanwhile(sys.modules, "greenlet", None):
        yield


def without_system_authorities() -> contextlib.AbstractContextManager[None]:
    """For importing aiohttp, which parses them all for default TLS contexts. We always bring our own."""
    return _meanwhile(os.environ, "SSL_CERT_FILE", os.devnull)


def return_large_buffers() -> None:
    """Once glibc has freed a buffer the size of a metrics page, it keeps all later ones, unless told otherwise."""
    import ctypes

    with contextlib.suppress(AttributeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 260 * 1024)  # just above the buffer that asyncio takes for every read
        mallopt(_M_ARENA_MAX, 1)  # our threads take turns anyway
