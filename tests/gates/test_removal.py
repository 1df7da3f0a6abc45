"""`can-remove`, and the room that there is."""

from dataclasses import replace

import pytest

from product import RECORDINGS, page_of, replayed, shardwatch, values
from shardwatch.checks.history import History
from shardwatch.gates.capacity import capacity
from shardwatch.gates.removal import can_remove, replicaset_named
from shardwatch.memory import Notes
from shardwatch.model import Buckets, Cluster, Instance, Memory, Purpose, Replicaset, Subject, Tier
from shardwatch.model.recovery import Redundancy
from shardwatch.model.tier import Holdings
from shardwatch.transports import recording_file
from standin import StandIn, Synthetic

GIB, HOUR = 2**30, 3600


def said(cluster, name="default_3"):
    cluster.frame()
    cluster.frame()
    snapshot = replayed(cluster)
    answer = can_remove(snapshot.cluster, snapshot.history, replicaset_named(snapshot.cluster, name))
    return answer.verdict, " ".join([*(each.why for each in answer.obstacles), *answer.remarks])


def drained():
    cluster = Synthetic(instances=6)
    cluster.set_weight("default_3", 0)
    cluster.rebalance()
    return cluster


def test_before_a_drain_it_says_what_is_held_and_whether_the_others_have_room():
    verdict, why = said(Synthetic(instances=6))
    assert (verdict, why.partition(":")[0]) == (
        "no",
        "default_3 holds 1,000 of the 3,000 buckets. The others have room for its data",
    )


def test_an_empty_replicaset_that_nothing_sends_to_can_go():
    assert said(drained()) == ("yes", "")


def test_a_stale_router_holds_it_back():
    cluster = Synthetic(instances=6)
    cluster.stale_router("default_1_2")
    cluster.set_weight("default_3", 0)
    cluster.rebalance()
    assert said(cluster) == ("no", "Requests are still routed to default_3 by default_1_2.")


def test_misplaced_rows_hold_it_back():
    cluster = drained()
    cluster.misplace_rows("default_1", "default_3", 3)
    verdict, why = said(cluster)
    assert (verdict, why.startswith("default_3 holds rows of products outside any bucket of its own")) == ("no", True)


def test_an_empty_replicaset_with_a_weight_would_fill_again():
    cluster = Synthetic()
    cluster.join(2, uptime=3600)
    assert said(cluster) == ("no", "default_3 has weight 1, so it would be given buckets again.")


def test_a_replicaset_that_does_not_answer_is_not_known_to_be_empty():
    cluster = drained()
    cluster.freeze("default_3")
    assert said(cluster)[0] == "unknown"


def test_a_quorum_with_no_voter_to_spare_holds_it_back():
    cluster = drained()
    cluster.stop("default_1_2", "default_2_2")
    verdict, why = said(cluster)
    assert (verdict, "The Raft quorum of the cluster needs 3 voters" in why) == ("no", True)


def test_what_vinyl_has_yet_to_compact_is_not_called_rows():
    snapshot = replayed(recording_file.load(RECORDINGS / "vshard/weight-zero.json.gz"))
    [drained] = [each for each in snapshot.cluster.replicasets if each.weight == 0]
    answer = can_remove(snapshot.cluster, snapshot.history, drained)
    assert [each for each in answer.obstacles if each.certain and "rows" in each.why] == []


@pytest.mark.parametrize(("holdings", "verdict"), [(None, "unknown"), (Holdings(), "yes")])
@pytest.mark.parametrize("purpose", [Purpose.STORAGE, Purpose.ROUTER])
def test_a_postgres_server_without_shards_must_have_been_looked_into(purpose, holdings, verdict):
    server = Instance(Subject("t", "b", "b1"), True)
    leaving = Replicaset(Subject("t", "b"), (server,), "b1", purpose, holdings=holdings, redundancy=Redundancy())
    assert of_last(Cluster(0, tiers=(Tier("t", (leaving,), 0),))).verdict == verdict


def made(at=0.0, used=(0.5, 0.5), buckets=(1500, 1500), **last):
    replicasets = []
    for number, (share, owned) in enumerate(zip(used, buckets, strict=True)):
        members = tuple(
            Instance(Subject("t", f"r{number}", f"r{number}{letter}"), True, memory=Memory(GIB, GIB, share * GIB))
            for letter in "ab"
        )
        replicasets.append(Replicaset(Subject("t", f"r{number}"), members, weight=1, buckets=Buckets(owned)))
    replicasets[-1] = replace(replicasets[-1], **last)
    return Cluster(at, tiers=(Tier("t", tuple(replicasets), sum(buckets), 2),))


def of_last(cluster):
    return can_remove(cluster, History().after(cluster), cluster.replicasets[-1])


@pytest.mark.parametrize(
    ("holdings", "verdict"),
    [
        (Holdings(), "yes"),
        (Holdings(data=("the tenant schema acme",)), "no"),
        (Holdings(senders=("new shards are placed on it",)), "no"),
        (Holdings(unread=("database crm",)), "unknown"),
    ],
)
def test_what_it_holds_outside_its_buckets_counts(holdings, verdict):
    assert of_last(made(buckets=(3000, 0), weight=0, holdings=holdings)).verdict == verdict


def test_a_drain_that_would_overfill_the_others_is_named():
    assert of_last(made()).obstacles[-1].why == (
        "The others have no room for its data: the fullest, r0, would use 100% of its memory."
    )


def test_growth_is_unknown_for_six_hours_outlives_a_restart_and_gives_the_days_left():
    notes = Notes()
    for hour in range(25):
        cluster = made(hour * HOUR, used=(0.4 + 0.01 * hour / 24, 0.4))
        [tier] = capacity(cluster, History(notes).after(cluster))
        assert (tier.days_left is None) == (hour < 6)
    assert (tier.days_left, tier.replicasets[1].days_left) == (pytest.approx(59), None)
    assert tier.summary == (
        "r0 is the fullest, at 41% of 1.0 GiB of memory. At the present growth, the first is full in 59 d."
    )


def test_a_rebalance_is_not_growth():
    history = History()
    for hour in range(12):
        cluster = made(hour * HOUR) if hour < 8 else made(hour * HOUR, used=(0.6, 0.4), buckets=(1800, 1200))
        history = history.after(cluster)
    assert capacity(cluster, history)[0].days_left is None


def test_a_full_tier_is_told_how_many_instances_to_add_and_what_would_move():
    cluster = made(used=(0.9, 0.9))
    [tier] = capacity(cluster, History().after(cluster))
    assert tier.summary.endswith(
        "Add 2 instances to stay under 70% for 30 days. That moves 1,000 buckets and 614.4 MiB."
    )


def test_capacity_is_exported():
    cluster = Synthetic()
    cluster.frame()
    assert values(page_of(replayed(cluster)), "tier_instances_to_add", by="tier") == {"default": 0}


def test_the_command_waits_for_a_yes_and_refuses_an_unknown_name():
    with StandIn(drained()) as standin:

        def run(*arguments):
            return shardwatch("can-remove", standin.address, *arguments, password=standin.password)

        assert run("default_3", "--timeout=1m").stdout == "YES default_3 can be removed.\n"
        assert run("default_2").returncode == 1
        assert "has no replicaset nine; its replicasets are default_1" in run("nine").stderr
