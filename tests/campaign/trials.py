"""One fault or one piece of routine work after another, on a cluster that a real `shardwatch serve` watches."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import yaml

from campaign import judging
from campaign.workload import Workload
from product import serving, shardwatch
from programs import eventually


class Scenario(NamedTuple):
    """A fault is a context manager of (lab, shard) that gives the places to be named. Routine work is a function."""

    name: str
    act: Callable
    is_fault: bool
    endangers_data: bool = False  # so it may be critical although requests work
    may_lose_writes: bool = False  # as an asynchronous failover does
    comes_and_goes: bool = False
    spoils: bool = False  # the next trial needs a new cluster


class Scenarios(list):
    def fault(self, name, **traits):
        return lambda act: self.append(Scenario(name, contextmanager(act), True, **traits))

    def routine(self, name, **traits):
        return lambda act: self.append(Scenario(name, act, False, **traits))


def paired(first, second):
    """The second fault strikes another replicaset while the first stands. To name either place is enough."""

    @contextmanager
    def both(lab, shard):
        with first.act(lab, shard) as places:
            time.sleep(7)
            with second.act(lab, next(other for other in lab.shards if other != shard)) as more:
                yield [*places, *more]

    traits = [any(pair) for pair in zip(first[3:], second[3:], strict=True)]
    return Scenario(f"{first.name}, and then {second.name}", both, True, *traits)


class Result(NamedTuple):
    scenario: Scenario
    saw: str
    said: str
    broken: list  # the promises that did not hold

    def __str__(self):
        lines = [
            f"{'BROKEN' if self.broken else 'held  '} {self.scenario.name}",
            f"saw:  {self.saw}",
            f"said: {self.said}",
        ]
        return "\n         ".join([*lines, *self.broken])


class Bench(ExitStack):
    """A lab with its workload and its exporter."""

    def __init__(self, lab, folder, seed, limits, interval="5s"):
        super().__init__()
        self._lab, self._folder, self._seed, self._limits, self._interval = lab, folder, seed, limits, interval
        self.polls = []

    def __enter__(self):
        with ExitStack() as stack:
            lab = stack.enter_context(self._lab)
            (self._folder / "password").write_text(lab.password)
            cluster = {
                "name": "campaign",
                "addresses": lab.address,
                "password_file": "password",
                "interval": self._interval,
            }
            lab.config_file = self._folder / "shardwatch.yml"
            lab.config_file.write_text(yaml.safe_dump({"clusters": [cluster]}))
            self._options = ["--config.file", lab.config_file, "--state.dir", self._folder / "state"]
            exporter = stack.enter_context(serving(self._folder, *self._options))
            stack.enter_context(repeating(lambda: self._read(exporter), 0.5))
            eventually(lambda: self.polls and self.polls[-1].ready, 240, 0.5)
            lab.workload = stack.enter_context(Workload(lab.client, lab.rows, self._seed))
            self.push(stack.pop_all())
        return self

    def _read(self, exporter):
        with suppress(OSError):
            for cluster in json.loads(exporter.get("/api/v1/status"))["clusters"]:
                if not self.polls or self.polls[-1].at != cluster["polled_at"]:
                    findings = [each for each in cluster["findings"] if each["severity"] != "info"]
                    self.polls.append(judging.Poll(cluster["polled_at"], cluster["ready"], findings))

    def run(self, scenario, shard):
        lab, limits = self._lab, self._limits
        first_poll, first_write, began = len(self.polls) - 1, len(lab.workload.acknowledged), time.time()
        places = ()
        if scenario.is_fault:
            with scenario.act(lab, shard) as places:
                self._endure(began, places)
                healed_at = time.time()
        else:
            scenario.act(lab, shard)
            healed_at = time.time()
        broken = list(self._recover())
        polls, outcomes = self.polls[first_poll:], lab.workload.since(began)
        failing = judging.outages(outcomes)
        for outage in failing:
            broken += judging.missed(outage, polls, places, limits, healed_at, scenario.comes_and_goes)
        if not scenario.endangers_data and (alarms := judging.false_alarms(failing, polls)):
            broken.append(f"critical while requests worked: {', '.join(sorted(alarms))}")
        if not scenario.is_fault and (names := judging.notified(polls)):
            broken.append(f"routine work would have notified: {', '.join(sorted(names))}")
        written = lab.workload.acknowledged[first_write:]
        lost = len(set(written) - lab.keys(min(written, default=0))) if not broken else None
        if lost and not scenario.may_lose_writes:
            broken.append(f"{lost} acknowledged writes were lost")
        longest = max(failing, key=lambda outage: outage.seconds, default=None)
        seen = judging.first_seen(polls[1:], longest.start if longest else began)
        said = ", ".join(f"{name} after {seconds:.0f} s" for name, seconds in seen.items())
        return Result(scenario, _saw(longest, outcomes, len(written), lost), said or "nothing", broken)

    def _endure(self, began, places):
        """Keeps a fault up until it has shown all that there is to judge."""
        limits, struck = self._limits, time.time()
        while True:
            time.sleep(0.5)
            now, failing = time.time(), judging.outages(self._lab.workload.since(began))
            if not failing or now - failing[-1].end > 10:
                enough = now - struck > limits.quiet
            else:
                paged = self.polls[-1].about(places, "critical")
                needed = limits.outage if paged else limits.critical_within + 2
                enough = failing[-1].seconds > needed or now - struck > 3 * limits.critical_within
            if enough:
                return

    def _recover(self):
        began, deadline = time.time(), time.time() + self._limits.recovery
        while time.time() < deadline:
            time.sleep(0.5)
            recent = self._lab.workload.since(time.time() - 6)
            works = recent and not any(each.error for each in recent)
            last = self.polls[-2:]
            if works and any(each["check"] == "RowsMisplaced" for each in last[-1].findings):
                # Writes that one master refused leave the counts uneven. As the warning says, an audit settles that.
                shardwatch("audit", *self._options)
                time.sleep(10)
            if works and all(poll.at > began and poll.ready and not poll.about(()) for poll in last):
                return
        standing = ", ".join(each["check"] for each in self.polls[-1].about(())) or "not ready"
        yield f"it did not end with its fault: {standing}" if works else f"the cluster did not recover: {standing}"


def _saw(outage, outcomes, written, lost):
    slowest = max((each.seconds for each in outcomes if not each.error), default=0)
    writes = f"{written} writes acknowledged" + ("" if lost is None else f", {lost} lost")
    if outage is None:
        return f"no failure, slowest answer {slowest:.2f} s; {writes}"
    return f"{outage.share:.0%} of requests failed for {outage.seconds:.0f} s ({outage.error}); {writes}"


@contextmanager
def repeating(action, pause):
    """Calls `action` on a thread of its own until the block ends."""
    stop = threading.Event()

    def loop():
        action()
        while not stop.wait(pause):
            action()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
