"""Moves misplaced rows to the replicaset that owns their bucket. Nothing else in shardwatch writes to a cluster."""
