"""Checks that only Prometheus can make: those on a long history, and on the exporter's own absence."""

from dataclasses import dataclass

from shardwatch.checks.catalogue import CATALOGUE, Check, Severity, minutes


@dataclass(frozen=True, kw_only=True)
class LongRangeCheck(Check):
    """Its sentences can use only its labels and `value`, since the exporter has no finding for it."""

    expression: str  # PromQL for its number; the rule adds the selector and the threshold
    of_cluster: bool = True  # rather than of the exporter or Prometheus


def merged(series: str, how: str = "max") -> str:
    """One series for all the exporters of a cluster, with the user's own labels."""
    return f"{how} without ($replicas) ({series})"


def _events(counter: str, window: str) -> str:
    # increase() extrapolates, which only ever adds. The second line ends the alert of a member that was expelled.
    return f"floor({merged(f'increase({counter}[{window}])')} + 0.01)\nand {merged(counter)}"


def _memory_in_a_day() -> str:
    """Goes by the slower of the last two half hours, so a step, such as a restart or a load, is no trend."""
    now, earlier, earliest = (
        merged(f"max_over_time(shardwatch_instance_memory_used_bytes[5m]{offset})")
        for offset in ("", " offset 30m", " offset 1h")
    )
    quota = merged("last_over_time(shardwatch_instance_memory_quota_bytes[5m])")
    latest, before = f"{now}\n    - {earlier}", f"{earlier}\n    - {earliest}"
    return f"(\n  {now}\n  + 48 * (\n    {latest}\n    <\n    {before}\n    or\n    {before}\n  )\n) / {quota}"


EXPORTER_DOWN = LongRangeCheck(
    name="ExporterDown",
    severity=Severity.CRITICAL,
    hold=minutes(2),
    # An exporter stops serving a poll that has grown old, and its timestamp with it.
    expression=f"{merged('present_over_time(shardwatch_up[1d])')}\n"
    f"unless {merged('shardwatch_poll_timestamp_seconds')}",
    summary="No exporter reports the cluster",
    says=("Prometheus has no fresh data on {cluster_name} from any exporter.", "No new alert can fire for it."),
    fix="Start shardwatch and see that Prometheus scrapes it. If the cluster was retired, see the runbook.",
)

CATALOGUE.extend(
    [
        LongRangeCheck(
            name="InstanceFlapping",
            severity=Severity.WARNING,
            hold=0,
            expression=_events("shardwatch_instance_failures_total", "30m"),
            above=2,
            summary="An instance keeps going down",
            says=(
                "{instance_name} has gone down {value:count} times in 30 minutes, not counting clean shutdowns.",
                "Each time, queries that need it can hang until a failover.",
            ),
            fix="Read the log of {instance_name}, and look for the OOM killer, a full disk or a failing network.",
        ),
        LongRangeCheck(
            name="RaftLeaderFlapping",
            severity=Severity.WARNING,
            hold=0,
            expression=_events("shardwatch_raft_leader_changes_total", "15m"),
            above=3,
            summary="The Raft leader keeps changing",
            says=(
                "The Raft leader has changed {value:count} times in 15 minutes, not counting clean shutdowns.",
                "The elections are those of {replicaset}.",
                "Nothing fails over during an election.",
            ),
            fix="Look for a voter that is short of CPU or has a slow disk, and for packet loss between the voters.",
        ),
        LongRangeCheck(
            name="MemoryFullSoon",
            severity=Severity.WARNING,
            hold=minutes(30),
            expression=_memory_in_a_day(),
            above=1,
            summary="An instance will run out of memory within a day",
            says=(
                "At the last hour's rate, {instance_name} will need {value:percent} of its memory quota in a day.",
                "Inserts fail once it is full.",
            ),
            fix="Raise the memory quota of every member of {replicaset}, add a replicaset, or delete data.",
        ),
        EXPORTER_DOWN,
        LongRangeCheck(
            name="ConfigReloadFailed",
            severity=Severity.WARNING,
            hold=minutes(5),
            expression=merged("1 - last_over_time(shardwatch_config_last_reload_successful[2m])"),
            of_cluster=False,
            summary="shardwatch refused its new config",
            says=("An exporter refused a reload, and still runs its old config.", "It will not start with the new."),
            fix="Run `shardwatch serve --config.check` on the file, correct what it lists, and reload.",
        ),
        LongRangeCheck(
            name="Watchdog",
            severity=Severity.INFO,
            hold=0,
            expression="vector(1)",
            of_cluster=False,
            summary="Alerting works",
            says=("This alert always fires, to show that Prometheus and Alertmanager deliver shardwatch's alerts.",),
            fix="Nothing. Send it to a service that pages when it stops arriving.",
        ),
    ]
)
