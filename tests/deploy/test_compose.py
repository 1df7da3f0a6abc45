"""The compose stack as Compose reads it, and its services run as plain processes on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml

from product import COMMAND, ROOT
from programs import eventually, free_port, program, running
from screens import ask

COMPOSE = ROOT / "deploy/compose/compose.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]
PASSWORDS = {"ADMIN_PASSWORD": "Admin-Marker1 $'", "SHARDWATCH_PASSWORD": "p@:/#?%=&; '\"\\é-Marker1"}
PATIENCE = 240


def test_compose_accepts_it_with_passwords_and_asks_for_them_without(docker_compose):
    command = [docker_compose, "--file", COMPOSE, "config", "--format", "json"]
    image = {"PICODATA_IMAGE": "picodata:26.1.3"}
    refused = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"], **image})
    assert refused.returncode
    assert "PASSWORD" in refused.stderr
    accepted = subprocess.run(command, capture_output=True, text=True, env=os.environ | image | PASSWORDS)
    assert (accepted.returncode, accepted.stderr) == (0, "")
    for service in json.loads(accepted.stdout)["services"].values():
        assert "Marker" not in str({**service, "environment": None})


def test_ports_are_on_loopback_passwords_are_variables_and_mounts_exist():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all(value.startswith("${") for name, value in service.get("environment", {}).items() if "PASS" in name)
        folders = [volume.split(":")[0] for volume in service.get("volumes", []) if volume.startswith(".")]
        assert all((COMPOSE.parent / folder).exists() for folder in folders)


def test_the_wait_and_the_exporter_share_a_state_folder_where_the_image_looks_for_it():
    folder = re.search(r"SHARDWATCH_STATE_DIR=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    assert SERVICES["wait"]["volumes"] == SERVICES["shardwatch"]["volumes"] == [f"state:{folder}"]


def test_grafana_is_given_the_dashboards_and_this_prometheus():
    mounts = {
        target: COMPOSE.parent / path for path, target, _ in (v.split(":") for v in SERVICES["grafana"]["volumes"])
    }
    provisioning = {
        Path(at).parent.name: yaml.safe_load(path.read_text()) for at, path in mounts.items() if path.is_file()
    }
    folder = provisioning["dashboards"]["providers"][0]["options"]["path"]
    home = Path(SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts[folder] / home.relative_to(folder)).is_file()
    assert provisioning["datasources"]["datasources"][0]["url"] == "http://prometheus:9090"
    assert "--web.listen-address=0.0.0.0:9090" in SERVICES["prometheus"]["command"]


class Stack:
    """Every host and port of the stack becomes a free port on loopback, and every mount a path here."""

    def __init__(self, directory, exits):
        self.directory, self.exits, self.ports = directory, exits, defaultdict(free_port)
        shutil.copytree(ROOT / "rules", directory / "rules")
        for name in ("prometheus.yml", "alertmanager.yml"):
            (directory / "rules" / name).write_text(self.local((ROOT / "rules" / name).read_text()))

    def local(self, text):
        text = re.sub(r"(picodata-\d|0\.0\.0\.0|127\.0\.0\.1):(\d+)", self._address, text)
        text = re.sub(r"=/(rules|prometheus|alertmanager)", rf"={self.directory}/\1", text)
        return re.sub(r"\$\{(\w+).*\}", lambda variable: PASSWORDS[variable[1]], text)

    def _address(self, found):
        return f"127.0.0.1:{self.ports[found[0] if found[1].startswith('picodata') else found[2]]}"

    def start(self, name, *entrypoint):
        service, home = SERVICES[name], self.directory / name
        home.mkdir(exist_ok=True)
        environment = os.environ | {key: self.local(value) for key, value in service.get("environment", {}).items()}
        command = [*entrypoint, *map(self.local, service["command"])]
        return self.exits.enter_context(running(command, self.directory / f"{name}.log", cwd=home, env=environment))


def test_the_stack_comes_up_loads_data_and_alerts_when_a_replicaset_stops():
    picodata = shutil.which("picodata") or pytest.skip("picodata is not on PATH")
    prepare = [sys.executable, COMPOSE.with_name("prepare.py")]
    with ExitStack() as exits:
        # Not pytest's tmp_path: the admin socket's path must fit in 108 bytes.
        stack = Stack(Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="compose-"))), exits)
        instances = [stack.start(f"picodata-{number}", picodata) for number in (1, 2, 3, 4)]
        exits.callback(lambda: [instance.kill() for instance in instances])
        stack.start("prometheus", program("prometheus"))
        stack.start("alertmanager", program("prometheus-alertmanager"))
        for _ in range(2):  # as a second `up` does
            assert stack.start("create-user", *prepare).wait(PATIENCE) == 0
            assert stack.start("wait", *COMMAND).wait(PATIENCE) == 0
            assert stack.start("load-data", *prepare).wait(PATIENCE) == 0
        stack.start("shardwatch", *COMMAND)

        def figure(query):
            return [float(each["value"][1]) for each in ask(stack.local("http://0.0.0.0:9090"), "query", query=query)]

        def get(port, path):
            with urlopen(stack.local(f"http://0.0.0.0:{port}{path}"), timeout=30) as reply:
                return json.load(reply)

        def alerts():
            return {(a["labels"]["alertname"], a["labels"].get("replicaset")) for a in get(9093, "/api/v2/alerts")}

        eventually(lambda: urlopen(stack.local("http://0.0.0.0:9090/-/ready"), timeout=30), PATIENCE)
        eventually(lambda: figure('sum(shardwatch_replicaset_rows{cluster_name="trial"})') == [100_000], PATIENCE, 1)
        assert figure('shardwatch_finding{severity!="info"}') == []
        eventually(lambda: len(get(9090, "/api/v1/targets")["data"]["activeTargets"]) == 5, PATIENCE, 1)
        for instance in instances[2:]:
            instance.terminate()
        eventually(lambda: ("ShardwatchReplicasetOffline", "default_2") in alerts(), PATIENCE, 1)
