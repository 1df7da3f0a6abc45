"""Prometheus HTTP service discovery of the instances' own metrics pages."""

from typing import Any
from urllib.parse import urlsplit

from shardwatch.snapshot import Snapshot


def target_groups(snapshot: Snapshot) -> list[dict[str, Any]]:
    """An instance that is down stays a target, so that its `up` reads 0. Only an expelled one leaves."""
    groups = []
    for instance in snapshot.cluster.instances:
        if instance.metrics_url:
            url = urlsplit(instance.metrics_url)
            labels = {
                "__scheme__": url.scheme,
                "__metrics_path__": url.path,
                "cluster_name": snapshot.name,
                **instance.subject.labels,
            }
            groups.append({"targets": [url.netloc], "labels": labels})
    return groups
