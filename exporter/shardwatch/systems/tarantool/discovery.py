"""How long a router takes to learn where the buckets are."""

from collections.abc import Iterable

# A router that knows every bucket asks each replicaset for the next 1,000 ids every 10 s.
_BUCKETS_PER_STEP = 1000
_SECONDS_PER_STEP = 10.0


def discovery_seconds(bucket_counts: Iterable[int]) -> float:
    """The longest that a working router trails the last move, given what each replicaset owns."""
    steps = max(bucket_counts, default=0) // _BUCKETS_PER_STEP + 1
    return steps * _SECONDS_PER_STEP
