"""Can a client get a connection, and then its locks?"""

from collections.abc import Iterable

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import NOT_APPLICABLE, WELL, GaveWay, Measure, Result
from shardwatch.checks.scopes import CLUSTER, INSTANCE
from shardwatch.model import Feature, Instance
from shardwatch.model.limits import Connections, LockQueue

_LONG_QUEUE = 5
# A commit that hangs on one shard keeps its locks and connections on all of them.
_HANGING_COMMITS = (Cause("SyncReplicaMissing", within=CLUSTER), Cause("SyncReplicaStalled", within=CLUSTER))


def _no_reading(instance: Instance, view: View) -> Result:
    """Without an open finding, a server that does not show this is no news: a missing grant has its own."""
    return unread(instance, view) if instance.subject in view.open else NOT_APPLICABLE


def _limit(connections: Connections) -> dict[str, str | float]:
    whose = {"server": "it allows", "database": "its database allows", "role": f"the role {connections.name} may have"}
    return {"used": connections.used, "limit": connections.limit, "whose": whose[connections.kind]}


@check(
    "ConnectionsExhausted",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.RATIO,
    metric="instance_connections_used_ratio",
    above=0.9,
    needs=Feature.RECOVERY,
    caused_by=(*_HANGING_COMMITS, Cause("LockQueue")),
    summary="A server is running out of connections",
    says=(
        "{instance_name} has {used:count} of the {limit:count} connections that {whose}.",
        "At the limit, new clients are refused.",
    ),
    fix="Find the client that holds the most connections to {instance_name}, and shrink its pool.",
)
def connections_used(instance: Instance, view: View) -> Result:
    """The share of connections in use, under the fullest of the server's, the database's and the roles' limits."""
    if instance.sessions and instance.sessions.refuses_connections:
        return GaveWay("ConnectionsExhausted")
    if instance.sessions is None or (connections := instance.sessions.connections) is None:
        return _no_reading(instance, view)
    return Measure(connections.ratio, _limit(connections))


@check(
    "ConnectionsExhausted",
    key="ConnectionsExhausted.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=25,
    unit=Unit.FLAG,
    metric="instance_connections_exhausted",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=(*_HANGING_COMMITS, Cause("LockQueue")),
    summary="A server has no connection to spare",
    says=(
        "{instance_name} has no connection to spare.",
        "It has {used:count} of the {limit:count} that {whose}.",
        "New clients are refused, and so are queries that other nodes pass on to it.",
    ),
    fix="Find the client that holds the most connections to {instance_name}, and shrink its pool.",
)
def connections_exhausted(instance: Instance, view: View) -> Result:
    """1 if the server or the database is at its limit, or has refused us for that."""
    if instance.sessions and instance.sessions.refuses_connections:
        return Measure(1)
    if instance.sessions is None or (connections := instance.sessions.connections) is None:
        return _no_reading(instance, view)
    # A role's pool may be sized to its limit on purpose.
    is_full = connections.used >= connections.limit and connections.kind != "role"
    return Measure(1, _limit(connections)) if is_full else WELL


def _longest(queues: Iterable[LockQueue]) -> Result:
    queue = max(queues, key=lambda each: (each.seconds, each.waiting), default=None)
    if queue is None:
        return WELL
    holder = queue.holder
    variant = "prepared" if not holder.pid else "idle" if holder.state.startswith("idle in") else "active"
    facts: dict[str, str | float | None] = {
        "variant": variant,
        "waiting": queue.waiting,
        "locked": queue.table,
        "pid": holder.pid or None,
        "state": holder.state,
        "started": holder.started,
        "application": holder.application,
        "prepared": "" if holder.pid else "a prepared transaction",
    }
    return Measure(queue.seconds, facts)


_QUEUE = (
    "Sessions on {instance_name} have been waiting for a lock for {value:duration}, and {waiting:count} wait now.",
    "They want the table {locked}.",
    "At the head of the queue is pid {pid:integer}, which is {state}.",
    "Its application is {application}.",
    "At the head of the queue is {prepared}.",
)
_END_IT = "Find the transaction that holds the lock on {instance_name}, and have it ended."


@check(
    "LockQueue",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="instance_lock_wait_seconds",
    above=10,
    needs=Feature.RECOVERY,
    caused_by=(*_HANGING_COMMITS, Cause("InDoubtTransactions")),
    summary="A transaction keeps others waiting for a lock",
    says=_QUEUE,
    fix=_END_IT,
)
def lock_wait(instance: Instance, view: View) -> Result:
    """Seconds for which one transaction has kept others waiting."""
    if instance.sessions is None or instance.sessions.lock_queues is None:
        return _no_reading(instance, view)
    return _longest(instance.sessions.lock_queues)


@check(
    "LockQueue",
    key="LockQueue.critical",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=25,
    unit=Unit.SECONDS,
    metric="instance_lock_queue_seconds",
    above=15,
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=_HANGING_COMMITS,
    summary="Queries hang behind a lock",
    says=(*_QUEUE, "They hang until it ends, and each holds a connection."),
    fix=_END_IT,
)
def lock_queue(instance: Instance, view: View) -> Result:
    """Seconds for which one transaction has stopped reads or writes of a whole table, or kept five sessions waiting."""
    if instance.sessions is None or instance.sessions.lock_queues is None:
        return _no_reading(instance, view)
    queues = instance.sessions.lock_queues
    return _longest(queue for queue in queues if queue.stops_table or queue.waiting >= _LONG_QUEUE) if queues else WELL


@check(
    "PreparedTransactionsExhausted",
    scope=INSTANCE,
    severity=Severity.CRITICAL,
    hold=25,
    unit=Unit.FLAG,
    metric="instance_prepared_transactions_exhausted",
    needs=Feature.RECOVERY,
    blocks_load=BlocksLoad.IF_FOUND,
    caused_by=_HANGING_COMMITS,
    summary="A server can prepare no more transactions",
    says=(
        "{instance_name} holds {limit:count} prepared transactions, which is its max_prepared_transactions.",
        "Every two-phase commit that writes to {replicaset} fails.",
    ),
    fix="End the oldest prepared transactions on {instance_name}, as the runbook says.",
)
def prepared_exhausted(instance: Instance, view: View) -> Result:
    """1 if it holds as many prepared transactions as it may."""
    recovery = instance.recovery
    if recovery is None or recovery.prepared is None:
        return _no_reading(instance, view)
    is_full = recovery.max_prepared and len(recovery.prepared) >= recovery.max_prepared
    return Measure(1, {"limit": recovery.max_prepared}) if is_full else WELL
