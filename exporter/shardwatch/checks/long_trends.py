"""Checks on a long history, which Prometheus keeps."""

from shardwatch.checks.catalogue import CATALOGUE, Severity, minutes
from shardwatch.checks.long_range import LongRangeCheck, merged


def _events(counter: str, window: str, most: int) -> str:
    # increase() extrapolates, which only ever adds. The second line ends the alert of a member that was expelled.
    return f"floor({merged(f'increase({counter}[{window}])')} + 0.01) > {most}\nand {merged(counter)}"


def _memory_in_a_day() -> str:
    """Goes by the slower of the last two half hours, so a step, such as a restart or a load, is no trend."""
    now, earlier, earliest = (
        merged(f"max_over_time(shardwatch_instance_memory_used_bytes[5m]{offset})")
        for offset in ("", " offset 30m", " offset 1h")
    )
    quota = merged("last_over_time(shardwatch_instance_memory_quota_bytes[5m])")
    latest, before = f"{now}\n    - {earlier}", f"{earlier}\n    - {earliest}"
    return f"(\n  {now}\n  + 48 * (\n    {latest}\n    <\n    {before}\n    or\n    {before}\n  )\n) / {quota} > 1"


CATALOGUE.extend(
    [
        LongRangeCheck(
            name="InstanceFlapping",
            severity=Severity.WARNING,
            hold=0,
            expression=_events("shardwatch_instance_failures_total", "30m", 2),
            summary="An instance keeps going down",
            says=(
                "The instance has gone down 3 times or more in 30 minutes, not counting clean shutdowns.",
                "Each time, queries that need it can hang until a failover.",
            ),
            fix="Read the log of the instance, and look for the OOM killer, a full disk or a failing network.",
        ),
        LongRangeCheck(
            name="RaftLeaderFlapping",
            severity=Severity.WARNING,
            hold=0,
            expression=_events("shardwatch_raft_leader_changes_total", "15m", 3),
            summary="The Raft leader keeps changing",
            says=(
                "The Raft leader has changed 4 times or more in 15 minutes, not counting clean shutdowns.",
                "Nothing fails over during an election.",
            ),
            fix="Look for a voter that is short of CPU or has a slow disk, and for packet loss between the voters.",
        ),
        LongRangeCheck(
            name="MemoryFullSoon",
            severity=Severity.WARNING,
            hold=minutes(30),
            expression=_memory_in_a_day(),
            summary="An instance will run out of memory within a day",
            says=(
                "At the last hour's rate, the instance will fill its memory quota in a day.",
                "Inserts fail once it is full.",
            ),
            fix="Raise the memory quota of every member of its replicaset, add a replicaset, or delete data.",
        ),
    ]
)
