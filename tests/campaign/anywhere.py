"""Faults and routine work that every system can have.

A lab has `shards`, `master(shard)`, `replica(shard)`, `places(shard)`, `pids(member)`, and `kill`, `stop` and `start`.
"""

import json
import os
import signal
import time
from contextlib import contextmanager, suppress

from campaign.trials import Scenarios, repeating
from gates.manual import run_section
from product import shardwatch

SCENARIOS = Scenarios()
fault, routine = SCENARIOS.fault, SCENARIOS.routine


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def frozen(lab, *members):
    pids = [pid for member in members for pid in lab.pids(member)]
    send(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        send(pids, signal.SIGCONT)


@contextmanager
def killed(lab, *members):
    lab.kill(*members)
    yield
    lab.start(*members)


def follow_manual(lab, heading, **variables):
    """Runs the commands under a heading of "Routine operations" on the lab's cluster."""

    def restart(*names):
        lab.stop(*names)
        lab.start(*names)

    run_section(heading, lab.config_file.parent, restart, lab.password, ADDRESS=lab.address, **variables)


def can_stop(lab, *members):
    result = shardwatch("can-stop", lab.address, *map(lab.name, members), "--timeout=2m", password=lab.password)
    assert result.returncode == 0, result.stdout + result.stderr


@fault("a replicaset is killed")
def _(lab, shard):
    with killed(lab, lab.master(shard), lab.replica(shard)):
        yield lab.places(shard)


@fault("a replicaset freezes")
def _(lab, shard):
    with frozen(lab, lab.master(shard), lab.replica(shard)):
        yield lab.places(shard)


@fault("a master is killed", may_lose_writes=True)
def _(lab, shard):
    with killed(lab, lab.master(shard)):
        yield lab.places(shard)


@fault("a master freezes", may_lose_writes=True)
def _(lab, shard):
    with frozen(lab, lab.master(shard)):
        yield lab.places(shard)


@fault("a replica is killed")
def _(lab, shard):
    with killed(lab, lab.replica(shard)):
        yield lab.places(shard)


@fault("a replica freezes")
def _(lab, shard):
    with frozen(lab, lab.replica(shard)):
        yield lab.places(shard)


@fault("a master stalls for 3 s in every 3.2", comes_and_goes=True)
def _(lab, shard):
    master = lab.master(shard)

    def stall():
        with frozen(lab, master):
            time.sleep(3)

    with repeating(stall, 0.2):
        yield lab.places(shard)


@fault("a master crashes each time that it has started", may_lose_writes=True, comes_and_goes=True)
def _(lab, shard):
    master = lab.master(shard)

    def crash():
        with killed(lab, master):
            time.sleep(3)

    with repeating(crash, 1.5):
        yield lab.places(shard)


@routine("a replica is restarted")
def _(lab, shard):
    replica = lab.replica(shard)
    lab.stop(replica)
    lab.start(replica)


@routine("a third of the application's inserts repeat a key")
def _(lab, shard):
    lab.workload.mistakes = 1 / 3
    time.sleep(40)
    lab.workload.mistakes = 0


@routine("the application goes quiet")
def _(lab, shard):
    lab.workload.pause()
    time.sleep(20)
    lab.workload.resume()


@routine("the replicas are restarted, as many at once as can be stopped")
def _(lab, shard):
    replicas = {lab.name(lab.replica(each)): lab.replica(each) for each in lab.shards}
    plan = shardwatch("can-stop", lab.address, "--plan", "--format=json", password=lab.password)
    for batch in json.loads(plan.stdout)["batches"]:
        if members := [replicas[name] for name in batch if name in replicas]:
            can_stop(lab, *members)
            lab.stop(*members)
            lab.start(*members)
