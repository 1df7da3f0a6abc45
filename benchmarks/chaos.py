"""A real `serve`, polling flat out, while its cluster is killed, frozen and garbled and it is reloaded and scraped."""

import argparse
import gzip
import os
import random
import signal
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

from benchmarks.rig import Scraper, memory_mib, scratch
from product import samples, serving
from programs import eventually
from standin import HANG_UP, SILENT, Cut, Garbled, StandIn, Synthetic

POLLS_A_ROUND = 12
SPOILABLE = [
    "/metrics",
    "/api/v1/health/status",
    "/api/v1/tiers",
    "_pico_bucket",
    "FROM _pico_instance",
    "FROM _pico_table",
]
# A death leaves no master, and perhaps no leader, until the cluster reacts. Our own blindness is a real fault too.
OF_A_DEATH = {"ReplicasetReadOnly", "RaftNoLeader"}
OF_A_LOST_REPLICASET = OF_A_DEATH | {"ReplicasetOffline", "PartialResults"}


class Usage(NamedTuple):
    memory: float
    descriptors: int
    connections: int


@dataclass
class Outcome:
    faults: list = field(default_factory=list)  # failed scrapes, invalid pages and false findings
    true_findings: set = field(default_factory=set)
    scrapes: int = 0
    polls: int = 0
    early: Usage = None
    late: Usage = None


class Storm:
    def __init__(self, standin, exporter, config, seed):
        self.standin, self.exporter, self.config, self.random = standin, exporter, config, random.Random(seed)
        self.outcome, self.excused, self.over = Outcome(), set(), threading.Event()
        self._log = exporter.log.open()

    def wait_for_polls(self, count):
        goal = self.outcome.polls + count

        def reached():
            self.outcome.polls += sum("event=polled" in line for line in self._log.readlines())
            return self.outcome.polls >= goal

        eventually(reached, interval=0.01)

    def scrape_until_over(self, zipped):
        scraper = Scraper(self.exporter.url)
        while not self.over.wait(0.05):
            excused = self.excused
            try:
                body = scraper.get(gzip=zipped)
                excused = excused | self.excused
                page = samples(gzip.decompress(body) if zipped else body)
                assert len({(s.name, *sorted(s.labels.items())) for s in page}) == len(page), "a series is repeated"
                critical = {
                    s.labels["check"]
                    for s in page
                    if s.name.endswith("finding_info") and s.labels["severity"] == "critical"
                }
                assert critical <= excused, f"false finding: {critical - excused}"
                assert not any(s.value for s in page if s.name == "shardwatch_poller_restarts_total"), (
                    "a poller crashed"
                )
                self.outcome.true_findings |= critical
            except Exception as error:
                self.outcome.faults.append(repr(error))
            self.outcome.scrapes += 1

    def strike(self):
        standin, cluster, choose = self.standin, self.standin.cluster, self.random.choice
        victim = choose(standin.names)
        match choose(
            ["kill", "stop", "freeze", "replicaset", "spoil", "spoil", "spoil", "reload", "cut off", "tables"]
        ):
            case "kill" | "stop" | "freeze" as how:
                self.excused = OF_A_DEATH
                getattr(cluster, how)(victim)
            case "replicaset":
                self.excused = OF_A_LOST_REPLICASET
                choose([cluster.kill, cluster.stop])(victim.rpartition("_")[0])
            case "spoil":
                fault = choose([Cut(self.random.random()), Garbled(self.random.randrange(999)), HANG_UP, SILENT])
                standin.override(choose(SPOILABLE), fault, choose([victim, None]), times=2 if fault is SILENT else 9)
                cluster.commit()
            case "reload":
                good = self.config.read_text()
                self.config.write_text(choose([good, "clusters: ["]))
                self.exporter.process.send_signal(signal.SIGHUP)
                standin.drop_connections(victim)
                self.wait_for_polls(2)
                self.config.write_text(good)
            case "cut off":
                standin.block(victim)
            case "tables":
                cluster.create_table(name := f"passing_{self.outcome.polls}", rows=100)
                self.wait_for_polls(2)
                cluster.drop_table(name)
        self.wait_for_polls(2 if any(i.process == "frozen" for i in cluster.instances.values()) else POLLS_A_ROUND)

    def calm(self):
        standin, cluster = self.standin, self.standin.cluster
        standin.clear_overrides()
        standin.unblock(*standin.names)
        if dead := [name for name, instance in cluster.instances.items() if not instance.running]:
            cluster.start(*dead)
        cluster.set_uptime(3600, *standin.names)
        cluster.insert("products", 100)
        self.wait_for_polls(POLLS_A_ROUND)
        eventually(lambda: self.exporter.values("up") == {"chaos": 1} and not self.exporter.values("finding_info"))
        self.excused = set()

    def usage(self):
        pid = self.exporter.process.pid
        # The count dips while connections are being renewed. A leak shows in the highest.
        descriptors = []
        for _ in range(10):
            self.wait_for_polls(1)
            descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
        return Usage(memory_mib(pid), max(descriptors), self.standin.open_connections())


def run(polls, seed):
    with StandIn(Synthetic(instances=6, tables=3), log_size=1) as standin, scratch() as directory:
        clocks = {"interval": "10ms", "sizes_interval": "100ms", "timeout": "1s", "sizes_timeout": "1s"}
        cluster = {"name": "chaos", "addresses": standin.address_of(*standin.names[:3]), **clocks}
        (config := directory / "config.yml").write_text(yaml.safe_dump({"clusters": [cluster]}))
        with serving(directory, "--config.file", config, "--log.level=debug", password=standin.password) as exporter:
            storm = Storm(standin, exporter, config, seed)
            storm.calm()
            scrapers = [
                threading.Thread(target=storm.scrape_until_over, args=[zipped]) for zipped in (False, True, True)
            ]
            for scraper in scrapers:
                scraper.start()
            try:
                while storm.outcome.polls < polls:
                    storm.strike()
                    storm.calm()
                    if storm.outcome.early is None and storm.outcome.polls >= polls / 4:
                        storm.outcome.early = storm.usage()
                storm.outcome.late = storm.usage()
            finally:
                storm.over.set()
                for scraper in scrapers:
                    scraper.join()
                storm._log.close()
            if standin.locked:
                storm.outcome.faults.append(f"locked out of {standin.locked}")
            return storm.outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polls", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    began = time.monotonic()
    print(outcome := run(**vars(parser.parse_args())), f"in {time.monotonic() - began:.0f} s")
    raise SystemExit(bool(outcome.faults))
