"""Whether a client wants gzip."""

import re
from functools import lru_cache

from aiohttp import hdrs, web

GZIPPED = {"Content-Encoding": "gzip"}

_CODING = re.compile(r"\s*([\w*-]+)\s*(?:;\s*q\s*=\s*([01](?:\.[0-9]*)?)\s*)?")


def wants_gzip(request: web.Request) -> bool:
    return _prefers_gzip(",".join(request.headers.getall(hdrs.ACCEPT_ENCODING, ())))


@lru_cache(maxsize=32)
def _prefers_gzip(accept_encoding: str) -> bool:
    codings = filter(None, map(_CODING.fullmatch, accept_encoding.lower().split(",")))
    quality = {coding[1]: float(coding[2] or 1) for coding in codings}
    wanted = quality.get("gzip", quality.get("*", 0))
    return wanted > 0 and wanted >= quality.get("identity", quality.get("*", 0))
