"""No run, restart or kill locks the user, because refusals are remembered in the state folder."""

import asyncio
import json
import os
import re
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from product import COMMAND, environment, serving, settings_for, shardwatch
from programs import eventually
from shardwatch.addresses import Endpoint, parse_address
from shardwatch.memory import Memory
from shardwatch.settings import Password
from shardwatch.systems.detection import VERSION
from shardwatch.systems.picodata.session import GetInSession
from shardwatch.transports import LoginRefused, PlainHttp
from shardwatch.transports.allow_list import nothing
from standin import StandIn, Synthetic
from transports.ports import network

AUTH = pytest.mark.parametrize("auth", ["md5", "scram"])
WRONG = "Last-years-1"


async def one_run(standin, password, names=("default_1_1",), **changes):
    """What a new process is told at each seed."""
    seeds = parse_address(standin.address_of(*names)).endpoints
    with Memory(Path(os.environ["SHARDWATCH_STATE_DIR"])) as memory:
        notes = await memory.notes(settings_for(standin), keep=False)
        async with network(*seeds, notes=notes, password=Password(password), **changes) as net:
            asked = await asyncio.gather(*(net.ask_all(at, [VERSION]) for at in seeds))
    return [result for [result] in asked]


def let_in(results):
    return [isinstance(result, list) for result in results]


def refusals(standin):
    return sum(standin.refused_logins.values())


@AUTH
async def test_a_wrong_password_costs_one_refusal_once_and_leaves_no_trace(auth):
    with StandIn(Synthetic(), auth=auth) as standin:
        seeds = standin.names[:3]
        for _ in range(5):
            assert let_in(await one_run(standin, WRONG, seeds)) == [False] * 3
        assert refusals(standin) == 1
        assert let_in(await one_run(standin, standin.password, seeds)) == [True] * 3
        await one_run(standin, WRONG, seeds)
        assert refusals(standin) == 1
    stored = b"".join(file.read_bytes() for file in Path(os.environ["SHARDWATCH_STATE_DIR"]).iterdir())
    assert [word for word in (WRONG, standin.password) if word.encode() in stored] == []


@pytest.mark.parametrize("limit", [2, 4])
async def test_different_wrong_passwords_stop_short_of_the_servers_limit(limit):
    with StandIn(Synthetic()) as standin:
        for number in range(5):
            [error] = await one_run(standin, f"{WRONG}{number}", auth_login_attempt_max=limit)
        assert refusals(standin) == limit - 1
    assert "could lock the user" in str(error)


async def test_wrong_passwords_are_spread_over_the_seeds_so_that_the_right_one_still_gets_in():
    with StandIn(Synthetic()) as standin:
        seeds = standin.names[:3]
        for number in range(4):
            await one_run(standin, f"{WRONG}{number}", seeds)
        assert (refusals(standin), list(standin.locked)) == (4, [])
        assert let_in(await one_run(standin, standin.password, seeds)) == [True] * 3


def test_commands_that_start_together_make_one_attempt():
    with StandIn(Synthetic()) as standin, ThreadPoolExecutor() as pool:
        runs = [pool.submit(shardwatch, "check", standin.address, password=WRONG) for _ in range(4)]
        assert [run.result().returncode for run in runs] == [3] * 4
        assert refusals(standin) == 1


def test_a_command_that_is_killed_in_a_scram_login_again_and_again_locks_nobody():
    with StandIn(Synthetic(instances=1, factor=1), auth="scram") as standin:
        standin.login_delay = 0.5
        for _ in range(5):
            standin.forget_requests()
            command = [*COMMAND, "check", standin.address]
            with subprocess.Popen(command, env=environment(standin.password), stdout=subprocess.DEVNULL) as process:
                eventually(lambda: standin.requests() or process.poll() is not None, interval=0.01)
                process.kill()
        eventually(lambda: standin.open_connections() == 0)
        assert (refusals(standin), list(standin.locked)) == (3, [])


async def test_a_locked_user_is_told_how_to_get_back():
    with StandIn(Synthetic()) as standin:
        right = standin.password
        standin.set_password("Not-yet-changed-1")
        report = shardwatch("check", standin.address, "--format", "json", password=right)
        [finding] = json.loads(report.stdout)["clusters"][0]["findings"]
        unlock, forget = re.findall("`(.*?)`", finding["fix"])
        assert unlock == 'ALTER USER "monitor" WITH LOGIN;'

        standin.set_password(right)
        assert isinstance((await one_run(standin, right))[0], LoginRefused)
        assert shardwatch(*shlex.split(forget)[1:]).stdout.startswith("Forgot")
        assert let_in(await one_run(standin, right)) == [True]


async def test_without_consent_nothing_is_sent_over_plain_http_to_another_host(monkeypatch):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *more, **options: real("127.0.0.1", *more, **options))
    health = GetInSession("health", "/api/v1/health/status", keep=nothing)
    with StandIn(Synthetic()) as standin:
        [seed] = parse_address(standin.address).endpoints
        elsewhere = Endpoint("db1.test", int(standin.url("default_1_1").rpartition(":")[2]))
        async with network(seed, password=Password(standin.password)) as net:
            await net.ask(seed, VERSION)
            with pytest.raises(PlainHttp):
                await net.ask(elsewhere, health)
        assert standin.requests(protocol="http") == []
        async with network(seed, password=Password(standin.password), allow_plain_http=True) as net:
            await net.ask(seed, VERSION)
            assert (await net.ask(elsewhere, health)).status == 200


def test_reloads_and_restarts_add_no_refusal_and_a_corrected_file_gets_in(tmp_path):
    (secret := tmp_path / "password").write_text(WRONG)
    with StandIn(Synthetic()) as standin:
        cluster = {"name": "shop", "addresses": standin.address, "password_file": str(secret), "interval": "100ms"}
        for restart in range(2):
            (config := tmp_path / "config.yml").write_text(json.dumps({"clusters": [cluster]}))
            with serving(tmp_path, "--config.file", config, "--web.enable-lifecycle") as exporter:
                for reload in range(3):
                    eventually(lambda: exporter.values("cluster_unreachable") == {"shop": 1})
                    config.write_text(json.dumps({"clusters": [cluster | {"max_series": 1000 + reload}]}))
                    exporter.get("/-/reload", method="POST")
                if restart:
                    secret.write_text(standin.password)
                    eventually(lambda: exporter.values("cluster_unreachable") == {"shop": 0})
        assert refusals(standin) == 1
