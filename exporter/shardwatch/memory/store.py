"""Which notes and events are a cluster's, and which process keeps them."""

import os
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shardwatch.memory.database import Record
from shardwatch.memory.events import Event
from shardwatch.memory.folder import Folder
from shardwatch.memory.notes import Change, Notes
from shardwatch.settings import ClusterSettings

MOST_EVENTS_READ = 100_000
_MOST_UNRECORDED = 1000
_SAME_MOMENT = 90.0  # seconds by which two processes can differ on when they saw one thing


def default_folder() -> Path:
    if chosen := os.environ.get("SHARDWATCH_STATE_DIR") or os.environ.get("STATE_DIRECTORY", "").split(":")[0]:
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "shardwatch")


class Memory:
    """With no folder, or one that cannot be used, it remembers for as long as the process runs.

    Of the processes that watch one cluster, only the first keeps its notes and events, so nothing is recorded twice.
    The others read its notes when they start, and take over when it stops.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = Folder(folder)
        self._keepers: dict[int, _Keeper] = {}  # only the folder's thread uses it

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def problem(self) -> str:
        """A sentence while the folder cannot be used, and otherwise empty."""
        return self._folder.problem

    async def notes(self, settings: ClusterSettings, *, keep: bool = True) -> Notes:
        """A cluster's notes, to be closed when it is no longer watched. Without `keep`, only shared ones are stored."""
        return await self._folder.result_of(lambda: self._take_notes(settings, keep)) or Notes()

    async def events(
        self, cluster: str | ClusterSettings | None = None, since: float = 0.0, limit: int = MOST_EVENTS_READ
    ) -> list[Event]:
        """The latest events, oldest first, of one cluster or of all."""
        return await self._folder.result_of(lambda: self._folder.events(self._ids(cluster), since, limit)) or []

    async def cluster_names(self) -> list[str]:
        return await self._folder.result_of(self._folder.cluster_names) or []

    def shared_notes(self) -> Notes:
        """For `read_shared` and `update_shared` alone, where there is no cluster to hand."""
        return Notes(_Reader(self._folder))

    def close(self) -> None:
        """Waits until all is written."""
        self._folder.close()

    def _take_notes(self, settings: ClusterSettings, keep: bool) -> Notes:
        record = self._find(settings)
        if not keep:
            return Notes(_Reader(self._folder), self._folder.notes(record))
        if record.id not in self._keepers:
            self._keepers[record.id] = _Keeper(self._folder, record, lambda: self._keepers.pop(record.id))
        return self._keepers[record.id].use(record)

    def _find(self, settings: ClusterSettings) -> Record:
        """A named cluster stays itself while its seeds change, and any cluster while its name does."""
        name = settings.name
        seeds = tuple(sorted({f"{settings.scheme}://{seed}/{settings.database}" for seed in settings.seeds}))
        named = name not in map(str, settings.seeds)
        known = self._folder.records_like(name, seeds)
        for record in known:
            if record.name == name and (record.seeds == seeds or (named and {*record.seeds} & {*seeds})):
                return Record(record.id, name, seeds)
        for record in known:
            if record.seeds == seeds and record.id not in self._keepers:
                return Record(record.id, name if named else record.name, seeds)
        return Record.new(name, seeds)

    def _ids(self, cluster: str | ClusterSettings | None) -> list[int] | None:
        if isinstance(cluster, str):
            return [record.id for record in self._folder.records_like(cluster, ())]
        return None if cluster is None else [self._find(cluster).id]


def _what(event: Event) -> tuple[object, ...]:
    return event.kind, event.check, event.severity, *event.labels.items()


class _Reader:
    """Joins `Notes` to the folder's shared notes alone."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def save(self, notes: Mapping[str, bytes | None], events: Sequence[Event]) -> bool:
        self._folder.refresh()
        return True

    def shared(self, key: str) -> bytes | None:
        return self._folder.shared(key)

    async def change_shared(self, key: str, change: Change) -> bytes:
        return await self._folder.change_shared(key, change)

    def release(self) -> None:
        pass


class _Keeper(_Reader):
    """Joins one cluster's `Notes` to the folder. After a reload the new poller shares it with the old."""

    def __init__(self, folder: Folder, record: Record, on_release: Callable[[], object]) -> None:
        super().__init__(folder)
        self._record = record
        self._on_release = on_release
        self._users = 0
        self._unrecorded = deque[Event](maxlen=_MOST_UNRECORDED)  # while another process is the keeper
        self._locked = folder.lock(record)
        self._notes = Notes(self, folder.notes(record))

    def use(self, record: Record) -> Notes:
        self._record = record
        self._users += 1
        if self._locked:
            self._folder.add(record, {}, ())
        return self._notes

    def save(self, notes: Mapping[str, bytes | None], events: Sequence[Event]) -> bool:
        self._folder.refresh()
        if not self._locked:
            self._locked = self._folder.lock(self._record)
            self._unrecorded += events
            events = ()
            if self._locked and self._unrecorded:
                self._folder.submit(self._record_what_was_missed)
        if self._locked and (notes or events):
            self._folder.add(self._record, notes, events)
        return self._locked

    def _record_what_was_missed(self) -> None:
        """Our events that the process before us did not record too."""
        self._folder.flush()
        theirs = self._folder.events([self._record.id], self._unrecorded[0].time - _SAME_MOMENT, MOST_EVENTS_READ)
        recorded = Counter(map(_what, theirs))
        missed = []
        for event in self._unrecorded:
            recorded[_what(event)] -= 1
            if recorded[_what(event)] < 0:
                missed.append(event)
        self._folder.add(self._record, {}, missed)
        self._folder.flush()

    def release(self) -> None:
        self._folder.submit(self._let_go)

    def _let_go(self) -> None:
        self._users -= 1
        if not self._users:
            self._folder.flush()
            self._folder.unlock(self._record)
            self._on_release()
