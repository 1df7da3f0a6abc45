"""What stands between a server and lost commits."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recovery:
    """Prepared transactions, synchronous standbys, slots and the archive of one server."""
