"""What a restarted exporter still knows of a Picodata cluster."""

import asyncio
from dataclasses import replace

from product import as_recording, finding, found
from shardwatch.memory import Notes
from shardwatch.polling.observer import ReplayObserver
from standin import Synthetic


def restarted_before_each_frame(cluster, **changes):
    """The last snapshot of exporters that share their notes, and each see one frame twice."""
    recording, notes = as_recording(cluster), Notes()
    settings = replace(recording.viewpoint.settings(), **changes)
    for index in range(len(recording.frames)):
        observer = ReplayObserver(settings, recording, notes)
        observer.replay.show(index)
        snapshot = [asyncio.run(observer.look()) for _ in range(2)][-1]
    return snapshot


def test_the_cluster_is_found_while_its_only_seed_is_dead():
    cluster = Synthetic()
    cluster.frame()
    cluster.stop("default_1_1")
    cluster.frame()
    assert found(restarted_before_each_frame(cluster)) == {"InstanceOffline"}


def test_a_cluster_that_is_all_down_keeps_its_members_and_none_of_their_states():
    cluster = Synthetic()
    cluster.frame()
    cluster.kill()
    cluster.frame()
    snapshot = restarted_before_each_frame(cluster)
    assert found(snapshot) == {"ClusterUnreachable"}
    assert {(each.name, each.declared) for each in snapshot.cluster.instances} == {(n, None) for n in cluster.instances}


def test_a_weight_that_was_never_applied_stays_a_finding():
    cluster = Synthetic()
    cluster.frame()
    cluster.set_weight("default_2", 3)
    cluster.frame()
    cluster.frame()
    assert "the new weight of default_2" in finding(restarted_before_each_frame(cluster), "OperationStuck").message
