"""Runs the shell of docs/operations.md as it is printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from product import ROOT, environment

# `restart` hands its arguments to the test, and waits until that has done the work.
_PRELUDE = 'exec 3<&0; restart() { echo "restart $*"; read -r _ <&3; }\n'


def run_section(heading, folder, restart, password, **variables):
    section = (ROOT / "docs/operations.md").read_text().split(f"## {heading}\n")[1]
    script = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    surroundings = {"cwd": folder, "env": environment(password, PATH=path, **variables)}
    printed = []
    with subprocess.Popen(["timeout", "600", "sh", "-c", _PRELUDE + script], **pipes, **surroundings) as shell:
        for line in shell.stdout:
            printed.append(line)
            if line.startswith("restart "):
                restart(*line.split()[1:])
                print(file=shell.stdin, flush=True)
    assert shell.returncode == 0, "".join(printed)
    return "".join(printed)
