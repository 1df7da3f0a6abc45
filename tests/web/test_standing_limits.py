"""A check that can never be made keeps no cluster from showing green. Any other that was not made does."""

from shardwatch.settings import Tuning
from shardwatch.web import status_page
from shardwatch.web.cluster_view import ClusterView
from standin import Synthetic, Table
from vshard.scene import Scene
from web.exhibit import snapshot_of

NO_LOAD = {"LoadSkew": Tuning(enabled=False)}  # the recording has no request counters


async def test_a_vshard_cluster_with_a_vinyl_table_is_green_once_it_is_checked_and_while_it_is_fresh():
    scene = Scene("healthy", checks=NO_LOAD)
    assert ClusterView(await scene.look()).state == "checking"
    snapshot = await scene.look(3)
    assert ClusterView(snapshot).unknown == ["TableSkew: the server gives no exact sizes for it"]
    assert ClusterView(snapshot).state == "ok"
    assert ClusterView(snapshot, stale=True).state == "stale"
    assert "1 check can never be made in full" in status_page.render([snapshot], [], status_page.Context())


def test_a_picodata_cluster_with_a_vinyl_table_is_green():
    cluster = Synthetic(tables=[Table("orders"), Table("events", engine="vinyl")])
    for _ in range(4):
        cluster.frame(after=61)
    view = ClusterView(snapshot_of(cluster))
    assert (view.state, view.unjudged) == ("ok", 2)


async def test_a_table_whose_size_is_only_missing_keeps_it_grey():
    scene = Scene("healthy", checks=NO_LOAD)
    for facts in scene.replies("exporter_facts", "storage-2"):
        del facts["spaces"]["customers"]
    assert ClusterView(await scene.look(4)).state == "unconfirmed"
