from textwrap import dedent

import pytest

from shardwatch import config
from shardwatch.errors import UsageError


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "shardwatch.yml"


@pytest.fixture(scope="module")
def load(file):
    def load(text):
        file.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return config.load(file)

    return load


@pytest.fixture(scope="module")
def mistakes(file, load):
    """The lines of the error, each without the name of the file."""

    def mistakes(text):
        with pytest.raises(UsageError) as raised:
            load(text)
        lines = str(raised.value).splitlines()
        assert all(line.startswith(str(file)) for line in lines)
        return [line.removeprefix(str(file)).lstrip(": ") for line in lines]

    return mistakes
