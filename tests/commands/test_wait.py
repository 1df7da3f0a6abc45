import json
import os
import pty
import subprocess

from product import COMMAND, environment, shardwatch
from programs import eventually, free_port, running
from standin import StandIn, Synthetic


def test_it_waits_for_the_cluster_the_user_the_buckets_and_the_routers_in_turn(tmp_path):
    log = tmp_path / "wait.log"
    with StandIn(Synthetic(), user_exists=False) as standin:
        cluster = standin.cluster
        cluster.stale_router()
        cluster.join(2, uptime=3600)
        standin.block(*standin.names)
        with running(
            [*COMMAND, "wait", standin.address, "--timeout=5m"], log, env=environment(standin.password)
        ) as process:
            for waiting_for, step in [
                ("connection refused", lambda: standin.unblock(*standin.names)),
                ("there is no user", standin.create_user),
                ("1,000 buckets left to move", cluster.rebalance),
                ("The map of tier default is stale on default_1_1", cluster.refresh_routers),
            ]:
                eventually(lambda text=waiting_for: text in log.read_text())
                assert process.poll() is None
                step()
            assert process.wait(60) == 0
        assert not standin.locked
    assert "is ready to load data" in log.read_text().splitlines()[-1]
    assert "\x1b" not in log.read_text()


def test_at_the_timeout_it_says_what_is_missing():
    with StandIn("three-instances") as standin:
        result = shardwatch("wait", standin.address, "--timeout=6s", password=standin.password)
    assert result.returncode == 1
    assert "default_2 has 1 of 2 members." in result.stderr.splitlines()[-1]


def test_a_cluster_that_never_answers_is_not_a_timeout():
    assert shardwatch("wait", f"postgres://monitor@127.0.0.1:{free_port()}", "--timeout=2s").returncode == 3


def test_a_wrong_password_ends_it_at_once_after_one_attempt():
    with StandIn(Synthetic()) as standin:
        result = shardwatch("wait", standin.address, "--timeout=1h", password="wrong")
        assert (result.returncode, standin.refused_logins["default_1_1"]) == (3, 1)


def test_a_terminal_gets_live_progress():
    ours, theirs = pty.openpty()
    with StandIn("three-instances") as standin:
        command = [*COMMAND, "wait", standin.address]
        with subprocess.Popen(command, stderr=theirs, env=environment(standin.password, TERM="xterm")) as process:
            os.close(theirs)
            screen = b""
            while b"- default_2 has 1 of 2 members." not in screen:
                screen += os.read(ours, 4096)
            process.kill()
    os.close(ours)
    assert b"Waiting, " in screen


def test_it_does_not_pass_before_the_last_instance_has_joined():
    with StandIn(Synthetic()) as standin:
        arguments = ["wait", standin.address, "--format=json"]
        early = shardwatch(*arguments, "--instances=6", "--timeout=5s", password=standin.password)
        assert (early.returncode, json.loads(early.stdout)["waiting_for"][0]) == (
            1,
            "Only 4 of 6 instances have joined.",
        )
        assert json.loads(shardwatch(*arguments, "--instances=4", password=standin.password).stdout)["ready"]
