"""The next step for a finding, in PostgreSQL's terms.

We cannot see every standby, nor every cluster manager, so no step promotes a server, and none starts a primary before
a look for another.
"""

from collections.abc import Mapping
from functools import lru_cache

from shardwatch.systems.postgres import commands as run
from shardwatch.systems.postgres.layout import filled, prose

_LOOK_FOR_A_PRIMARY = (
    f"First run {run.IS_STANDBY} on every standby of {{replicaset}}. If one has been promoted, keep the former primary "
    "down and route writes to the new one."
)
_WHO_SET_IT = "Find out who set it: hosts do so when a disk fills, and operators to fence off a former primary."
_TO_HOLDER = f"See what it is doing with {run.SHOW_SESSION} on {{instance_name}}."

ANY_LAYOUT: Mapping[str, str] = {
    "ReplicasetOffline": f"{_LOOK_FOR_A_PRIMARY} If none has, start the primary; its log says why it stopped.",
    "ReplicasetReadOnly": f"{_LOOK_FOR_A_PRIMARY} If none has, start the primary or see why it hangs, or have your "
    "cluster manager fail over. The runbook has the steps for doing that by hand.",
    "MultipleMasters": f"Find out which of them the clients write to; {run.SHOW_TIMELINE} is higher on the one that "
    "was promoted. Stop writes to the other, and keep its files: it may have rows that are nowhere else. If they are "
    "different shards that were cloned from one backup, name them under replicasets in the config.",
    "InstanceOffline": "Read the log of {instance_name}. If it was a standby, start it. If it was a primary and "
    "another has been promoted, keep it down until it has been made a standby.",
    "ReplicationBroken": "Read the log of {members}, which says why it cannot stream. Correct primary_conninfo there, "
    "or clone it again if the WAL that it needs is gone.",
    "ReplicationLag": f"See whether someone has paused its replay, with {run.IS_REPLAY_PAUSED} on {{instance_name}}. "
    "Otherwise look at its disk, and for long queries that hold replay back. If it is delayed on purpose, add its "
    "address to the config.",
    "SyncReplicaMissing": f"Start the standby of {{instance_name}}, and the commits complete. If it runs, compare "
    f"{run.SHOW_STANDBYS} on {{instance_name}} with synchronous_standby_names.",
    "SyncReplicaStalled": f"Run {run.SHOW_STANDBYS} on {{instance_name}}. On the synchronous standby, look at the "
    f"disk, and see whether replay is paused with {run.IS_REPLAY_PAUSED}.",
    "FailoverWouldLoseData": f"See which standbys are connected, with {run.SHOW_STANDBYS} on {{instance_name}}, and "
    "look at their disks and network. Do not fail over until one has caught up.",
    "ArchiveFailing": "Read the log of {instance_name} for the archiver's error; a command that hangs logs none. "
    "Repair the archive or archive_command, and the backlog drains by itself.",
    "InDoubtTransactions:foreign": "Ask the application that prepared it whether it should commit. The runbook has the "
    "command for either answer.",
    "WritesRefused:read_only_setting": f"{_WHO_SET_IT} If its disk has room and it is the rightful primary, run "
    f"{run.ALLOW_WRITES} and then {run.RELOAD} on {{instance_name}}.",
    "WritesRefused:read_only_config": f"{_WHO_SET_IT} {run.SHOW_READ_ONLY} on {{instance_name}} shows where to undo "
    "it.",
    "WritesRefused:transaction_ids": f"On {{instance_name}}, find what holds vacuum back with {run.SHOW_ID_HOLDERS} "
    f"and end it. Then run {run.VACUUM}.",
    "TransactionIdsRunningOut": f"On {{instance_name}}, find what holds vacuum back with {run.SHOW_ID_HOLDERS} and end "
    f"it. Then run {run.VACUUM}.",
    "ConnectionsExhausted": f"As a superuser, for whom some are kept free, run {run.SHOW_CLIENTS} on "
    f"{{instance_name}}. "
    "Shrink the pool of the client that has the most.",
    "LockQueue:idle": f"{_TO_HOLDER} Have its owner end it, or roll it back with {run.END_IDLE_TRANSACTION}.",
    "LockQueue:active": f"{_TO_HOLDER} If it can be run again later, cancel it with {run.CANCEL_QUERY}.",
    "LockQueue:prepared": f"Find it with {run.SHOW_PREPARED} on {{instance_name}}, and ask whoever prepared it whether "
    "it should commit.",
    "PatroniNoLeader": f"Run {run.PATRONI_LIST} on a member. If that fails, repair Patroni's store, such as etcd, and "
    "Patroni elects the leaders by itself. Otherwise its log says why it elects none. Do not promote by hand.",
    "SlotLost": f"Clone its standby again, or have its consumer copy the data anew. Remove the slot with "
    f"{run.DROP_LOST_SLOT} on {{instance_name}}.",
}

