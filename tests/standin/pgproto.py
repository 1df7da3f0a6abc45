"""PostgreSQL's wire protocol, as much of it as libpq needs, with Picodata's logins."""

import asyncio
import base64
import os
import re
import struct

from standin.accounts import SCRAM_ITERATIONS
from standin.node import stay_silent
from standin.system_tables import TEXT, error

SSL_REQUEST, GSS_REQUEST, PROTOCOL_3 = 80877103, 80877104, 3 << 16
INTEGER_OIDS = {20, 21, 23}
PARAMETERS = {
    "server_version": "15.0",
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "integer_datetimes": "on",
    "TimeZone": "UTC",
}


def message(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


def authentication(code, body=b""):
    return message(b"R", struct.pack("!i", code) + body)


def error_message(sqlstate, text):
    return message(b"E", f"SERROR\0VERROR\0C{sqlstate}\0M{text}\0\0".encode())


def description(answer):
    if "columns" not in answer:
        return message(b"n")
    columns = [name.encode() + struct.pack("!xihihih", 0, 0, oid, -1, -1, 0) for name, oid in answer["columns"]]
    return message(b"T", struct.pack("!h", len(columns)) + b"".join(columns))


def data_row(row):
    cells = [None if cell is None else cell.encode() for cell in row]
    body = b"".join(struct.pack("!i", -1) if cell is None else struct.pack("!i", len(cell)) + cell for cell in cells)
    return message(b"D", struct.pack("!h", len(row)) + body)


def result(answer):
    rows = answer.get("rows", [])
    return b"".join(map(data_row, rows)) + message(b"C", f"{answer.get('tag', f'SELECT {len(rows)}')}\0".encode())


READY = message(b"Z", b"I")


def bound(statement, body):
    """The statement's text with the parameters of a Bind message written in as literals."""
    query, oids = statement
    (count,) = struct.unpack_from("!h", body)
    *formats, count = struct.unpack_from(f"!{count + 1}h", body, 2)
    offset, literals = 4 + 2 * len(formats), []
    for position in range(count):
        (size,) = struct.unpack_from("!i", body, offset)
        value, offset = body[offset + 4 : offset + 4 + size], offset + 4 + max(size, 0)
        if size < 0:
            literals.append("NULL")
        elif position < len(oids) and oids[position] in INTEGER_OIDS:
            binary = formats and formats[position % len(formats)]
            literals.append(str(int.from_bytes(value, signed=True)) if binary else value.decode())
        else:
            literals.append("'" + value.decode().replace("'", "''") + "'")
    return re.sub(r"\$(\d+)", lambda place: literals[int(place[1]) - 1], query) if literals else query


class PgConversation:
    def __init__(self, standin, node, reader, writer):
        self.standin, self.account, self.node = standin, standin.account, node
        self.reader, self.writer = reader, writer
        self.statements, self.portal, self.fault = {}, {}, None

    @staticmethod
    def endless_reply(reply):
        parsed_and_bound = re.match(rb"(?:[12]\0\0\0\x04)*", reply)[0]
        head = parsed_and_bound + description({"columns": [["col_1", TEXT]]})
        return head, data_row(["x" * 65536]), result({}) + READY

    async def _body(self):
        body = await self.reader.readexactly(int.from_bytes(await self.reader.readexactly(4)) - 4)
        await self.node.ports["pgproto"].awake()
        return body

    async def _receive(self):
        return await self.reader.readexactly(1), await self._body()

    async def _password_message(self):
        kind, body = await self._receive()
        if kind != b"p":
            raise ConnectionResetError
        return body

    async def run(self):
        self.user = await self._start_up()
        await self._log_in()
        statuses = [message(b"S", f"{name}\0{value}\0".encode()) for name, value in PARAMETERS.items()]
        self.writer.write(authentication(0) + b"".join(statuses) + READY)
        await self._serve_queries()

    def _refuse(self, sqlstate, text):
        self.writer.write(error_message(sqlstate, text))
        raise ConnectionResetError

    async def _start_up(self):
        tls, encrypted = self.standin.tls["pgproto"], False
        while (code := int.from_bytes((body := await self._body())[:4])) in (SSL_REQUEST, GSS_REQUEST):
            encrypted = bool(tls) and code == SSL_REQUEST
            self.writer.write(b"S" if encrypted else b"N")
            if encrypted:
                await self.writer.start_tls(tls)
        if code != PROTOCOL_3:
            raise ConnectionResetError  # such as a request to cancel, which Picodata does not serve
        if tls and not encrypted:
            self._refuse("08P01", "this server requires the client to use ssl")
        words = body[4:].decode().split("\0")
        return dict(zip(words[::2], words[1::2], strict=False)).get("user")

    async def _log_in(self):
        known = self.account.knows(self.user)
        method = self.account.method if known else "scram"
        request = self.standin.log(self.node, "pgproto", "login", method=method, user=self.user, accepted=False)
        try:
            last_word = await (self._md5(request) if method == "md5" else self._scram(request, known))
        except (OSError, EOFError):
            if known and method == "scram":
                self.node.admit(False)  # Picodata counts a SCRAM exchange that was left unfinished
            raise
        request.accepted = known and self.node.admit(last_word is not None) and self.account.may_log_in
        if not request.accepted:
            self._refuse("28P01", f"authentication failed for user '{self.user}'")
        self.writer.write(last_word)

    async def _md5(self, request):
        salt = os.urandom(4)
        self.writer.write(authentication(5, salt))
        request.password = (await self._password_message()).rstrip(b"\0").decode()
        return b"" if request.password == self.account.md5_response(salt) else None

    async def _scram(self, request, known):
        self.writer.write(authentication(10, b"SCRAM-SHA-256\0\0"))
        client_first = (await self._password_message()).partition(b"\0")[2][4:].split(b",", 2)[2]
        nonce = client_first.partition(b",r=")[2] + base64.b64encode(os.urandom(18))
        salt = self.account.salt if known else os.urandom(32)  # as the real server does
        server_first = b"r=%s,s=%s,i=%d" % (nonce, base64.b64encode(salt), SCRAM_ITERATIONS)
        await asyncio.sleep(self.standin.login_delay)
        self.writer.write(authentication(11, server_first))
        client_final, _, proof = (await self._password_message()).rpartition(b",p=")
        request.password = proof.decode()
        conversation = b",".join([client_first, server_first, client_final])
        signature = self.account.scram_signature(conversation, base64.b64decode(proof))
        return signature and authentication(12, b"v=" + base64.b64encode(signature))

    async def _answer(self, query):
        self.standin.log(self.node, "pgproto", query, user=self.user)
        if ignored := re.match(r"(BEGIN|COMMIT|ROLLBACK|SET|DEALLOCATE)\b", query, re.IGNORECASE):
            return {"tag": ignored[1].upper()}
        answer, self.fault = self.standin.answer(self.node, query)
        if "no_answer" in answer:
            await stay_silent(self.reader, answer["no_answer"])
        return answer

    async def _step(self, kind, body):
        """The reply to one message, or an ANSWER that holds an error."""
        if kind == b"Q":
            answer = await self._answer(body[:-1].decode().strip())
            return answer if "error" in answer else (b"" if "tag" in answer else description(answer)) + result(answer)
        if kind == b"P":
            name, query, types = body.split(b"\0", 2)
            self.statements[name] = query.decode().strip(), struct.unpack_from(f"!{len(types) // 4}i", types, 2)
            return message(b"1")
        if kind == b"B":
            _, name, parameters = body.split(b"\0", 2)
            if parameters.endswith(b"\0\1\0\1"):
                return error("the stand-in sends results only as text")
            self.portal = await self._answer(bound(self.statements[name], parameters))
            return self.portal if "error" in self.portal else message(b"2")
        if kind == b"D" and body.startswith(b"P"):
            return description(self.portal)
        if kind == b"E":
            return result(self.portal)
        return message(b"3") if kind == b"C" else error(f"the stand-in does not serve message {kind!r}")

    async def _serve_queries(self):
        pending, failed = b"", False
        while True:
            kind, body = await self._receive()
            if kind == b"X":
                return
            if kind not in b"SH" and not failed:
                reply = await self._step(kind, body)
                failed = isinstance(reply, dict)
                pending += error_message(reply["error"]["sqlstate"], reply["error"]["message"]) if failed else reply
            if kind in b"QS":
                pending, failed = pending + READY, False
            if kind in b"QSH":
                if self.fault:
                    await self.fault.send(self.writer, pending, self)
                else:
                    self.writer.write(pending)
                await self.writer.drain()
                pending, self.fault = b"", None
