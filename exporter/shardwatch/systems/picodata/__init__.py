"""Picodata 25.5 to 26.2, by what each server answers and never by its version."""

from shardwatch.systems.picodata.source import Picodata

__all__ = ["Picodata"]
