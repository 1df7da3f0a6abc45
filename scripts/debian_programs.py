"""Unpacks the programs that the tests need from Debian packages into .tools/, without root and without services.

Two that Debian 12 lacks come from conda-forge, on a machine that has micromamba.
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
    "prometheus-alertmanager": ["prometheus-alertmanager", "amtool"],
    "victoria-metrics": ["victoria-metrics", "vmalert"],
    "postgresql": ["postgres", "initdb", "pg_ctl", "pg_basebackup", "psql"],
    "pgbouncer": ["pgbouncer"],
    "tarantool": ["tarantool"],
    "chromium": ["chromium"],
    "systemd": ["systemd-analyze"],
}
CONDA_PACKAGES = {"kubernetes-helm": "helm", "docker-compose": "docker-compose"}

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
APT, ROOT, BIN, CONDA = TOOLS / "apt", TOOLS / "root", TOOLS / "bin", TOOLS / "conda"


def find(program: str) -> str | None:
    """The machine's own copy if it has one, else ours. Debian keeps PostgreSQL's servers off PATH."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(program, path=os.pathsep.join(map(str, [*os.get_exec_path(), *postgres, BIN, CONDA / "bin"])))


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


def relocate_templates(binary: Path) -> str:
    """Debian's Alertmanager reads its templates from a fixed path, and has no flag for it.

    Points our copy at descriptor 9 instead, and returns the redirection that opens the unpacked templates there.
    """
    templates = "/usr/share/prometheus/alertmanager"
    same_length = "/proc/self/fd/9".ljust(len(templates), "/")
    binary.write_bytes(binary.read_bytes().replace(templates.encode(), same_length.encode()))
    return f" 9<{shlex.quote(f'{ROOT}{templates}')}"


def write_launcher(program: str) -> None:
    """A script in .tools/bin that runs the unpacked program with the unpacked libraries and fonts."""
    # Chromium's /usr/bin entry is a script with absolute paths, so the real binaries come first.
    places = ("usr/lib/chromium", "usr/lib/postgresql/*/bin", "usr/bin", "usr/sbin")
    binary = next((path for place in places for path in ROOT.glob(f"{place}/{program}")), None)
    if binary is None:
        return
    redirection = relocate_templates(binary) if program in PACKAGES["prometheus-alertmanager"] else ""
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
        f'exec {shlex.quote(str(binary))} "$@"{redirection}\n'
    )
    (BIN / program).chmod(0o755)


def fetch_from_conda_forge() -> None:
    if shutil.which("micromamba") and not all(map(find, CONDA_PACKAGES.values())):
        print(f"Fetching {', '.join(CONDA_PACKAGES)} into {CONDA}", file=sys.stderr)
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", CONDA, "--channel", "conda-forge"]
        subprocess.run([*create, *CONDA_PACKAGES], check=False)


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


if __name__ == "__main__":
    main()
