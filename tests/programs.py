"""Real programs for tests: finding them, running them, and waiting for what they do."""

import itertools
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from scripts.debian_programs import find

# Ports below those that the kernel hands out, where an outgoing connection could take one before its server starts.
# Each test worker has its own share.
_SHARE = 2000
_FIRST_PORT = 11_000 + _SHARE * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 10)
_TURN = itertools.count(os.getpid() * 97)


def program(name):
    """The path of a program on PATH or in .tools/. Without it the test skips, or under CI fails."""
    if path := find(name):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is not installed; scripts/test fetches it")


def free_port():
    for number in itertools.islice(_TURN, _SHARE):
        port = _FIRST_PORT + number % _SHARE
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no port is free")


def eventually(condition, timeout=60, interval=0.05):
    """Calls `condition` until it returns something true, and returns that.

    A failed assertion or an OSError, such as a refused connection, means "not yet", and is raised at the timeout.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = condition()
            assert result, f"{getattr(condition, '__qualname__', condition)} still gives {result!r} after {timeout} s"
            return result
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


@contextmanager
def running(command, log, **popen_options):
    """Runs a command with its output appended to `log`, and ends it. A failing test shows the end of the log."""
    with open(log, "ab") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **popen_options}
        process = subprocess.Popen([str(word) for word in command], **options)
    try:
        yield process
    except BaseException:
        print(f"--- {log}\n{Path(log).read_text(errors='replace')[-4000:]}")
        raise
    finally:
        process.terminate()
        process.send_signal(signal.SIGCONT)  # a frozen process cannot act on SIGTERM
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        process.kill()
        process.wait()
