"""The latest events as series, from which Grafana draws annotations."""

from shardwatch.memory import Event
from shardwatch.model import Subject
from shardwatch.outputs.gauges import Family, Sample
from shardwatch.snapshot import Snapshot

FAMILIES = {
    "event_timestamp_seconds": Family("When each of the last five minutes' events happened.", ("kind", "message")),
}

_SHOWN_FOR = 300.0  # seconds: several scrapes at any interval
_MOST_SHOWN = 20
_LONGEST_MESSAGE = 300
_OF_OUR_SIGHT = ("unknown", "confirmed")


class EventSeries:
    def __init__(self) -> None:
        self._recent: list[Event] = []

    def any_expired(self, now: float) -> bool:
        return bool(self._recent) and now - self._recent[0].time >= _SHOWN_FOR

    def samples(self, snapshot: Snapshot) -> list[Sample]:
        new = (event for event in snapshot.events if event.kind not in _OF_OUR_SIGHT and event.severity != "info")
        recent = [event for event in (*self._recent, *new) if snapshot.taken - event.time < _SHOWN_FOR]
        self._recent = recent[-_MOST_SHOWN:]
        times = {(event.kind, event.message[:_LONGEST_MESSAGE]): round(event.time) for event in self._recent}
        return [(Subject(), time, *labels) for labels, time in times.items()]
