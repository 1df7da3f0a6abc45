"""What checks know of earlier polls. A tracker follows one thing, as a pure function of its last state and a poll."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from shardwatch.memory import Notes
from shardwatch.model import Cluster

S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class Tracker(Generic[S]):
    advance: Callable[[S, Cluster, "History"], S]
    start: S
    note: tuple[str, type[S]] | None


_TRACKERS: list[Tracker[Any]] = []


def tracker(
    start: S, *, note: tuple[str, type[S]] | None = None
) -> Callable[[Callable[[S, Cluster, "History"], S]], Tracker[S]]:
    """Declares `function(last_state, cluster, history)`, whose result checks read as `history[function]`.

    It must not change its last state, and may read other trackers. It is not called for a cluster that cannot be
    read. With `note`, a key and a type, the state outlives a restart: it should then change seldom.
    """

    def register(advance: Callable[[S, Cluster, "History"], S]) -> Tracker[S]:
        _TRACKERS.append(Tracker(advance, start, note))
        return _TRACKERS[-1]

    return register


class History:
    """The state of every tracker after one poll. `after` gives the next, and this one never changes."""

    def __init__(self, notes: Notes | None = None) -> None:
        self.notes = notes or Notes()  # checks only read them
        self.previous: Cluster | None = None  # the poll before the latest
        self._latest: Cluster | None = None
        self._states: dict[Tracker[Any], Any] = {}
        self._last_states: dict[Tracker[Any], Any] | None = None  # only while `after` is at work

    def after(self, cluster: Cluster) -> "History":
        history = History(self.notes)
        history.previous, history._latest = self._latest, cluster
        if cluster.failure:
            history._states = self._states
            return history
        history._last_states = self._states
        for each in _TRACKERS:
            state = history[each]
            if each.note:
                self.notes.write(each.note[0], state)
        history._last_states = None
        return history

    def __getitem__(self, tracked: Tracker[S]) -> S:
        if tracked not in self._states:
            if self._last_states is None or self._latest is None:
                return self._first_state(tracked)
            last = self._last_states[tracked] if tracked in self._last_states else self._first_state(tracked)
            self._states[tracked] = tracked.advance(last, self._latest, self)
        return cast(S, self._states[tracked])

    def _first_state(self, tracked: Tracker[S]) -> S:
        stored = self.notes.read(*tracked.note) if tracked.note else None
        return tracked.start if stored is None else stored
