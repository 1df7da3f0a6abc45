"""Never lock the user, and never hand the password to a stranger."""

import pytest

from product import finding, found, watching
from programs import eventually
from shardwatch.addresses import parse_address
from shardwatch.settings import Password, Tls
from standin import StandIn, Synthetic, redirect

AUTH = pytest.mark.parametrize("auth", ["md5", "scram"])


@AUTH
def test_a_wrong_password_costs_one_attempt_on_one_instance_however_long_we_run(auth):
    with StandIn(Synthetic(), auth=auth) as standin:
        seeds = parse_address(standin.address_of(*standin.names[:3])).endpoints
        with watching(standin, password=Password("wrong"), seeds=seeds) as poll:
            snapshots = [poll(after=600) for _ in range(20)]
        assert finding(snapshots[-1], "ClusterUnreachable").labels == {"reason": "login_refused"}
        assert sum(standin.refused_logins.values()) == 1


@AUTH
def test_a_user_created_after_we_start_gets_in(auth):
    with StandIn(Synthetic(), auth=auth, user_exists=False) as standin, watching(standin) as poll:
        assert poll().cluster.failure.reason == "login_refused"
        standin.create_user()
        eventually(lambda: poll().ready)


@AUTH
def test_a_changed_password_file_is_picked_up(auth, tmp_path):
    secret, file = "p@:/#?%=& '\"\\é", tmp_path / "password"
    file.write_text("wrong\n")
    with (
        StandIn(Synthetic(), auth=auth, password=secret) as standin,
        watching(standin, password=Password(file=file)) as poll,
    ):
        assert poll().cluster.failure
        file.write_bytes(b"\xef\xbb\xbf" + secret.encode() + b"\r\n")
        assert found(poll()) == set()


def test_a_password_changed_on_the_server_leaves_sessions_working_and_locks_nobody():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        standin.set_password("Another-1")
        assert found(poll(after=60)) == set()
        standin.drop_connections()
        standin.expire_tokens(refresh=True)
        snapshots = [poll(after=60) for _ in range(8)]
        assert finding(snapshots[-1], "ClusterUnreachable").labels == {"reason": "login_refused"}
        assert max(standin.refused_logins.values()) == 1


@pytest.mark.parametrize("from_the_start", [True, False])
def test_an_instance_too_slow_for_the_timeout_does_not_lock_a_scram_user(from_the_start):
    with StandIn(Synthetic(instances=1, factor=1), auth="scram") as standin, watching(standin, timeout=0.5) as poll:
        if not from_the_start:
            eventually(lambda: poll().ready)
            standin.drop_connections()
        standin.login_delay = 1.2
        eventually(lambda: poll(everything=True).ready or standin.locked)
        assert standin.refused_logins == {"default_1_1": 0}


def test_a_refusal_that_comes_after_the_timeout_is_still_the_only_one():
    with (
        StandIn(Synthetic(), auth="scram") as standin,
        watching(standin, password=Password("wrong"), timeout=0.3) as poll,
    ):
        standin.login_delay = 1
        eventually(lambda: poll().cluster.failure.final)
        assert standin.refused_logins["default_1_1"] == 1


def test_no_login_is_tried_on_a_joiner_which_may_not_know_the_user_yet():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        poll()
        [joiner] = standin.cluster.join()
        standin.cluster.set(joiner, state="Offline", incarnation=0)
        standin.block(joiner)
        poll()
        standin.unblock(joiner)
        poll()
        assert {request.what for request in standin.requests(instance=joiner)} == {"/api/v1/config"}
        standin.cluster.set(joiner, state="Online", incarnation=1)
        assert poll().cluster.instances[-1].raft


def test_the_password_is_posted_once_and_the_token_refreshed_after_that():
    with StandIn(Synthetic()) as standin, watching(standin) as poll:
        for _ in range(3):
            assert found(poll()) == set()
            standin.expire_tokens()
        assert len([request for request in standin.requests(protocol="http") if request.password]) == 1


def credentials_sent(standin, **where):
    return [request for request in standin.requests(protocol="http", **where) if request.password or request.token]


def test_a_stranger_at_an_advertised_address_gets_no_credentials():
    with StandIn(Synthetic()) as standin, StandIn(Synthetic(seed=1)) as other, watching(standin) as poll:
        standin.advertise("default_2_2", http=other.url("default_1_1").removeprefix("http://"))
        snapshots = [poll() for _ in range(3)]
        assert found(snapshots[-1]) == {"MonitoringIncomplete"}
        assert len(other.requests("/metrics")) == 1
        assert credentials_sent(other) == []


def test_redirects_are_not_followed():
    with StandIn(Synthetic()) as standin, StandIn(Synthetic()) as other, watching(standin) as poll:
        standin.override("/api/v1/session", redirect(other.url("default_1_1", "/api/v1/session")))
        assert found(poll()) == {"MonitoringIncomplete"}
        assert other.requests() == []


@AUTH
def test_tls_to_both_ports(auth):
    with StandIn(Synthetic(), auth=auth, tls=True) as standin, watching(standin, tls=Tls(standin.ca_file)) as poll:
        poll()
        snapshot = poll()
        assert snapshot.ready
        assert snapshot.cluster.instances[0].metrics_url.startswith("https://")


@pytest.mark.parametrize("server", ["untrusted", "misnamed", "plain"])
def test_a_server_that_fails_tls_gets_no_login(server):
    with StandIn(Synthetic(), tls=server != "plain") as standin:
        tls = Tls(standin.ca_file, server_name="elsewhere.example") if server == "misnamed" else Tls()
        with watching(standin, tls=tls) as poll:
            detail = poll().cluster.failure.detail
        assert ("does not offer TLS" if server == "plain" else "certificate is not trusted") in detail
        assert standin.requests() == []


@pytest.mark.parametrize("configured", [True, False])
def test_when_sql_is_encrypted_credentials_stay_off_plain_http(configured):
    with StandIn(Synthetic(), tls=True, https=False) as standin:
        tls = Tls(standin.ca_file) if configured else None
        with watching(standin, tls=tls) as poll:
            assert "allow_plain_http" in finding(poll(), "MonitoringIncomplete").fix
        assert credentials_sent(standin) == []
        with watching(standin, tls=tls, allow_plain_http=True) as poll:
            assert found(poll()) == set()


@AUTH
def test_a_user_that_is_missing_after_every_connection_was_lost_is_waited_for(auth):
    with StandIn(Synthetic(), auth=auth) as standin, watching(standin) as poll:
        poll()
        standin.block(*standin.names)
        poll()
        standin.account.exists = False
        standin.expire_tokens(refresh=True)
        standin.unblock(*standin.names)
        assert poll().cluster.failure.reason == "login_refused"
        standin.create_user()
        eventually(lambda: poll(after=60).ready)
