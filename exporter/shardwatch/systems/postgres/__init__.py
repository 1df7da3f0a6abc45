"""Sharded PostgreSQL. The layouts share everything but the way they learn their servers and placement."""

from shardwatch.systems.postgres.source import Postgres

__all__ = ["Postgres"]
