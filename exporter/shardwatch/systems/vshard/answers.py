"""What one address answered in one poll."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from shardwatch.addresses import Endpoint
from shardwatch.systems.vshard.replies import BoxInfo, Config, RouterInfo, State, StorageInfo, StorageRole
from shardwatch.systems.vshard.requests import STORAGE_PROBE, is_denial
from shardwatch.transports import BadReply, RequestError, ServerError

STORAGE = ""  # in the place of a router's name, for an instance's role as a storage
DEFAULT_ROUTER = "_static_router"  # vshard's name for the one that vshard.router.cfg makes


class Function(Enum):
    """Which of our stored functions an instance has."""

    CURRENT = auto()
    OLD = auto()  # from release 0.1
    MISSING = auto()


@dataclass(frozen=True, slots=True)
class Answer:
    at: Endpoint
    time: float
    state: State = field(default_factory=State)
    function: Function = Function.MISSING
    errors: Mapping[str, RequestError] = field(default_factory=dict)  # by request
    configs: Mapping[str, Config] = field(default_factory=dict)  # by router's name, or STORAGE
    seconds: float | None = None  # that its first request took, on a connection that was open already
    served_writes: float = 0.0  # of those in box.stat, the ones that it did not replay as a replica
    prefix: str = "_G."  # our grants name vshard's functions with this, and a 3.x config may name them without

    @property
    def info(self) -> BoxInfo | None:
        return self.state.info

    @property
    def storage(self) -> StorageInfo | None:
        return self.state.storage

    @property
    def routers(self) -> Mapping[str, RouterInfo]:
        return self.state.routers or {}

    @property
    def unreachable(self) -> RequestError | None:
        """Why it counts as unreachable. A server that says no is there, but one that talks nonsense may be another."""
        error = self.errors.get("box.info")
        return error if error and (not error.server_is_up or isinstance(error, BadReply)) else None

    @property
    def can_be_asked(self) -> bool:
        """If not, each further request would only wait out its deadline, or be refused its login again."""
        return not self.unreachable and all(isinstance(error, ServerError | BadReply) for error in self.errors.values())

    @property
    def writable(self) -> bool:
        return self.info is not None and not self.info.ro

    @property
    def is_vshard_master(self) -> bool | None:
        """A storage refuses routers' writes unless vshard itself takes it for the master."""
        role = self.storage.replication if self.storage else None
        return None if role is None else (role or StorageRole()).status == "master"

    @property
    def disabled(self) -> bool:
        """After vshard.storage.disable(), it refuses every router's request, and its status stays green."""
        return not self.storage.is_enabled if self.storage else self.state.disabled

    @property
    def may_not_probe(self) -> bool:
        """It lacks our function, and the grant that shows whether vshard.storage.info is safe to call."""
        return is_denial(self.errors.get(STORAGE_PROBE))

    @property
    def process(self) -> tuple[str, int] | None:
        """Changes with a restart."""
        return (self.info.uuid, self.info.pid) if self.info else None

    @property
    def roles(self) -> list[str]:
        """STORAGE if it is one, and the name of each of its routers."""
        answering = [STORAGE, *self.routers] if self.storage else self.routers
        return list(dict.fromkeys([*answering, *self.configs]))

    def replicasets(self, role: str) -> Collection[str]:
        """The keys of the replicasets that it knows in that role. The old function's reply may be a minute old."""
        config = self.configs.get(role)
        configured = config.replicasets if config else ()
        if role != STORAGE:
            return (self.routers[role].replicasets if role in self.routers else ()) or configured
        if self.storage and self.function is not Function.CURRENT:
            return self.storage.replicasets or configured
        return configured

    def own_replicaset(self, keys: Collection[str]) -> str | None:
        """The one among these that it says it belongs to."""
        return next((key for key in self.info.replicaset_ids if key in keys), None) if self.info else None
