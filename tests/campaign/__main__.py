"""scripts/campaign: exits 0 if every promise held."""

import argparse
import importlib
import random
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import pytest

from campaign import anywhere
from campaign.judging import Limits
from campaign.trials import Bench, Result, paired

SYSTEMS = ("postgres", "citus", "vshard", "picodata")
PAIRS = 3


def chosen(scenarios, seeded, options):
    """Every scenario once and some pairs, in the seed's order. Those that spoil the cluster come last."""
    faults = [each for each in scenarios if each.is_fault and not each.spoils]
    common = [each for each in anywhere.SCENARIOS if each.is_fault and "replicaset" not in each.name]
    pairs = [paired(seeded.choice(faults), seeded.choice(common)) for _ in range(PAIRS)]
    everything = sorted(seeded.sample([*scenarios, *pairs], len(scenarios) + PAIRS), key=lambda each: each.spoils)
    part, parts = map(int, options.part.split("/"))
    return [each for each in everything[part - 1 :: parts] if any(words in each.name for words in options.only or [""])]


def campaign(system, options):
    make_lab = importlib.import_module(f"campaign.{system}").Lab
    seeded = random.Random(f"{options.seed} {system}")
    waiting = chosen(make_lab.scenarios, seeded, options)
    while waiting:
        lab = make_lab()
        with tempfile.TemporaryDirectory() as folder, Bench(lab, Path(folder), options.seed, Limits()) as bench:
            while waiting:
                scenario = waiting.pop(0)
                try:
                    result = bench.run(scenario, seeded.choice(lab.shards))
                except Exception:
                    result = Result(scenario, "?", "?", [f"the trial itself failed: {traceback.format_exc(-3)}"])
                yield result
                if scenario.spoils or result.broken:
                    break


def main():
    parser = argparse.ArgumentParser(prog="scripts/campaign", description=sys.modules["campaign"].__doc__)
    parser.add_argument("systems", nargs="*", metavar="SYSTEM", help=f"{', '.join(SYSTEMS)}; by default all")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000), help="by default a new one")
    parser.add_argument("--only", action="append", metavar="WORDS", help="run the trials whose name has these words")
    parser.add_argument(
        "--part", default="1/1", metavar="N/OF", help="run a share of the trials, to run several at once"
    )
    options = parser.parse_args()
    if unknown := set(options.systems) - set(SYSTEMS):
        parser.error(f"no such system: {', '.join(unknown)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    warnings.simplefilter("ignore")  # Tarantool's client warns of every lost connection
    results = []
    for system in options.systems or SYSTEMS:
        print(f"{system}, seed {options.seed}", flush=True)
        try:
            for result in campaign(system, options):
                results.append(result)
                print(f"  {result}", flush=True)
        except pytest.skip.Exception as why:
            print(f"  skipped: {why}")
    faults, broken = sum(each.scenario.is_fault for each in results), sum(bool(each.broken) for each in results)
    print(f"{faults} faults and {len(results) - faults} pieces of routine work; {broken} broke a promise.")
    return 1 if broken or not results else 0


sys.exit(main())
