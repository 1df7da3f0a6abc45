"""Lock-outs on real Picodata, and the advice that ends one. Skipped unless `picodata` is on PATH."""

import json
import re
import shlex

import psycopg
import pytest

from live_picodata import LivePicodata
from product import shardwatch
from shardwatch.systems.picodata.grants import grants


@pytest.fixture(scope="module")
def cluster():
    with LivePicodata(instances=1, factor=1) as cluster:
        yield cluster


@pytest.fixture(params=["md5", "scram-sha256"])
def user(cluster, request):
    name = re.sub(r"\W", "_", request.node.name[-30:])
    cluster.paste(grants(name).replace("<password>", cluster.password).replace("USING md5", f"USING {request.param}"))
    return name


def logs_in(cluster, user, password):
    try:
        psycopg.connect(cluster.address, user=user, password=password).close()
    except psycopg.OperationalError:
        return False
    return True


def check(cluster, user, password):
    result = shardwatch("check", cluster.address.replace(cluster.user, user), "--format", "json", password=password)
    return json.loads(result.stdout)["clusters"][0]


def test_five_different_wrong_passwords_lock_nobody(cluster, user):
    for number in range(5):
        assert check(cluster, user, f"Wr0ng-password-{number}")["verdict"] == "unreachable"
    assert logs_in(cluster, user, cluster.password)


def test_the_advice_unlocks_a_user_whom_another_program_locked(cluster, user):
    for _ in range(4):
        assert not logs_in(cluster, user, "Wr0ng-password")
    [finding] = check(cluster, user, cluster.password)["findings"]
    unlock, forget = re.findall("`(.*?)`", finding["fix"])

    cluster.paste(unlock)
    assert shardwatch(*shlex.split(forget)[1:]).returncode == 0
    assert check(cluster, user, cluster.password)["verdict"] != "unreachable"
