"""Installs shardwatch as a user would, into fresh environments outside the checkout. It needs a package index."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from urllib.request import urlopen

import pytest

from product import ROOT, values
from programs import eventually, program, running
from standin import StandIn, Synthetic

PACKAGE = ROOT / "exporter"
ALONE = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "dist")


def run(*command, cwd, **variables):
    result = subprocess.run(command, cwd=cwd, env=ALONE | variables, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments, cwd):
    return run(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, cwd=cwd)


def wheel_from(source, directory):
    pip("wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", directory, source, cwd=directory)
    [wheel] = directory.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        carried = {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}
    folders = os.walk(PACKAGE, followlinks=True)  # the runbooks are a link to the manual's
    files = (Path(folder, name) for folder, _, names in folders for name in names if "__pycache__" not in folder)
    expected = {str(path.relative_to(PACKAGE)): path.read_bytes() for path in files}
    assert carried.keys() == expected.keys()
    assert [name for name in expected if carried[name] != expected[name]] == []
    return wheel


def install_and_use(requirement, home):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=home)
    pip("--python", home / "venv/bin/python", "install", "--no-compile", requirement, cwd=home)
    shardwatch, log = home / "venv/bin/shardwatch", home / "log"
    assert str(home) in run(home / "venv/bin/python", "-c", "import shardwatch; print(shardwatch.__file__)", cwd=home)

    def serves(*arguments, **variables):
        log.write_text("")
        with running(
            [shardwatch, *arguments, "--web.listen-address=127.0.0.1:0"], log, cwd=home, env=ALONE | variables
        ):
            url = eventually(lambda: re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text()))[0]
            eventually(lambda: list(values(urlopen(f"{url}/metrics", timeout=30).read(), "up").values()) == [1])
            assert b"default_1" in urlopen(url, timeout=30).read()

    serves("demo")
    with StandIn(Synthetic()) as standin:
        serves("serve", standin.address, SHARDWATCH_PASSWORD=standin.password)
    assert "box.schema.func.create" in run(shardwatch, "grants", "vshard", cwd=home)
    assert "ShardwatchReplicasetOffline" in run(shardwatch, "rules", cwd=home)
    run(shardwatch, "export", "out", cwd=home)
    for name in ("rules/shardwatch.rules.yml", "dashboards/shardwatch-fleet.json"):
        assert (home / "out" / name).read_bytes() == (ROOT / name).read_bytes()


@pytest.fixture
def checkout(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "checkout", symlinks=True, ignore=NOT_SOURCE)


def test_a_wheel_built_from_the_sdist_carries_everything_and_works(checkout, tmp_path):
    pip("install", "--target", tmp_path / "backend", "hatchling", cwd=tmp_path)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", tmp_path]
    run(*build, cwd=checkout, PYTHONPATH=str(tmp_path / "backend"))
    shutil.rmtree(checkout)
    [sdist] = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        tops = {name.split("/")[1] for name in archive.getnames()}
    assert {"LICENSE", "README.md", "dashboards", "deploy", "docs", "rules"} <= tops
    install_and_use(wheel_from(sdist, tmp_path), tmp_path)


def test_it_installs_from_a_git_url(checkout, tmp_path):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        run(*git, *step, cwd=checkout)
    install_and_use(f"git+{checkout.as_uri()}", tmp_path)


def test_the_files_that_the_image_copies_are_enough_to_build(checkout, tmp_path):
    source = tmp_path / "src"
    for line in re.findall(r"(?m)^COPY (\w.*)", (ROOT / "deploy/Dockerfile").read_text()):
        *names, target = line.split()
        (source / target if target.endswith("/") else source).mkdir(exist_ok=True)
        for name in names:
            shutil.move(checkout / name, source / target)
    wheel_from(source, tmp_path)
