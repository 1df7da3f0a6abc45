"""The requests that instances answer, and the quota of their system tables."""

from shardwatch.outputs.cluster_gauges import instance

instance(
    "instance_answered_requests_total",
    "Requests that it answered, with a result or an error.",
    lambda i, _: i.requests and i.requests.answered,
)
instance(
    "instance_failed_requests_total",
    "Requests that ended in an error, the application's own mistakes included.",
    lambda i, _: i.requests and i.requests.failed,
)
instance(
    "instance_request_seconds_total",
    "Time spent on the requests that it answered.",
    lambda i, _: i.requests and i.requests.seconds,
)
instance("instance_write_attempts_total", "Writes that a master tried.", lambda i, _: i.writes and i.writes.attempted)
instance(
    "instance_write_errors_total", "Errors that a master's storage raised.", lambda i, _: i.writes and i.writes.errors
)
instance(
    "instance_probe_seconds",
    "How long it took to answer the exporter's cheapest request.",
    lambda i, _: i.probe_seconds and round(i.probe_seconds, 3),
)
instance(
    "instance_system_memory_quota_bytes",
    "The memory quota of its system tables.",
    lambda i, _: i.system_memory and i.system_memory.quota,
)
instance(
    "instance_system_memory_used_bytes",
    "Memory that its system tables use.",
    lambda i, _: i.system_memory and i.system_memory.arena_used,
)
