"""A monitor for sharded databases."""

__version__ = "0.2.0"
