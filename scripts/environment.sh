# Sourced by demo and test: enters the checkout and defines `install_project`.
cd "$(dirname "$0")/.."

find_python() {
    for python in python3 python3.11 python3.12 python3.13 python3.14; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "shardwatch needs Python 3.11 or later on PATH." >&2
    return 1
}

install_pip() {
    .venv/bin/python -m ensurepip >/dev/null 2>&1 && return
    # Debian and Ubuntu ship Python without ensurepip, but pip can install itself from its own wheel.
    .venv/bin/python scripts/debian_programs.py python3-pip-whl
    for wheel in .tools/root/usr/share/python-wheels/pip-*.whl; do
        if [ ! -f "$wheel" ]; then
            echo "Could not get pip. Install python3-venv and try again." >&2
            return 1
        fi
        .venv/bin/python "$wheel/pip" install --quiet --no-index "$wheel"
    done
}

# Makes .venv and installs "." or ".[dev]" into it, again only when pyproject.toml has changed.
install_project() {
    stamp=".venv/pyproject${1#.}.toml"
    cmp -s pyproject.toml "$stamp" && return
    if [ ! -x .venv/bin/python ]; then
        python=$(find_python)
        "$python" -m venv --without-pip .venv
    fi
    .venv/bin/python -c 'import pip' 2>/dev/null || install_pip
    echo "Installing shardwatch into $PWD/.venv" >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$1"
    cp pyproject.toml "$stamp"
}