NEVER_SEEN: Mapping[str, str] = {
    "InstanceUnreachable": "Look at {instance_name} now: if it is a shard, its data is unavailable. If it is a former "
    "primary, keep it down. Name it under replicasets in the config, and shardwatch will know which.",
}

_RECOVERING = (
    "Read the log of {instances}, which is starting, recovering from a crash or shutting down. Let a recovery finish: "
    "a restart makes it begin again. If it keeps crashing, look for a full disk or a lack of memory."
)


def recovering(instances: str) -> Mapping[str, str]:
    step = _RECOVERING.format(instances=prose(instances))
    return dict.fromkeys(("ReplicasetOffline", "ReplicasetReadOnly", "InstanceOffline"), step)


def after_promotion(promoted: str, former: str) -> Mapping[str, str]:
    step = prose(
        f"{promoted} has been promoted. Keep {former} down, or there will be two primaries, and route writes to "
        f"{promoted}."
    )
    return {"ReplicasetReadOnly": step, "ReplicasetOffline": step}


def former_primary(primary: str) -> Mapping[str, str]:
    return {
        "InstanceOffline": f"Keep {{instance_name}} down: {prose(primary)} is the primary now, and there would be "
        "two. Clone it again as a standby, as the runbook says."
    }


def read_only_database(database: str) -> Mapping[str, str]:
    return {
        "WritesRefused:read_only_database": f"{_WHO_SET_IT} If its disk has room and it is the rightful primary, run "
        f"{filled(run.ALLOW_WRITES_IN_DATABASE, database=database)} on {{instance_name}}, and have clients reconnect."
    }


def accepting(cluster: str, replicaset: str, scope: str) -> Mapping[str, str]:
    accept = filled(run.ACCEPT, cluster=cluster, replicaset=replicaset)
    accept = f"If that is meant to be, run {accept} where shardwatch runs."
    look, restore = f"{run.SHOW_STANDBYS} on its primary", "Set synchronous_standby_names and synchronous_commit back"
    if scope:
        look, restore = filled(run.PATRONI_LIST, scope=scope), "Set synchronous_mode back in Patroni's config"
    return {
        "StandbysMissing:had": f"See which are left with {look}, and start or replace the others. {accept}",
        "StandbysMissing:config": f"See which there are with {look}. Add one, or lower standbys in the config.",
        "SynchronousReplicationOff": f"Check with {look} that a standby streams. {restore} once one does. {accept}",
    }


@lru_cache(maxsize=4096)
def under_patroni(scope: str, group: int | None) -> Mapping[str, str]:
    """Patroni undoes a start, a stop or a promotion by hand, and ALTER SYSTEM outranks its settings for good."""
    look = f"Run {filled(run.PATRONI_LIST, scope=scope)} on a member of {{replicaset}}"
    no_leader = (
        f"{look}. If that fails, repair Patroni's store, such as etcd. Otherwise start Patroni wherever it has "
        "stopped, and read in its log why it elects no leader. Do not start or promote PostgreSQL by hand."
    )
    switchover = str(run.SWITCHOVER)
    if group is not None:
        switchover = str(run.SWITCHOVER_IN_GROUP).replace("{group:integer}", str(group))
    return {
        "ReplicasetOffline": no_leader,
        "ReplicasetReadOnly": no_leader,
        "MultipleMasters": f"{look} to see which is the leader. Stop writes to the other, and copy its files before "
        "Patroni rewinds it: it may have rows that are nowhere else.",
        "InstanceOffline": f"Start Patroni, not PostgreSQL, on {{instance_name}}, or read its log there. {look} to see "
        "it rejoin.",
        "ReplicationBroken": f"{look}, and read the logs of Patroni and PostgreSQL on {{members}}.",
        "SyncReplicaMissing": f"{look}, and start Patroni on a standby that is missing. Do not change "
        "synchronous_standby_names by hand.",
        "Switchover": f"Run {switchover} first.",
        "PatroniPaused": f"If the maintenance is over, run {filled(run.PATRONI_RESUME, scope=scope)} on a member of "
        "{replicaset}.",
        "PatroniNotRunning": f"Read Patroni's log on {{instances}}, and start it there. {look} to see it rejoin.",
    }
