"""Trouble with the exporter's own log, output and descriptors costs no monitoring."""

import contextlib
import json
import os
import resource
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from product import COMMAND, RECORDINGS, Exporter, environment, serving
from programs import eventually, free_port, running
from standin import StandIn, Synthetic


def config_for(standin, directory, name="shop"):
    cluster = {"name": name, "addresses": standin.address, "interval": "200ms", "timeout": "30s"}
    (file := directory / "config.yml").write_text(yaml.safe_dump({"clusters": [cluster]}))
    return file


@contextlib.contextmanager
def unwritable(kind):
    """Yields a descriptor to which nothing can be written."""
    if kind == "full disk":
        with open("/dev/full", "wb") as full:
            yield full.fileno()
        return
    reader, writer = os.pipe()
    with open(reader, "rb") as reading, open(writer, "wb"):
        if kind == "closed pipe":
            reading.close()
        else:
            os.set_blocking(writer, False)
            with contextlib.suppress(BlockingIOError):
                while os.write(writer, b"."):
                    pass
            os.set_blocking(writer, True)
        yield writer


@pytest.mark.parametrize("kind", ["full disk", "closed pipe", "full pipe"])
def test_a_log_that_cannot_be_written_costs_only_its_lines(kind, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with StandIn(Synthetic()) as standin, unwritable(kind) as log:
        command = [*COMMAND, "serve", "--config.file", config_for(standin, tmp_path), "--web.listen-address", address]
        with running(command, tmp_path / "out", stderr=log, env=environment(standin.password)) as process:
            exporter = Exporter(process, None, f"http://{address}")
            eventually(lambda: exporter.values("up") == {"shop": 1})
            standin.block(*standin.names)
            eventually(lambda: exporter.values("cluster_unreachable") == {"shop": 1})
            assert exporter.values("poller_restarts_total") == {"shop": 0}
            assert exporter.get("/-/healthy")
            process.terminate()
            assert process.wait(60) == 0


@pytest.mark.parametrize("form", ["logfmt", "json"])
def test_control_codes_in_a_name_are_escaped_in_the_log(form):
    name = "a\x1b[2J\rb\u202e\x7f\ud800"
    script = (
        "from shardwatch.polling.logs import log, logging_to_stderr\n"
        f"with logging_to_stderr('info', {form!r}): log.info('found', table={name!r})"
    )
    line = subprocess.run([COMMAND[0], "-c", script], capture_output=True, check=True).stderr.decode()
    assert line.removesuffix("\n").isprintable()
    assert json.loads(line)["table"] == name if form == "json" else r"a\x1b[2J\rb\u202e" in line


def test_idle_web_clients_leave_descriptors_for_the_pollers_and_room_for_a_scrape(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    port = free_port()
    with StandIn(Synthetic()) as standin, contextlib.ExitStack() as clients:
        command = [*COMMAND, "serve", "--config.file", config_for(standin, tmp_path)]
        command.append(f"--web.listen-address=127.0.0.1:{port}")
        with running(command, log := tmp_path / "log", env=environment(standin.password), preexec_fn=limit) as process:
            exporter = Exporter(process, log, f"http://127.0.0.1:{port}")
            standin.block(*standin.names)
            eventually(lambda: exporter.values("cluster_unreachable") == {"shop": 1})
            for _ in range(140):
                clients.enter_context(socket.create_connection(("127.0.0.1", port)))
            standin.unblock(*standin.names)
            eventually(lambda: exporter.values("ready") == {"shop": 1})
            assert exporter.values("poller_restarts_total") == {"shop": 0}
    assert "level=error" not in log.read_text()


def test_running_out_of_descriptors_is_logged_once_and_passes(tmp_path):
    with (
        StandIn(Synthetic()) as standin,
        serving(tmp_path, "--config.file", config_for(standin, tmp_path), password=standin.password) as exporter,
    ):
        eventually(lambda: exporter.values("ready") == {"shop": 1})
        limits = resource.prlimit(exporter.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(exporter.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        with socket.create_connection(("127.0.0.1", int(exporter.url.rpartition(":")[2]))):
            eventually(lambda: "cannot accept web connections" in exporter.log.read_text())
            standin.forget_requests()
            eventually(lambda: len(standin.requests("/health")) > 40)
        resource.prlimit(exporter.process.pid, resource.RLIMIT_NOFILE, limits)
        eventually(lambda: exporter.values("ready") == {"shop": 1})
    assert exporter.log.read_text().count("cannot accept web connections") == 1


@pytest.mark.parametrize(("kind", "status"), [("closed pipe", 141), ("full disk", 3)])
@pytest.mark.parametrize("form", ["text", "json"])
def test_output_that_cannot_be_written_never_reads_as_a_verdict(kind, status, form):
    command = [*COMMAND, "check", "--recording", Path(RECORDINGS, "picodata/healthy.json.gz"), "--format", form]
    with unwritable(kind) as output:
        result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, timeout=180)
    assert result.returncode == status
    assert "Traceback" not in result.stderr


def test_an_error_that_cannot_be_written_keeps_its_status():
    with unwritable("closed pipe") as errors:
        assert subprocess.run([*COMMAND, "check"], stderr=errors, timeout=180).returncode == 3
