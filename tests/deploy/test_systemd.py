import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from product import ROOT, serving
from programs import eventually, program
from standin import StandIn, Synthetic

UNIT = (ROOT / "deploy/systemd/shardwatch.service").read_text()
PASSWORD = "p@:/#?%=& '\"\\é-Marker1"


def setting(name):
    return re.search(rf"(?m)^{name}=(.*)", UNIT)[1]


def analyze(directory, *arguments):
    unit = directory / "shardwatch.service"
    unit.write_text(UNIT.replace("/opt/shardwatch/bin/shardwatch", sys.executable))
    return subprocess.run([program("systemd-analyze"), *arguments, unit], capture_output=True, text=True)


def test_systemd_understands_every_line(tmp_path):
    result = analyze(tmp_path, "verify", "--recursive-errors=no")
    # An unknown key is only a warning.
    assert (result.returncode, re.findall(r".*shardwatch\.service.*", result.stderr)) == (0, [])


def test_systemd_rates_its_exposure_at_most_1_5_of_10(tmp_path):
    result = analyze(tmp_path, "security", "--offline=true", "--threshold=15")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Overall exposure level" in result.stdout


def test_its_command_logs_in_with_the_credential_and_reloads(tmp_path, monkeypatch):
    monkeypatch.delenv("SHARDWATCH_STATE_DIR")
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / setting("StateDirectory")))
    credential = setting("LoadCredential").split(":")[0]
    (tmp_path / credential).write_text(PASSWORD + "\n")
    _, command, *arguments = shlex.split(setting("ExecStart").replace("/etc/shardwatch", str(tmp_path)))
    with StandIn(Synthetic(), password=PASSWORD) as standin:
        config = (ROOT / "deploy/systemd/shardwatch.yml").read_text()
        config = re.sub(r"postgres://.*", standin.address, config)
        (tmp_path / "shardwatch.yml").write_text(config.replace("/run/credentials/shardwatch.service", str(tmp_path)))
        with serving(tmp_path, *arguments, command=command) as exporter:
            eventually(lambda: exporter.values("up") == {"shop": 1})
            assert b"Marker" not in Path(f"/proc/{exporter.process.pid}/cmdline").read_bytes()
            subprocess.run(setting("ExecReload").replace("$MAINPID", str(exporter.process.pid)), shell=True, check=True)
            eventually(lambda: "reloaded" in exporter.log.read_text())
            exporter.process.send_signal(signal.SIGTERM)
            assert exporter.process.wait(60) == 0
    assert "Marker" not in exporter.log.read_text()
    assert (tmp_path / "shardwatch/state.sqlite").is_file()
