"""Is every replicaset as well protected as it was, and as the others are?"""

from shardwatch.checks.catalogue import Cause, Severity, Unit, View, check, minutes
from shardwatch.checks.results import NOT_APPLICABLE, WELL, Measure, Result, Unknown
from shardwatch.checks.scopes import CLUSTER, REPLICASET
from shardwatch.model import Cluster, Feature, Instance, Replicaset
from shardwatch.text.wording import listing

_NO_PRIMARY = Unknown("its primary cannot be read")
_OUTAGES = (Cause("ReplicasetOffline"), Cause("ReplicasetReadOnly"), Cause("MultipleMasters"))


def _shows_its_standbys(member: Instance) -> bool:
    return member.read_only is False and member.recovery is not None and member.recovery.sync_present is not None


@check(
    "StandbysMissing",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(5),
    unit=Unit.COUNT,
    metric="replicaset_missing_standbys",
    needs=Feature.RECOVERY,
    caused_by=(*_OUTAGES, Cause("SyncReplicaMissing", within=REPLICASET)),
    summary="A replicaset has fewer standbys than it should",
    says=(
        "{replicaset} has {present:count} of the {wanted:count} standbys that {source}.",
        "If {primary} fails, nothing can take over.",
    ),
    fix="Start or replace the standbys that {replicaset} has lost.",
)
def missing_standbys(replicaset: Replicaset, view: View) -> Result:
    """Standbys short of the config's number, or of the most that it has had. One that is only down counts as there."""
    if (redundancy := replicaset.redundancy) is None:
        return NOT_APPLICABLE
    present, wanted = len(redundancy.standbys), redundancy.standbys_wanted
    if not wanted:
        return WELL
    if not any(map(_shows_its_standbys, replicaset.members)):
        return _NO_PRIMARY
    if present >= wanted:
        return WELL
    facts = {
        "present": present,
        "wanted": wanted,
        "source": "the config expects" if redundancy.wanted_by_config else "it had",
        "variant": "config" if redundancy.wanted_by_config else "had",
        "primary": "" if present else replicaset.master,
    }
    return Measure(wanted - present, facts)


@check(
    "SynchronousReplicationOff",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(10),
    unit=Unit.FLAG,
    metric="replicaset_no_longer_synchronous",
    needs=Feature.RECOVERY,
    caused_by=(*_OUTAGES, Cause("StandbysMissing"), Cause("ReplicationBroken"), Cause("InstanceOffline")),
    summary="Commits no longer wait for a standby",
    says=(
        "Commits on {replicaset} used to wait for a standby, and no longer do.",
        "A failover can now lose commits that were acknowledged.",
    ),
    fix="Make replication in {replicaset} synchronous again, once a standby streams.",
)
def no_longer_synchronous(replicaset: Replicaset, view: View) -> Result:
    """1 if its commits once waited for a standby, and do not now."""
    redundancy = replicaset.redundancy
    if redundancy is None or not redundancy.was_synchronous:
        return NOT_APPLICABLE
    if redundancy.sync_wanted is None:
        return _NO_PRIMARY
    return WELL if redundancy.sync_wanted else Measure(1)


@check(
    "ArchivingOff",
    scope=CLUSTER,
    severity=Severity.WARNING,
    hold=minutes(30),
    unit=Unit.COUNT,
    metric="replicasets_not_archiving",
    needs=Feature.RECOVERY,
    summary="Some shards archive their WAL, and others do not",
    says=(
        "WAL archiving is off on {without}, and on for {archiving}.",
        "A shard without an archive can be restored only to its last backup, and so not to one moment with the others.",
    ),
    fix="Give {without} the archive_mode and archive_command that the others have, restart, and take a base backup.",
)
def not_archiving(cluster: Cluster, view: View) -> Result:
    """Replicasets whose primary archives no WAL, while another's does."""
    states = {each.name: each.redundancy.archiving for each in cluster.replicasets if each.redundancy}
    archiving = [name for name, state in states.items() if state]
    without = [name for name, state in states.items() if state is False]
    if archiving and without:
        return Measure(len(without), {"without": listing(without), "archiving": listing(archiving)})
    if view.open and without:
        return Unknown("no replicaset that can be read archives now")
    if view.open and any(each.redundancy and each.redundancy.sync_wanted is None for each in cluster.replicasets):
        return Unknown("not every primary can be read")
    return WELL


@check(
    "PrimariesShareOrigin",
    scope=REPLICASET,
    severity=Severity.WARNING,
    hold=minutes(1),
    unit=Unit.FLAG,
    metric="replicaset_shares_origin",
    needs=Feature.RECOVERY,
    summary="Two primaries are copies of one server",
    says=(
        "{replicaset} and {others} are copies of one server, and each takes writes.",
        "They may be shards that were cloned from one backup, or a primary and a standby that was promoted beside it.",
    ),
    fix="If they are different shards, name them under replicasets in the config. Otherwise stop writes to one of them "
    "now, since their data is diverging.",
)
def shares_origin(replicaset: Replicaset, view: View) -> Result:
    """1 if another replicaset's primary has its system id and another timeline, and nothing tells them apart."""
    if (redundancy := replicaset.redundancy) is None:
        return NOT_APPLICABLE
    if not redundancy.clones:
        return WELL
    both = (each for each in view.cluster.replicasets if each is replicaset or each.name in redundancy.clones)
    witnesses = tuple(each.master for each in both if each.master)
    return Measure(1, {"others": listing(redundancy.clones)}, witnesses)
