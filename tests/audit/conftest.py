import pytest

from audit.storages import started


@pytest.fixture(scope="module", params=["plain", "vshard", "picodata"])
def storages(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp(request.param)) as storages:
        yield storages
