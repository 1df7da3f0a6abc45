"""Vector clocks: for each replica id, how many of that member's changes an instance has applied."""

from collections.abc import Mapping

Vclock = Mapping[str, float]

_LOCAL = "0"  # this component counts changes that are never replicated


def replicated(vclock: Vclock) -> dict[str, float]:
    """The components that can be compared between members."""
    return {origin: lsn for origin, lsn in vclock.items() if origin != _LOCAL}


def backlog(master: Vclock, replica: Vclock) -> float:
    """How many of the master's changes the replica has yet to apply."""
    return sum(max(lsn - replica.get(origin, 0), 0) for origin, lsn in replicated(master).items())
