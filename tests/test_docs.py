"""The commands, configs, examples and links that the manual shows."""

import re
import shlex
import subprocess
import sys
import textwrap

import pytest
import yaml

from product import COMMAND, ROOT, environment, serving
from programs import eventually, free_port
from shardwatch.cli import COMMANDS
from shardwatch.config import load
from standin import StandIn, Synthetic, Table

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def blocks(language):
    found = (match for page in PAGES for match in BLOCK.finditer(page.read_text()))
    return [textwrap.dedent(match[3]) for match in found if match[2] == language]


def shown_commands():
    helps = [
        subprocess.run([*COMMAND, *name, "--help"], capture_output=True, text=True).stdout
        for name in [[], *zip(COMMANDS)]
    ]
    lines = (line.strip() for text in blocks("sh") + helps for line in text.replace("\\\n", "").splitlines())
    return sorted(
        {
            re.split(r" +(?:[#>|]|&&)", line)[0]
            for line in lines
            # Those that take their address from a variable are run as whole scripts, in tests/gates and the campaign.
            if re.match(rf"shardwatch ({'|'.join(COMMANDS)})\b", line) and '"$ADDRESS"' not in line
        }
    )


@pytest.mark.parametrize("line", shown_commands())
def test_each_command_runs(line, tmp_path, monkeypatch):
    """Against the stand-in. A Tarantool address meets a closed port here, and real servers in tests/vshard."""
    monkeypatch.chdir(tmp_path)
    cluster = Synthetic(instances=6, tables=[Table(name, 1000) for name in ("products", "orders", "customers")])
    cluster.set_weight("default_3", 0)
    cluster.rebalance()
    with StandIn(cluster) as standin:
        standin.grant()
        line = re.sub(r"postgres://\S+", standin.address, line)
        line = re.sub(r"tarantool://\S+", f"tarantool://monitor@127.0.0.1:{free_port()}", line)
        line = re.sub(r" --web.listen-address[ =]\S+", "", line)
        line = re.sub(r"--duration[ =]\S+", "--duration 1s", line)
        (tmp_path / "shardwatch.yml").write_text(
            yaml.safe_dump({"clusters": [{"name": "orders", "addresses": standin.address}]})
        )
        (tmp_path / "web.yml").write_text("{}")
        for recording in re.findall(r"--recording (\S+)", line):
            (tmp_path / recording).write_bytes((ROOT / "tests/recordings/picodata/healthy.json.gz").read_bytes())
        _, command, *words = shlex.split(line.replace("--config.file FILE", "--config.file shardwatch.yml"))
        if command in ("serve", "demo") and "--config.check" not in words:
            with serving(tmp_path, *words, command=command, password=standin.password) as exporter:
                eventually(lambda: list(exporter.values("cluster_unreachable").values()) == ["tarantool:" in line])
            return
        if command == "accept":  # it takes only a cluster that has been watched
            watch = [*COMMAND, "check", "--config.file", "shardwatch.yml"]
            subprocess.run(watch, capture_output=True, env=environment(standin.password))
        result = subprocess.run(
            [*COMMAND, command, *words], capture_output=True, text=True, env=environment(standin.password)
        )
    if command == "repair":  # the stand-in runs no Lua, so tests/audit has real servers
        assert (result.returncode, "Traceback" in result.stderr, "--help" in result.stderr) == (3, False, False)
    elif "tarantool:" in line:
        assert "connection refused" in result.stdout + result.stderr
    else:
        assert result.returncode == 0, result.stderr


def test_each_config_loads(tmp_path):
    configs = [
        text
        for text in blocks("yaml")
        if re.search(r"^(clusters|checks):", text, re.MULTILINE) and "addresses:" in text
    ]
    assert configs
    for text in configs:
        (tmp_path / "config.yml").write_text(text)
        assert load(tmp_path / "config.yml", secrets=False).clusters


def test_the_example_check_works():
    [example] = [text for text in blocks("python") if "@check" in text]
    program = f"""\
from shardwatch.checks.topology import *
{example}
from shardwatch.alerting.rules import rule_groups
from shardwatch.checks.diagnosis import diagnose
from shardwatch.checks.history import History
from shardwatch.model import Buckets, Cluster, Replicaset, Subject, Tier
from shardwatch.settings import Settings
cluster = Cluster(0, tiers=(Tier("t", (Replicaset(Subject("t", "r"), (), locked=True, buckets=Buckets(7)),)),))
found = diagnose(cluster, History().after(cluster), {{}}).findings
print([each.message for each in found if each.check.name == "ReplicasetLocked"], end=" ")
print("ShardwatchReplicasetLocked" in str(rule_groups(Settings())))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "['r is locked, with 7 buckets.'] True\n", result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
