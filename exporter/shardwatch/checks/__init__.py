"""Pure functions of the model and a short history. Importing a family adds its checks to the catalogue."""

# isort: off
from shardwatch.checks import availability, control_plane, topology, buckets, data, recovery, monitor, long_range  # noqa: F401
from shardwatch.checks.catalogue import CATALOGUE, Check, Severity

__all__ = ["CATALOGUE", "Check", "Severity"]
