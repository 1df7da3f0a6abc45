"""Tarantool with vshard."""

from shardwatch.systems.vshard.source import Vshard

__all__ = ["Vshard"]
