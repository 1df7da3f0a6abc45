"""A real Picodata cluster on loopback, for tests that must not rest on the stand-in's beliefs.

with LivePicodata(instances=4, factor=2) as cluster:        # skips unless `picodata` is on PATH
    cluster.create_monitor()
    cluster.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    cluster.stop("default_2_1")
    run("check", cluster.address, password=cluster.password)
"""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
import pytest
import yaml

from programs import eventually, free_port, running

ADMIN_PASSWORD = "Admin-s3cret"
MONITORED_TABLES = ["replicaset", "tier", "table", "index", "property", "governor_queue", "service_route"]
PATIENCE = 180


@dataclass
class LiveInstance:
    directory: Path
    ports: dict = field(default_factory=lambda: {name: free_port() for name in ("iproto", "pgproto", "http")})
    process: subprocess.Popen | None = None
    frozen: bool = False
    serves_http: bool = True

    def address(self, protocol):
        return f"127.0.0.1:{self.ports[protocol]}"

    @property
    def alive(self):
        return self.process.poll() is None and not self.frozen

    def open_ports(self):
        def is_open(port):
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        return [protocol for protocol, port in self.ports.items() if is_open(port)]

    def is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"picodata exited with {self.process.returncode}")
        if not self.serves_http:
            return (self.directory / "admin.sock").exists() and "pgproto" in self.open_ports()
        with closing(http.client.HTTPConnection(self.address("http"), timeout=10)) as connection:
            connection.request("GET", "/api/v1/health/ready")
            return connection.getresponse().status == 200


