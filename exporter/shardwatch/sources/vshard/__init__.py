"""Tarantool with vshard."""

from shardwatch.sources.vshard.source import Vshard

__all__ = ["Vshard"]
