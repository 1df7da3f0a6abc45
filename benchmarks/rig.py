"""Processes to measure, and the means to measure them. Linux only."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from product import COMMAND, ROOT, environment

PASSWORD = "Stand-in-s3cret"


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond: this is the id of another process's CPU clock."""
    return time.clock_gettime((~pid << 3) | 2)


def memory_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cost_of(*arguments, password=PASSWORD):
    """A command's CPU seconds and peak memory."""
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment(password),
    )
    peak = 0
    # A child's own account of its peak starts from that of its parent, so it is watched from outside.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with contextlib.suppress(TypeError):
            peak = memory_mib(process.pid, "VmHWM")
        time.sleep(0.02)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    assert process.returncode == 0, arguments
    return ended[2].ru_utime + ended[2].ru_stime, peak


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="shardwatch-bench-") as directory:
        yield Path(directory)


class Cluster:
    """The stand-in, in a process of its own."""

    password = PASSWORD

    def __init__(self, instances, tables, *more):
        self._command = [sys.executable, "-m", "standin", f"--instances={instances}", f"--tables={tables}", *more]

    def __enter__(self):
        variables = environment(PYTHONPATH=str(ROOT / "tests"))
        self._process = subprocess.Popen([*self._command, "--load=3"], stdout=subprocess.PIPE, text=True, env=variables)
        self.address = self._process.stdout.readline().strip()
        return self

    def grow(self):
        """Changes the size of every table on every replicaset."""
        self._process.send_signal(signal.SIGUSR1)
        self._process.stdout.readline()

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.communicate()


class Scraper:
    """Keeps its connection, as Prometheus does."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)

    def get(self, path="/metrics", gzip=False):
        self._connection.request("GET", path, headers={"Accept-Encoding": "gzip" if gzip else "identity"})
        reply = self._connection.getresponse()
        body = reply.read()
        assert reply.status == 200, (path, reply.status)
        return body

    def seconds(self, path="/metrics", gzip=False):
        began = time.perf_counter()
        self.get(path, gzip)
        return time.perf_counter() - began

    def series(self):
        return sum(not line.startswith(b"#") for line in self.get().splitlines())


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
