import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile("repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def state_dir(tmp_path_factory, monkeypatch):
    """Each test, and each program that it starts, remembers into a folder of its own."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("SHARDWATCH_STATE_DIR", str(folder))
    return folder
