"""Do the nodes agree on their transactions and on the map?"""

from shardwatch.checks.catalogue import BlocksLoad, Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.recovery import unread
from shardwatch.checks.results import WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, INSTANCE, REPLICASET
from shardwatch.model import Cluster, Feature, Instance
from shardwatch.model.recovery import StaleMetadata, Verdict
from shardwatch.text.address_facts import address_facts

_VERDICTS = {
    Verdict.COMMIT: "It should commit: its coordinator recorded that, so readers may see half of it.",
    Verdict.ROLLBACK: "It should roll back: its session has ended, and its coordinator recorded no commit.",
    Verdict.IN_PROGRESS: "It is still in progress: the session that began it has yet to finish its commit.",
    Verdict.UNKNOWN: "Whether it should commit is unknown: its coordinator's decision cannot be read.",
    Verdict.FOREIGN: "An application prepared it, so only that application knows whether it should commit.",
}
_DISAGREEMENTS = {
    StaleMetadata.UNSYNCED: "the coordinator marks it as not synced",
    StaleMetadata.MAP: "its shard map differs from the coordinator's",
    StaleMetadata.PRIMARY: "it has been promoted, but the coordinator still routes to the former primary",
}


@check(
    "InDoubtTransactions",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.SECONDS,
    metric="instance_oldest_prepared_transaction_seconds",
    above=10,
    needs=Feature.RECOVERY,
    caused_by=(Cause("SyncReplicaMissing", within=CLUSTER),),
    summary="A prepared transaction has been left open",
    says=(
        "{instance_name} has held the prepared transaction {gid:sql} in database {database} for {value:duration}.",
        "{verdict}",
        "It is the oldest of {transactions:count} there.",
        "Until it ends, writes to its rows wait, vacuum is held back and shard moves hang.",
    ),
    fix="Find out from whoever began it whether it should commit, then commit or roll it back on {instance_name}.",
)
def in_doubt_transactions(instance: Instance, view: View) -> Result:
    """The age of the oldest transaction that is prepared, and neither committed nor rolled back."""
    if instance.recovery is None or (prepared := instance.recovery.prepared) is None:
        return unread(instance, view)
    if not prepared:
        return WELL
    oldest = max(prepared, key=lambda part: part.age)
    count = len({part.transaction for part in prepared})
    facts = {"gid": oldest.gid, "database": oldest.database, "origin": oldest.origin}
    verdict = {"verdict": _VERDICTS[oldest.verdict], "reason": oldest.verdict.value, "variant": oldest.verdict.value}
    return Measure(oldest.age, {**facts, **verdict, "transactions": count if count > 1 else None})


@check(
    "MetadataOutOfSync",
    scope=INSTANCE,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="instance_metadata_out_of_sync",
    needs=Feature.METADATA,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    caused_by=(Cause("ReplicasetReadOnly"), Cause("MultipleMasters"), Cause("SyncReplicaMissing", within=REPLICASET)),
    summary="A node and the coordinator disagree about the cluster",
    says=(
        "The metadata of {instance_name} is out of sync: {why}.",
        "Queries can go to the wrong server or fail, and so can changes to the schema or the topology.",
    ),
    fix="Correct the coordinator's map, and copy it to {instance_name} again.",
)
def metadata_out_of_sync(instance: Instance, view: View) -> Result:
    """1 if it is marked unsynced, its shard map differs while no job runs, or the map names its former primary."""
    if (recovery := instance.recovery) is None:
        return unread(instance, view)
    if stale := recovery.stale_metadata:
        words = {"why": _DISAGREEMENTS[stale], "reason": stale.value, "variant": stale.value}
        routed_to = view.cluster.replicaset_of(instance.subject).master or ""
        return Measure(1, {**words, **address_facts(instance.name), **address_facts(routed_to, "old_")})
    if not recovery.metadata_compared:
        return Unknown("its shard map could not be compared with the coordinator's")
    return WELL


@check(
    "TransactionManagerDown",
    scope=CLUSTER,
    severity=Severity.CRITICAL,
    hold=30,
    unit=Unit.FLAG,
    metric="transaction_manager_down",
    needs=Feature.TRANSACTION_MANAGER,
    blocks_load=BlocksLoad.UNLESS_PASSED,
    summary="The global transaction manager does not answer",
    says=("The global transaction manager does not answer.", "Logins work, but every query on every node fails."),
    fix="Start the transaction manager, or promote its standby.",
)
def transaction_manager_down(cluster: Cluster, _: View) -> Result:
    """1 if nodes fail queries for want of the global transaction manager."""
    down = cluster.transaction_manager_down
    return Unknown(cluster.why_unknown("details")) if down is None else Measure(int(down))
