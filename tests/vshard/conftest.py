from contextlib import ExitStack

import pytest

from vshard.servers import Cluster, DeclarativeCluster, is_well, need_vshard, until, watching


@pytest.fixture(params=[Cluster, DeclarativeCluster], ids=["classic", "declarative"])
def empty_cluster(request, tmp_path):
    """A router, and two replicasets of two."""
    need_vshard()
    with request.param(tmp_path) as cluster:
        cluster.launch()
        yield cluster


@pytest.fixture
def cluster(empty_cluster):
    empty_cluster.bootstrap()
    return empty_cluster


@pytest.fixture
async def observer(cluster):
    async with watching(cluster.port("router"), timeout=3) as observer:
        await until(observer, is_well)
        yield observer


@pytest.fixture
def launch(tmp_path_factory):
    """Starts a cluster with a classic config, of 20 buckets and single members unless the test asks for more."""
    need_vshard()
    with ExitStack() as stack:

        def launch(bucket_count=20, *, members=1, **layout):
            folder = tmp_path_factory.mktemp("vshard")
            cluster = stack.enter_context(Cluster(folder, bucket_count, members=members, **layout))
            cluster.launch()
            cluster.bootstrap(rows_per_bucket=5)
            return cluster

        yield launch
