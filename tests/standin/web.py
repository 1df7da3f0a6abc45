"""Picodata's HTTP server: sessions and pages. Written on bare streams, so that a reply can be spoilt byte by byte."""

import json
from http import HTTPStatus

from standin.node import stay_silent
from standin.pages import json_reply

SESSION = "/api/v1/session"
OPEN_PAGES = {"/metrics", "/api/v1/config", "/api/v1/health/ready"}
NOT_FOUND = {"status": 404, "content_type": "text/plain", "body": ""}


def refusal(error, text, status=401):
    return json_reply({"error": error, "errorMessage": text}, status)


def encoded(reply):
    body = reply["body"] if isinstance(reply["body"], bytes) else reply["body"].encode()
    headers = {"Content-Type": reply.get("content_type") or "text/plain", "Content-Length": len(body)}
    lines = [f"{name}: {value}\r\n" for name, value in {**headers, **reply.get("headers", {})}.items()]
    return f"HTTP/1.1 {reply['status']} {HTTPStatus(reply['status']).phrase}\r\n{''.join(lines)}\r\n".encode() + body


class HttpConversation:
    def __init__(self, standin, node, reader, writer):
        self.standin, self.account, self.node = standin, standin.account, node
        self.reader, self.writer = reader, writer

    @staticmethod
    def endless_reply(reply):
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n"
        return head, b"10000\r\n" + b"# padding .....\n" * 4096 + b"\r\n", b"0\r\n\r\n"

    async def run(self):
        keep_alive = True
        while keep_alive:
            first = await self.reader.readexactly(1)
            if not first.isalpha():
                return  # a TLS handshake on a plain port
            line, *fields = (first + await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
            headers = {name.lower(): value.strip() for name, _, value in (field.partition(":") for field in fields)}
            body = await self.reader.readexactly(int(headers.get("content-length", 0)))
            await self.node.ports["http"].awake()
            method, target, _ = line.split(" ")
            await self._respond(method, target.partition("?")[0], headers.get("authorization", ""), body)
            keep_alive = headers.get("connection", "").lower() != "close"

    async def _respond(self, method, path, authorization, body):
        token = authorization.removeprefix("Bearer ") or None
        request = self.standin.log(self.node, "http", path, method=method, token=token)
        if method == "POST":
            credentials = json.loads(body or "{}")
            request.user, request.password = credentials.get("username"), credentials.get("password")
        reply, fault = self.standin.overridden(self.node, path)
        reply = reply or self._reply(request, authorization)
        if "no_answer" in reply:
            await stay_silent(self.reader, reply["no_answer"])
        if fault:
            await fault.send(self.writer, encoded(reply), self)
        else:
            self.writer.write(encoded(reply))
        await self.writer.drain()

    def _reply(self, request, authorization):
        path, guarded = request.what, self.standin.http_auth
        if path == SESSION and not guarded:
            return json_reply({"auth": "", "refresh": ""})
        if path == SESSION and request.method == "POST":
            return self._log_in(request)
        if path == SESSION:
            problem = self.account.token_error(authorization, "refresh")
            return refusal(*problem) if problem else json_reply(self.account.new_tokens())
        if path == "/api/v1/config":
            return json_reply({"isAuthEnabled": guarded})
        page = self.standin.page(self.node, path) or NOT_FOUND
        if guarded and path not in OPEN_PAGES and page.get("status") != 404:
            problem = self.account.token_error(authorization, "auth")
            return refusal(*problem) if problem else page
        return page

    def _log_in(self, request):
        right = self.account.knows(request.user) and self.node.admit(request.password == self.account.password)
        request.accepted = right and self.account.may_log_in
        if not right:
            return refusal("wrongCredentials", "invalid credentials")
        if not request.accepted:
            return refusal("authError", "insufficient privileges", 403)
        return json_reply(self.account.new_tokens())
