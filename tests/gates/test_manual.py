"""The scripts of "Routine operations", on the stand-in. The campaign runs them on real clusters."""

from gates.manual import run_section
from standin import StandIn, Synthetic


def test_the_rolling_restart_takes_each_instance_once(tmp_path):
    restarted = []
    with StandIn(Synthetic()) as standin:

        def restart(*names):
            standin.cluster.stop(*names)
            standin.cluster.start(*names)
            restarted.extend(names)

        run_section("A rolling restart or upgrade", tmp_path, restart, standin.password, ADDRESS=standin.address)
    assert restarted == ["default_1_2", "default_2_2", "default_2_1", "default_1_1"]


def test_scaling_out_and_in(tmp_path):
    with StandIn(Synthetic(instances=6)) as standin:

        def run(heading, **variables):
            return run_section(heading, tmp_path, None, standin.password, ADDRESS=standin.address, **variables)

        assert "is ready to load data" in run("Scaling out", TOTAL="6")
        standin.cluster.set_weight("default_3", 0)
        standin.cluster.rebalance()
        assert "YES default_3 can be removed." in run("Scaling in", REPLICASET="default_3")
