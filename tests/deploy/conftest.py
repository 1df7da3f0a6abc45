import subprocess

import pytest
from scripts.debian_programs import find

from programs import program


def only_some_machines_have(name, source):
    return find(name) or pytest.skip(f"{name} is not installed; scripts/test fetches it {source}")


@pytest.fixture
def helm():
    binary = only_some_machines_have("helm", "where there is micromamba")
    return lambda *arguments: subprocess.run([binary, *arguments], capture_output=True, text=True)


@pytest.fixture
def docker_compose():
    return only_some_machines_have("docker-compose", "where there is micromamba")


@pytest.fixture
def validate_manifests(tmp_path):
    def validate(text):
        (tmp_path / "manifests.yaml").write_text(text)
        command = [program("kubernetes-validate"), "--strict", tmp_path / "manifests.yaml"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.count("INFO")

    return validate
