"""A monitor for sharded databases."""

__version__ = "0.1.0"
