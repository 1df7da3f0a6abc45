"""Runs the benchmarks that are named, or all of them, and prints Markdown tables. Exits 1 if a target is missed."""

import argparse
import compileall
import json
import os
import platform
import resource
import sys
import tempfile

from benchmarks import prometheus_queries
from benchmarks.interfaces import interfaces
from benchmarks.rig import figure
from benchmarks.targets import TARGETS
from benchmarks.year_of_events import year_of_events
from product import ROOT

NAMES = [*TARGETS, "interfaces", "year_of_events", "prometheus"]

parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
names = parser.parse_args().names or NAMES
if unknown := [name for name in names if name not in NAMES]:
    parser.error(f"there is no benchmark {unknown[0]}: choose from {', '.join(NAMES)}")
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

state = tempfile.TemporaryDirectory(prefix="shardwatch-state-")
os.environ["SHARDWATCH_STATE_DIR"] = state.name

compileall.compile_dir(ROOT / "exporter", quiet=1)  # as installing it would
print(f"Python {platform.python_version()}, {os.cpu_count()} CPUs, {platform.machine()}\n")
missed = False
if chosen := [TARGETS[name] for name in names if name in TARGETS]:
    print("| What | shardwatch | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
for row in (row for measure in chosen for row in measure()):
    ratio = row.ours / row.other
    missed |= ratio > row.most
    sides = f"{figure(row.ours)} {row.unit} | {figure(row.other)} {row.unit}, {row.against}"
    print(
        f"| {row.what} | {sides} | {ratio:.3f} | {row.most:.3g} | {'met' if ratio <= row.most else 'MISSED'} |",
        flush=True,
    )
if "interfaces" in names:
    interfaces()
if "year_of_events" in names:
    year_of_events()
if "prometheus" in names:
    print(json.dumps(prometheus_queries.measure(), indent=2))
sys.exit(missed)
