"""A poller survives what it can, and the fleet tells when one has not."""

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

from product import samples, settings_for, values
from programs import eventually
from shardwatch.polling import fleet as fleets
from shardwatch.polling import poller
from shardwatch.polling.turns import Turns
from standin import StandIn, Synthetic
from web.exhibit import serving


@pytest.fixture(scope="module")
def standin():
    with StandIn(Synthetic()) as standin:
        yield standin


@pytest.fixture
async def fleet(standin):
    fleet = fleets.Fleet()
    await fleet.watch([settings_for(standin, interval=0.1)])
    eventually(fleet.snapshots)
    yield fleet
    await fleet.stop()


def metric(fleet, name):
    return values(fleet.metrics(None, False), name)


async def test_a_poller_that_crashes_is_restarted_and_counted_and_its_data_withdrawn(fleet, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(poller.Observer, "look", lambda self: 1 / 0)
        eventually(lambda: metric(fleet, "poller_restarts_total")["test"] >= 2)
        assert [sample.name for sample in samples(fleet.metrics("test", False))] == ["shardwatch_up"]
    eventually(lambda: metric(fleet, "up") == {"test": 1})


async def test_old_data_is_not_served(fleet, monkeypatch):
    later = time.monotonic() + 3600
    monkeypatch.setattr(fleets, "time", SimpleNamespace(monotonic=lambda: later, time=time.time))
    monkeypatch.setattr(fleet, "_thread_is_stuck", lambda: True)
    assert (fleet.snapshots(), metric(fleet, "up")) == ([], {"test": 0})
    assert b"replicaset" not in fleet.metrics(None, False)


@pytest.mark.parametrize("trouble", ["stray cancellation", "endless wait"])
async def test_polling_goes_on_after(trouble, fleet, monkeypatch):
    async def look(self):
        if trouble == "stray cancellation":
            raise asyncio.CancelledError
        await asyncio.Event().wait()

    with monkeypatch.context() as broken:
        broken.setattr(poller, "LONGEST_POLL", 0.1)
        broken.setattr(poller.Observer, "look", look)
        eventually(lambda: metric(fleet, "poller_restarts_total")["test"])
    eventually(lambda: metric(fleet, "up") == {"test": 1})
    assert fleet.dead_pollers() == []


async def test_a_dead_poller_fails_the_health_probe(fleet, monkeypatch):
    class Fatal(BaseException):
        pass

    async def look(self):
        raise Fatal

    with serving(fleet) as site:
        assert site.ask("/-/healthy").status == 200
        monkeypatch.setattr(poller.Observer, "look", look)
        eventually(lambda: site.ask("/-/healthy").status == 503)
        assert site.ask("/-/healthy").body == b"Restart shardwatch: it no longer polls test.\n"


async def test_a_blocked_thread_makes_every_poller_dead(fleet, monkeypatch):
    released = threading.Event()
    with monkeypatch.context() as broken:
        broken.setattr(fleets, "_THREAD_IS_STUCK_AFTER", 1.5)
        broken.setattr(poller.Observer, "look", lambda self: released.wait(120))
        eventually(lambda: fleet.dead_pollers() == ["test"])
    released.set()
    eventually(lambda: not fleet.dead_pollers())


async def test_a_poll_that_we_put_off_blames_no_cluster(fleet, monkeypatch):
    waiting = threading.Event()

    async def wait(self, urgent):
        waiting.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(Turns, "wait", wait)
    assert waiting.wait(60)
    fleet._pollers["test"].expires = 0
    assert (metric(fleet, "up"), fleet.dead_pollers()) == ({"test": 1}, [])
