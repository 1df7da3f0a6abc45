"""Checks that only Prometheus can make: those on the exporter itself."""

from dataclasses import dataclass

from shardwatch.checks.catalogue import CATALOGUE, Check, Severity, minutes


@dataclass(frozen=True, kw_only=True)
class LongRangeCheck(Check):
    """The exporter has no finding for it, so its sentences can use only `cluster_name`."""

    expression: str  # PromQL; the rule adds the selector
    of_cluster: bool = True  # rather than of the exporter or Prometheus


def merged(series: str, how: str = "max") -> str:
    """One series for all the exporters of a cluster, with the user's own labels."""
    return f"{how} without ($replicas) ({series})"


EXPORTER_DOWN = LongRangeCheck(
    name="ExporterDown",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    # An exporter stops serving a poll that has grown old, and its timestamp with it.
    expression=f"{merged('present_over_time(shardwatch_up[1d])')}\n"
    f"unless {merged('shardwatch_poll_timestamp_seconds')}",
    summary="No exporter reports the cluster",
    says=("Prometheus has no fresh data on {cluster_name} from any exporter.", "No new alert can fire for it."),
    # The runbook may be down with the exporter, so this has all the steps.
    fix="Find shardwatch on Prometheus's Targets page. If it is down, start it. If it is up, read its log. If the "
    "cluster was renamed or retired, silence its old name for 25 hours.",
)
WATCHDOG = LongRangeCheck(
    name="Watchdog",
    severity=Severity.INFO,
    hold=0,
    expression="vector(1)",
    of_cluster=False,
    summary="Alerting works",
    says=("This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts.",),
    fix="Nothing. Send it to a service that pages when it stops arriving.",
)

CATALOGUE.extend(
    [
        EXPORTER_DOWN,
        WATCHDOG,
        LongRangeCheck(
            name="ConfigReloadFailed",
            severity=Severity.WARNING,
            hold=minutes(5),
            expression=merged("last_over_time(shardwatch_config_last_reload_successful[2m])", "min") + " == 0",
            of_cluster=False,
            summary="shardwatch refused its new config",
            says=("An exporter refused a reload, and still runs its old config.", "It will not start with the new."),
            fix="Run `shardwatch serve --config.check` on the file, correct what it lists, and reload.",
        ),
        LongRangeCheck(
            name="Overloaded",
            severity=Severity.WARNING,
            hold=minutes(2),
            expression=merged("last_over_time(shardwatch_overloaded[2m])") + " == 1",
            of_cluster=False,
            summary="shardwatch is short of CPU",
            says=("An exporter polls less often than it should, so alerts can be late.", "No cluster is at fault."),
            fix="Give it more CPU, raise `interval` in its config, or split its clusters between two processes.",
        ),
        LongRangeCheck(
            name="StateUnusable",
            severity=Severity.WARNING,
            hold=minutes(15),
            expression=merged("last_over_time(shardwatch_state_usable[2m])", "min") + " == 0",
            of_cluster=False,
            summary="shardwatch cannot use its state folder",
            says=("Monitoring goes on, but a restart will lose the history, the members and the open findings.",),
            fix="The exporter's log and status page give the cause. Repair the folder, or set `--state.dir`.",
        ),
    ]
)
