"""A server's refusals come in its own language. Only one that cannot serve anybody counts as down."""

import pytest

from shardwatch import transports
from transports.ports import ONE, listening, network, pg_message, pg_start


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [
        ("57P03", "система баз данных запускается", transports.NotServing),
        ("57P03", "the database system is in recovery mode", transports.NotServing),
        ("08P01", "server login has been failing, try again later (server_login_retry)", transports.NoAnswer),
        ("53300", "извините, уже слишком много клиентов", transports.TooManyConnections),
        ("28000", "kein pg_hba.conf-Eintrag für Host »10.0.0.1«", transports.LoginRefused),
        ("08P01", "no such database: bank", transports.WrongDatabase),
    ],
)
async def test_a_refusal_is_judged_by_its_code_however_often_it_comes(code, message, kind):
    async def refuse(reader, writer):
        await pg_start(reader, writer)
        writer.write(pg_message(b"E", f"SВАЖНО\0C{code}\0M{message}\0\0".encode()))

    async with listening(refuse) as at, network(at) as net:
        errors = [error for _ in range(5) for error in await net.ask_all(at, [ONE])]
    assert {type(error) for error in errors} == {kind}
    assert not any(getattr(error, "fix", "") for error in errors)


async def test_another_protocol_is_not_a_dead_server():
    async def web_server(reader, writer):
        await reader.read(8)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    async with listening(web_server) as at, network(at) as net:
        with pytest.raises(transports.BadReply, match="check the port"):
            await net.ask(at, ONE)
