"""What shardwatch remembers between runs. It holds no secret, and monitoring goes on without it."""

from shardwatch.memory.events import Event
from shardwatch.memory.notes import Notes
from shardwatch.memory.store import Memory, default_folder

__all__ = ["Event", "Memory", "Notes", "default_folder"]
