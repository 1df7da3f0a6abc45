"""What a made-up instance answers over HTTP."""

from standin.metrics_page import metrics_page
from standin.system_tables import compact, known_leader, shared, timestamp
from standin.topology import EPOCH, VERSION


def json_reply(body, status=200):
    return {"status": status, "content_type": "application/json", "body": compact(body)}


def unready_reason(cluster, instance):
    if instance.state != "Online":
        return f"instance state is {instance.state}"
    return None if known_leader(cluster, instance) else "no Raft leader known"


def health_status(cluster, instance):
    replicaset, tier, leader = instance.replicaset, instance.replicaset.tier, known_leader(cluster, instance)
    buckets = {"active": len(replicaset.buckets), "pinned": 0, "sending": 0, "receiving": 0, "garbage": 0}
    buckets.update(replicaset.in_transit, total=tier.bucket_count)
    buckets["active"] -= buckets["pinned"] + buckets["sending"]
    no_buckets = None if tier.bootstrapped else "failed to get bucket status: can't access _bucket space"
    verdict = {"status": "healthy"}
    if issues := [issue for issue in (unready_reason(cluster, instance), no_buckets) if issue]:
        verdict = {"status": "broken", "issues": issues}
    elif buckets["sending"] or buckets["receiving"]:
        verdict = {"status": "degraded", "issues": ["resharding in progress"]}
    return json_reply(
        {
            **verdict,
            "timestamp": int(EPOCH + cluster.now),
            "uptimeSeconds": int(cluster.now - instance.started),
            "name": instance.name,
            "uuid": instance.uuid,
            "version": instance.version,
            "raftId": instance.raft_id,
            "tier": tier.name,
            "replicaset": replicaset.name,
            "currentState": instance.state,
            "targetState": instance.target_state,
            "targetStateReason": instance.reason,
            "targetStateChangeTime": f"{timestamp(instance.changed)}.000001000 +00:00:00",
            "limboOwner": 0,
            "raft": {
                "state": "Leader" if leader is instance else "Follower" if leader else "PreCandidate",
                "term": cluster.term,
                "leaderId": leader.raft_id if leader else 0,
                "leaderName": leader.name if leader else "",
                "appliedIndex": max(0, cluster.applied_index - instance.raft_lag),
                "commitedIndex": cluster.applied_index,
                "compactedIndex": 0,
                "persistedIndex": cluster.applied_index,
            },
            "buckets": buckets,
            "cluster": {"uuid": cluster.uuid, "version": VERSION},
        }
    )


def health_ready(cluster, instance):
    reason = unready_reason(cluster, instance)
    return json_reply({"status": "not_ready", "reason": reason}, 503) if reason else json_reply({"status": "ok"})


def capacity(replicasets):
    """The page calls each master, and counts one that does not answer as 0."""
    masters = [replicaset.master for replicaset in replicasets if replicaset.master.running]
    usable = sum(master.memory for master in masters)
    used = sum(int(master.memory * master.quota_percent / 100) for master in masters)
    return {"capacityUsage": round(100 * used / (usable or 1), 2), "memory": {"usable": usable, "used": used}}


def member_summary(instance):
    return {
        "httpAddress": instance.addresses["http"],
        "version": instance.version,
        "failureDomain": instance.failure_domain,
        "isLeader": instance.is_master,
        "currentState": instance.state,
        "targetState": instance.target_state,
        "name": instance.name,
        "binaryAddress": instance.addresses["iproto"],
        "pgAddress": instance.addresses["pgproto"],
    }


def tier_summary(tier):
    replicasets = [
        {
            "version": replicaset.master.version,
            "state": replicaset.master.state,
            "instanceCount": len(replicaset.members),
            "uuid": replicaset.uuid,
            "instances": [member_summary(member) for member in replicaset.members],
            **capacity([replicaset]),
            "name": replicaset.name,
        }
        for replicaset in tier.replicasets
    ]
    return {
        "replicasets": replicasets,
        "replicasetCount": len(replicasets),
        "rf": tier.factor,
        "bucketCount": tier.bucket_count,
        "instanceCount": sum(replicaset["instanceCount"] for replicaset in replicasets),
        "can_vote": tier.can_vote,
        "name": tier.name,
        "services": [],
        **capacity(tier.replicasets),
    }


def tiers(cluster, instance):
    return shared(cluster, "tiers", lambda: json_reply([tier_summary(tier) for tier in cluster.tiers.values()]))


def cluster_summary(cluster, instance):
    online = sum(each.state == "Online" for each in cluster.instances.values())
    return json_reply(
        {
            **capacity(cluster.replicasets.values()),
            "clusterName": "demo",
            "clusterVersion": VERSION,
            "currentInstaceVersion": instance.version,
            "replicasetsCount": len(cluster.replicasets),
            "instancesCurrentStateOffline": len(cluster.instances) - online,
            "instancesCurrentStateOnline": online,
            "plugins": [],
        }
    )


def metrics(cluster, instance):
    return {"status": 200, "content_type": "text/plain; charset=utf8", "body": metrics_page(cluster, instance)}


PAGES = {
    "/api/v1/health/status": health_status,
    "/api/v1/health/ready": health_ready,
    "/api/v1/config": lambda cluster, instance: json_reply({"isAuthEnabled": True}),
    "/api/v1/cluster": cluster_summary,
    "/api/v1/tiers": tiers,
    "/metrics": metrics,
}