class LivePicodata:
    """Needs Picodata 26.1 or later. `tiers` is the `cluster.tier` section of its configuration file."""

    user, password = "monitor", "Monitor-s3cret"

    def __init__(self, instances=4, factor=2, *, bucket_count=3000, tiers=None):
        self.binary = shutil.which("picodata") or pytest.skip("picodata is not on PATH")
        self.tiers = tiers or {"default": {"replication_factor": factor, "bucket_count": bucket_count}}
        self.instances, self._initial_count = {}, instances

    def __enter__(self):
        with ExitStack() as self._stack:
            # Not pytest's tmp_path: the admin socket's path must fit in 108 bytes.
            self.directory = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="picodata-")))
            for _ in range(self._initial_count):
                self.add()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *exception):
        for instance in self.instances.values():
            instance.process.kill()  # a graceful stop waits for a quorum that is going away
        return self._stack.__exit__(*exception)

    @property
    def address(self):
        return self.address_of(next(iter(self.instances)))

    def address_of(self, *names):
        return f"postgres://{self.user}@{','.join(self.instances[name].address('pgproto') for name in names)}"

    def _one(self, name=None):
        return self.instances[name] if name else next(each for each in self.instances.values() if each.alive)

    def _launch(self, instance):
        command = [self.binary, "run", "--config", instance.directory / "picodata.yaml"]
        environment = {**os.environ, "PICODATA_ADMIN_PASSWORD": ADMIN_PASSWORD}
        process = running(command, instance.directory / "log", cwd=instance.directory, env=environment)
        instance.process, instance.frozen = self._stack.enter_context(process), False

    def add(self, tier=None, **settings):
        """Starts one more instance, with any other `instance` settings, and returns its name once it is Online."""
        instance = LiveInstance(Path(tempfile.mkdtemp(dir=self.directory)))
        peer = self._one() if self.instances else instance
        settings = {
            "instance_dir": str(instance.directory),
            "tier": tier or next(iter(self.tiers)),
            "peer": [peer.address("iproto")],
            **{protocol: {"enabled": True, "listen": instance.address(protocol)} for protocol in instance.ports},
            **settings,
        }
        instance.serves_http = settings["http"]["enabled"]
        configuration = {"cluster": {"name": "live", "tier": self.tiers}, "instance": settings}
        (instance.directory / "picodata.yaml").write_text(yaml.safe_dump(configuration, sort_keys=False))
        self._launch(instance)
        eventually(instance.is_ready, PATIENCE)
        name = self._lua(instance, "return pico.instance_info().name")
        self.instances[name] = instance
        return name

    def configure(self, name, **settings):
        """Changes `instance` settings in its file, for its next start."""
        file = self.instances[name].directory / "picodata.yaml"
        configuration = yaml.safe_load(file.read_text())
        configuration["instance"] |= settings
        file.write_text(yaml.safe_dump(configuration, sort_keys=False))

    def launch(self, name):
        """Starts a stopped instance, without waiting for it."""
        self._launch(self.instances[name])

    def start(self, *names):
        """Starts stopped or killed instances together, since each may need the others for a quorum."""
        for name in names:
            self.launch(name)
        for name in names:
            eventually(self.instances[name].is_ready, PATIENCE)

    def _end(self, names, how):
        for name in names:
            self.instances[name].process.send_signal(how)
            self.instances[name].process.wait(PATIENCE)

    def stop(self, *names):
        self._end(names, signal.SIGTERM)

    def kill(self, *names):
        self._end(names, signal.SIGKILL)

    def freeze(self, *names, frozen=True):
        for name in names:
            self.instances[name].process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)
            self.instances[name].frozen = frozen

    def thaw(self, *names):
        self.freeze(*names, frozen=False)

    def connect(self, on=None):
        """As admin."""
        address = f"postgres://admin@{self._one(on).address('pgproto')}"
        return psycopg.connect(address, password=ADMIN_PASSWORD, autocommit=True, connect_timeout=30)

    def sql(self, statement, parameters=None, on=None):
        """Runs a statement as admin on this instance, or the first live one, and returns its rows if it has any."""
        with self.connect(on) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

    def lua(self, code, on=None):
        """Runs Lua on the admin console, and returns the first value that it returns."""
        return self._lua(self._one(on), code)

    def run(self, command, on=None, **facts):
        """Runs one of the product's commands, as its runbook says to, and returns what it prints."""
        text = command.text(**facts)
        if command.language == "shell":
            done = subprocess.run(text, shell=True, capture_output=True, text=True, timeout=PATIENCE)
            if done.returncode:
                raise RuntimeError(done.stdout + done.stderr)
            return done.stdout
        printed = self.paste(f"\\lua\n{text}\n" if command.language == "lua" else f"{text}\n", on)
        assert "- error:" not in printed, printed
        return printed

    def paste(self, text, on=None):
        """Types this into the admin console, as a person would, and returns what it prints."""
        return self._console(self._one(on), text)

    def _console(self, instance, text):
        command = [self.binary, "admin", instance.directory / "admin.sock"]
        console = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)
        if console.returncode:
            raise RuntimeError(console.stdout + console.stderr)
        return console.stdout

    def _lua(self, instance, code):
        # From a file, since the console splits its input at semicolons; as JSON, since it takes a null for an error.
        with tempfile.NamedTemporaryFile("w", dir=self.directory, suffix=".lua") as script:
            script.write(code)
            script.flush()
            call = f"\\lua\nreturn require('json').encode({{pcall(dofile, {json.dumps(script.name)})}});\n"
            printed = self._console(instance, call)
        (reply,) = yaml.safe_load(printed[printed.index("---") :])
        succeeded, value, *_ = *json.loads(reply), None
        if not succeeded:
            raise RuntimeError(value)
        return value

    def create_monitor(self, auth="md5", tables=()):
        """Creates the monitoring user, with READ on the system tables that it needs and on these."""
        self.sql(f"CREATE USER {self.user} WITH PASSWORD '{self.password}' USING {auth}")
        for table in [*(f"_pico_{name}" for name in MONITORED_TABLES), *tables]:
            self.sql(f"GRANT READ ON TABLE {table} TO {self.user}")

    def wait_for_buckets(self, tier="default"):
        """Waits until each replicaset holds its share of the buckets, and every live router of the tier knows it."""
        ((bucket_count,),) = self.sql("SELECT bucket_count FROM _pico_tier WHERE name = %s", [tier])
        members = [name for (name,) in self.sql("SELECT name FROM _pico_instance WHERE tier = %s", [tier])]
        masters = "SELECT uuid, current_master_name, weight FROM _pico_replicaset WHERE tier = %s AND weight > 0"
        count_active = "return box.space._bucket and box.space._bucket.index.status:count('active') or 0"
        count_routes = f"""
            local router, routes = pico.router[{json.dumps(tier)}], {{}}
            router:discovery_wakeup()
            for _, replicaset in pairs(router.route_map) do
                routes[replicaset.uuid] = (routes[replicaset.uuid] or 0) + 1
            end
            return routes"""

        def settled():
            replicasets = self.sql(masters, [tier])
            held = {uuid: self.lua(count_active, on=master) for uuid, master, _ in replicasets}
            per_weight = bucket_count / (sum(weight for _, _, weight in replicasets) or 1)
            assert held == pytest.approx({uuid: weight * per_weight for uuid, _, weight in replicasets}, rel=0.011)
            assert sum(held.values()) == bucket_count
            return all(self.lua(count_routes, on=name) == held for name in members if self.instances[name].alive)

        eventually(settled, PATIENCE, interval=0.5)
