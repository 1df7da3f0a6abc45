"""Applies the web config to every connection and request, and follows changes to its files."""

import ipaddress
import os
import ssl
import time
from pathlib import Path
from typing import Any

import structlog
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from shardwatch.errors import UsageError
from shardwatch.web.passwords import Users
from shardwatch.web.web_config import ServerTls, WebConfig, read_web_config

_RETRY_SECONDS = 1.0  # a bad file can be put right by one that we do not watch yet

log = structlog.get_logger()


class Guard:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamps = [_stamp(path)]
        self._complaint = ""
        self._retry_at = 0.0
        self._adopt(read_web_config(path))

    def tls_context(self) -> ssl.SSLContext | None:
        if self._config.tls is None:
            return None
        context = _CurrentContext(ssl.PROTOCOL_TLS_SERVER)
        context.guard = self
        return context

    def add_to(self, app: web.Application) -> None:
        app.middlewares.append(self._admit)
        app.on_response_prepare.append(self._add_headers)

    def current(self) -> WebConfig:
        files = (self._path, *(self._config.tls.files if self._config.tls else ()))
        stamps = list(map(_stamp, files))
        if stamps != self._stamps or (self._complaint and time.monotonic() > self._retry_at):
            self._stamps = stamps
            self._read_again()
        return self._config

    def _read_again(self) -> None:
        try:
            config = read_web_config(self._path)
            if (config.tls is None) != (self._config.tls is None):
                raise UsageError(f"{self._path}: turning TLS on or off takes a restart")
            if config.blank and self._users:
                # A file is empty for a moment while it is saved, and that must not open the door.
                raise UsageError(f"{self._path} is empty: to admit everyone, write 'basic_auth_users: {{}}'")
        except UsageError as error:
            if str(error) != self._complaint:
                log.error("the web config is wrong; the old one stays in use", error=str(error))
            self._complaint, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        else:
            self._complaint = ""
            self._adopt(config)
            log.debug("read the web config", file=str(self._path))

    def _adopt(self, config: WebConfig) -> None:
        self._config = config
        self._users = Users(config.users) if config.users else None

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        tls = self.current().tls
        if tls and not _certificate_is_allowed(tls, request.get_extra_info("peercert")):
            raise web.HTTPForbidden(text="This client certificate is not allowed.\n")
        if self._users and not await self._users.admit(request.headers.get(hdrs.AUTHORIZATION, "")):
            challenge = {"WWW-Authenticate": 'Basic realm="shardwatch", charset="UTF-8"'}
            raise web.HTTPUnauthorized(text="A user name and password are required.\n", headers=challenge)
        return await handler(request)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        for name, value in self._config.headers.items():
            if name == "Content-Security-Policy":
                response.headers.add(name, value)  # a browser enforces both: the page's own is never loosened
            else:
                response.headers[name] = value
        tls, connection = self._config.tls, request.get_extra_info("ssl_object")
        if tls and connection and connection.context is not tls.context:
            # Prometheus keeps a connection for days. Its next request must pass the new handshake.
            response.force_close()
            response.headers[hdrs.CONNECTION] = "close"


class _CurrentContext(ssl.SSLContext):
    """asyncio calls `wrap_bio` for each connection. An SNI callback could swap only the certificate."""

    guard: Guard

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        tls = self.guard.current().tls
        assert tls is not None
        return tls.context.wrap_bio(*arguments, **options)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _certificate_is_allowed(tls: ServerTls, certificate: dict[str, Any] | None) -> bool:
    if not certificate:
        return tls.context.verify_mode != ssl.CERT_REQUIRED
    # OpenSSL spells an IPv6 address in full, and people do not.
    names = (
        str(ipaddress.ip_address(name)) if kind == "IP Address" and ":" in name else name
        for kind, name in certificate.get("subjectAltName", ())
        if kind in ("DNS", "IP Address", "email", "URI")
    )
    return not tls.allowed_names or not tls.allowed_names.isdisjoint(names)
