"""`can-stop`: a yes is safe, and a no has a reason."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from product import RECORDINGS, replayed, shardwatch
from shardwatch.errors import UsageError
from shardwatch.gates.rolling import plan
from shardwatch.gates.stopping import can_stop, named
from shardwatch.model import Feature
from shardwatch.model.instance import WriteQuorum
from shardwatch.transports import recording_file
from standin import StandIn, Synthetic, Tier


def seen(cluster):
    cluster.frame()
    cluster.frame()
    return replayed(cluster)


def answer(model, *names):
    return can_stop(model, named(model, names))


def said(model, *names):
    result = answer(model, *names)
    return result.verdict, " ".join(f"{each.why} {each.step}".strip() for each in result.obstacles)


def recorded(name, frame=0):
    return replayed(recording_file.load(RECORDINGS / f"{name}.json.gz"), frame).cluster


def with_instances(model, change):
    def replicaset(each):
        return replace(each, members=tuple(map(change, each.members)))

    return replace(
        model, tiers=tuple(replace(t, replicasets=tuple(map(replicaset, t.replicasets))) for t in model.tiers)
    )


def test_one_member_may_stop_but_not_both():
    model = seen(Synthetic(instances=6)).cluster
    assert said(model, "default_2_2") == said(model, "default_2_1") == ("yes", "")
    assert said(model, "default_2_1", "default_2_2") == (
        "no",
        "No member of default_2 would be left running, so its 1,000 buckets would be unavailable. "
        "Stop the members of default_2 one at a time.",
    )


def test_the_partner_of_a_stopped_member_must_stay_and_a_fault_elsewhere_does_not_block():
    cluster = Synthetic(instances=8)
    cluster.stop("default_2_2")
    cluster.fill_memory("default_3_1")
    model = seen(cluster).cluster
    assert said(model, "default_2_1")[1].endswith("Start default_2_2 first.")
    assert said(model, "default_4_1") == said(model, "default_3_2") == said(model, "default_2_2") == ("yes", "")


def test_a_master_waits_for_its_successor_to_catch_up():
    cluster = Synthetic(instances=6)
    cluster.lag("default_2_2", 30)
    model = seen(cluster).cluster
    assert said(model, "default_2_1") == (
        "no",
        "default_2_2, which would take over in default_2, is 30 s behind. Let it catch up.",
    )
    assert said(model, "default_2_2") == ("yes", "")


def test_a_member_that_is_down_does_not_excuse_the_broken_link_of_another():
    cluster = Synthetic(instances=9, factor=3)
    cluster.stop("default_2_3")
    assert said(seen(cluster).cluster, "default_2_1")[0] == "yes"
    cluster.break_link("default_2_2")
    assert "does not follow its master" in said(seen(cluster).cluster, "default_2_1")[1]


def test_a_switchover_is_to_a_member_that_has_caught_up():
    cluster = Synthetic(instances=9, factor=3)
    cluster.lag("default_2_2", 30)
    model = seen(cluster).cluster
    steps = [
        step for batch in plan(replace(model, features=model.features - {Feature.HANDOVER})) for step in batch.first
    ]
    assert "Make default_2_3 the master of default_2 first." in steps


def test_the_raft_quorum_limits_how_many_stop_at_once():
    verdict, why = said(seen(Synthetic()).cluster, "default_1_2", "default_2_2")
    assert (verdict, why.endswith("it may have 1. Stop at most 1 of them at once.")) == ("no", True)


def test_what_cannot_be_read_is_never_a_yes():
    model = seen(Synthetic(instances=6)).cluster
    silent = with_instances(
        model,
        lambda each: replace(each, reachable=False, read_only=None, lag=None) if each.name == "default_2_2" else each,
    )
    assert answer(silent, "default_2_1").verdict == "unknown"
    assert answer(replace(model, blind={"members": "a seed is silent"}), "default_3_2").verdict == "unknown"


def test_a_synchronous_quorum_must_hold():
    model = seen(Synthetic(instances=6, factor=3)).cluster
    model = with_instances(
        model, lambda each: each if each.read_only else replace(each, write_quorum=WriteQuorum(2, 3))
    )
    assert answer(model, "default_2_2").verdict == "yes"
    assert said(model, "default_2_2", "default_2_3")[1].startswith("Synchronous writes to default_2 need 2 members")


def test_a_host_stands_for_its_instances_and_an_unknown_name_is_refused():
    model = seen(Synthetic()).cluster
    assert len(named(model, ["127.0.0.1", "default_1_1"])) == 4
    with pytest.raises(UsageError, match="no instance or host default_9_1; its instances are default_1_1"):
        named(model, ["default_9_1"])


@pytest.mark.parametrize("name", ["vshard/healthy", "citus/healthy"])
def test_without_a_handover_a_master_needs_a_switchover_first(name):
    model = recorded(name)
    replicaset = next(each for each in model.replicasets if each.buckets and len(each.members) == 2)
    verdict, why = said(model, replicaset.master)
    assert (verdict, f"is the master of {replicaset.name}" in why) == ("no", True)
    batches = plan(model)
    assert sorted(name for batch in batches for name in batch.instances) == sorted(i.name for i in model.instances)
    assert next(batch for batch in batches if replicaset.master in batch.instances).first


@st.composite
def troubled(draw):
    factor, size = draw(st.integers(1, 3)), draw(st.integers(1, 4))
    arbiters = [Tier("arbiter", 1, 1, bucket_count=0)] if draw(st.booleans()) else []
    cluster = Synthetic(tiers=[Tier("default", size * factor, factor), *arbiters], seed=draw(st.integers(0, 99)))
    names = [f"default_{shard + 1}_{member + 1}" for shard in range(size) for member in range(factor)]
    names += ["arbiter_1_1"] * len(arbiters)
    for name in draw(st.lists(st.sampled_from(names[1:]), max_size=2, unique=True)) if names[1:] else ():
        draw(st.sampled_from([cluster.stop, cluster.kill, cluster.freeze, lambda name: cluster.lag(name, 20)]))(name)
    return cluster, draw(st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True))


def critical(snapshot):
    return {(each.check.name, each.subject) for each in snapshot.findings if each.check.severity == "critical"}


@given(troubled())
@settings(max_examples=120)
def test_stopping_what_got_a_yes_gives_no_critical_finding_and_a_no_has_a_real_reason(case):
    cluster, names = case
    before = seen(cluster)
    result = answer(before.cluster, *names)
    if running := [name for name in names if name not in before.cluster.down]:
        cluster.stop(*running)
    after = seen(cluster)
    if result.verdict == "yes":
        assert critical(after) <= critical(before)
    elif result.verdict == "no":
        lagging = any(each.check.name == "ReplicationLag" for each in before.findings)
        # Which instances vote is not shown, so the quorum is judged for the worst case.
        worst_case = all("Raft quorum" in each.why for each in result.obstacles if each.certain)
        assert critical(after) or lagging or worst_case, result


@pytest.mark.parametrize(("instances", "factor", "batches"), [(4, 2, 4), (6, 2, 4), (9, 3, 6)])
def test_a_plan_takes_replicas_then_masters_then_the_leader_and_each_batch_gets_a_yes(instances, factor, batches):
    cluster = Synthetic(instances=instances, factor=factor)
    model = seen(cluster).cluster
    planned = [batch.instances for batch in plan(model)]
    order = [name for batch in planned for name in batch]
    assert (len(planned), planned[-1], len(set(order)), len(order)) == (batches, ("default_1_1",), instances, instances)
    assert [name.endswith("_1") for name in order] == sorted(name.endswith("_1") for name in order)
    for batch in planned:
        assert answer(seen(cluster).cluster, *batch).verdict == "yes"
        cluster.stop(*batch)
        assert not critical(seen(cluster))
        cluster.start(*batch)


def test_a_batch_stays_in_one_failure_domain():
    model = seen(Synthetic(instances=9, factor=3)).cluster
    model = with_instances(model, lambda each: replace(each, failure_domain=f"dc={each.name[-1]}"))
    assert all(len({name[-1] for name in batch.instances}) == 1 for batch in plan(model))


def test_the_command_exits_0_1_or_3_and_no_tuning_changes_it(tmp_path):
    with StandIn(Synthetic()) as standin:

        def run(*arguments):
            return shardwatch("can-stop", *arguments, password=standin.password)

        assert run(standin.address, "default_2_2").stdout == "YES default_2_2 can be stopped.\n"
        (tmp_path / "password").write_text(standin.password)
        (config := tmp_path / "config.yml").write_text(
            f"clusters:\n- {{name: a, addresses: '{standin.address}', password_file: {tmp_path}/password}}\n"
            "checks: {ReplicasetOffline: {enabled: false}, ClusterUnreachable: {threshold: 1}}\n"
        )
        both = run("--config.file", config, "default_2_1", "default_2_2", "--format=json")
        assert (both.returncode, json.loads(both.stdout)["answer"]) == (1, "no"), both.stderr
        assert json.loads(run(standin.address, "--plan", "--format=json").stdout)["batches"][-1] == ["default_1_1"]
        standin.block(*standin.names)
        assert run("--config.file", config, "default_2_2").returncode == 3
        assert shardwatch("wait", "--config.file", config, "--timeout=2s").returncode == 3
        assert shardwatch("check", "--config.file", config).stdout.startswith("UNREACHABLE")
