"""Citus. All its nodes form one tier, and a bucket is a shard together with those colocated with it."""
