"""No container engine is needed. tests/test_install.py builds from the files that the Dockerfile copies."""

import json
import platform
import re
import subprocess

import pytest

from product import ROOT, shardwatch
from programs import program

DOCKERFILE = ROOT / "deploy/Dockerfile"


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="hadolint is for x86_64")
def test_hadolint_has_no_remark():
    result = subprocess.run([program("hadolint"), DOCKERFILE], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_user_is_a_number_so_that_kubernetes_can_tell_it_is_not_root():
    assert re.findall(r"(?m)^USER (.*)", DOCKERFILE.read_text()) == ["65532:65532"]


def test_the_builder_is_sent_what_is_copied_and_no_more():
    copied = {path for line in re.findall(r"(?m)^COPY (\w.*) ", DOCKERFILE.read_text()) for path in line.split()}
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied


def test_the_default_command_takes_a_mounted_config(tmp_path):
    command = re.search(r"(?m)^CMD (.*)", DOCKERFILE.read_text())[1].replace("/etc/shardwatch", str(tmp_path))
    (tmp_path / "shardwatch.yml").write_text("clusters: [{addresses: 'postgres://monitor@db:4327'}]")
    result = shardwatch(*json.loads(command), "--config.check", password="secret")
    assert (result.returncode, result.stderr) == (0, "")
