"""Unpacks the programs that the tests need from Debian packages into .tools/, without root and without services.

Two that Debian 12 lacks come from conda-forge, on a machine that has micromamba. Alertmanager is built from its Go
module, since Debian's build runs only when it is installed under /usr.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGES = {
    "prometheus": ["prometheus", "promtool"],
    "victoria-metrics": ["victoria-metrics", "vmalert"],
    "postgresql": [
        *("postgres", "initdb", "pg_ctl", "pg_controldata", "pg_resetwal", "pg_rewind"),
        *("psql", "pg_basebackup", "pg_isready", "pg_recvlogical", "pgbench"),
    ],
    "etcd-server": ["etcd"],
    "pgbouncer": ["pgbouncer"],
    "tarantool": ["tarantool"],
    "chromium": ["chromium"],
    "systemd": ["systemd-analyze"],
}
CONDA_PACKAGES = {"kubernetes-helm": "helm", "docker-compose": "docker-compose"}
# By the names that Debian gives them.
GO_PROGRAMS = {
    "prometheus-alertmanager": "github.com/prometheus/alertmanager/cmd/alertmanager@v0.28.1",
    "amtool": "github.com/prometheus/alertmanager/cmd/amtool@v0.28.1",
}

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
APT, ROOT, BIN, CONDA, GO = (TOOLS / name for name in ("apt", "root", "bin", "conda", "go"))


def find(program: str) -> str | None:
    """The machine's own copy if it has one, else ours. Debian keeps PostgreSQL's servers off PATH."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*os.get_exec_path(), *postgres, GO, BIN, CONDA / "bin"]
    return shutil.which(program, path=os.pathsep.join(map(str, folders)))


def apt_get(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = ["apt-get", "-q", "-c", APT / "apt.conf", *arguments]
    return subprocess.run(command, cwd=APT / "debs", env={**os.environ, "LC_ALL": "C"}, capture_output=True, text=True)


def update_package_lists() -> None:
    for directory in ("lists/partial", "cache/archives/partial", "debs"):
        (APT / directory).mkdir(parents=True, exist_ok=True)
    (APT / "apt.conf").write_text(
        f'Dir::State::lists "{APT}/lists";\nDir::Cache "{APT}/cache";\nDebug::NoLocking "true";\n'
        # The system's hooks write outside our folder.
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    )
    if (update := apt_get("update")).returncode:
        print(f"apt-get update failed:\n{update.stderr}", file=sys.stderr)


def unpack(package: str) -> None:
    """Unpacks a package and those of its dependencies that are not installed."""
    print(f"Fetching {package} into {TOOLS}", file=sys.stderr)
    step = apt_get("--simulate", "--no-install-recommends", "install", package)
    if not step.returncode:
        # An upgrade has the old version in brackets. Leave those out: a second libc would not match the loader.
        step = apt_get("download", *{package, *re.findall(r"^Inst (\S+) \(", step.stdout, re.MULTILINE)})
    if step.returncode:
        print(f"Could not fetch {package}:\n{step.stderr}", file=sys.stderr)
    for deb in (APT / "debs").glob("*.deb"):
        if not step.returncode:
            subprocess.run(["dpkg", "-x", deb, ROOT], check=True)
        deb.unlink()


def write_launcher(program: str) -> None:
    """A script in .tools/bin that runs the unpacked program with the unpacked libraries and fonts."""
    # Chromium's /usr/bin entry is a script with absolute paths, so the real binaries come first.
    places = ("usr/lib/chromium", "usr/lib/postgresql/*/bin", "usr/bin", "usr/sbin")
    binary = next((path for place in places for path in ROOT.glob(f"{place}/{program}")), None)
    if binary is None:
        return
    arch = sysconfig.get_config_var("MULTIARCH")
    libraries = [ROOT / "lib" / arch, *(ROOT / "usr/lib" / arch / own for own in ("", "pulseaudio", "systemd"))]
    fonts = TOOLS / "fonts.conf"
    fonts.write_text(
        '<fontconfig><include ignore_missing="yes">/etc/fonts/fonts.conf</include>'
        '<dir prefix="relative">root/usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n'
    )
    BIN.mkdir(exist_ok=True)
    (BIN / program).write_text(
        "#!/bin/sh\n"
        f"export LD_LIBRARY_PATH={shlex.quote(os.pathsep.join(map(str, libraries)))}\n"
        f"export FONTCONFIG_FILE={shlex.quote(str(fonts))}\n"
        f'exec {shlex.quote(str(binary))} "$@"\n'
    )
    (BIN / program).chmod(0o755)


def fetch_from_conda_forge() -> None:
    packages = dict(CONDA_PACKAGES)
    if not all(map(find, GO_PROGRAMS)) and not shutil.which("go"):
        packages["go-nocgo"] = "go"
    if shutil.which("micromamba") and not all(map(find, packages.values())):
        print(f"Fetching {', '.join(packages)} into {CONDA}", file=sys.stderr)
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", CONDA, "--channel", "conda-forge"]
        subprocess.run([*create, *packages], check=False)


def build_with_go(program: str) -> None:
    if (go := find("go")) is None:
        print(f"There is no Go here to build {program} with", file=sys.stderr)
        return
    print(f"Building {program} into {GO}", file=sys.stderr)
    package = GO_PROGRAMS[program]
    environment = {**os.environ, "GOBIN": str(GO), "CGO_ENABLED": "0"}
    if subprocess.run([go, "install", package], env=environment, check=False).returncode == 0:
        (GO / Path(package.partition("@")[0]).name).rename(GO / program)


def main() -> None:
    """Fetches the packages named on the command line, or else those whose programs are missing."""
    missing = sys.argv[1:] or [package for package, programs in PACKAGES.items() if not all(map(find, programs))]
    if missing and not shutil.which("apt-get"):
        print(f"There is no apt-get here to fetch these with: {', '.join(missing)}", file=sys.stderr)
    elif missing:
        update_package_lists()
        for package in missing:
            unpack(package)
            for program in PACKAGES.get(package, []):
                write_launcher(program)
    if not sys.argv[1:]:
        fetch_from_conda_forge()
        for program in GO_PROGRAMS:
            if not find(program):
                build_with_go(program)


if __name__ == "__main__":
    main()
