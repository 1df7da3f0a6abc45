"""One poll of a Picodata cluster: fetch, then build the model."""

from shardwatch.memory import Notes
from shardwatch.model import Cluster, Failure, Feature, Operation, Tier
from shardwatch.settings import ClusterSettings
from shardwatch.systems import failure_of
from shardwatch.systems.picodata import gaps, operations, remedies, to_model
from shardwatch.systems.picodata.fetcher import Fetcher
from shardwatch.systems.picodata.operations import AppliedWeights
from shardwatch.systems.picodata.readings import Readings
from shardwatch.systems.scheduler import Scheduler
from shardwatch.transports import Network

FEATURES = frozenset(
    {
        Feature.RAFT_LOG,
        Feature.OPERATIONS,
        Feature.REPLICATION_FACTOR,
        Feature.REPLICATION,
        Feature.BUCKET_STORAGE,
        Feature.ROUTERS,
        Feature.TRUSTING_STORAGE,
        Feature.PARTIAL_SCANS,
        Feature.MEMORY_QUOTA,
        Feature.HANDOVER,
    }
)
_WEIGHTS_KEY = "picodata.weights.1"


class Picodata:
    def __init__(self, settings: ClusterSettings, network: Network, notes: Notes) -> None:
        self._settings = settings
        self._network = network
        self._notes = notes
        self._scheduler = Scheduler(network.now, settings.interval)
        self._fetcher = Fetcher(settings, network, notes, self._scheduler)

    async def poll(self, *, everything: bool) -> Cluster:
        self._scheduler.begin(everything=everything)
        readings = await self._fetcher.fetch()
        if readings is None:
            return self._unreachable(failure_of(self._fetcher.seed_errors), ())
        tiers = to_model.tiers(readings)
        if failure := gaps.failure(readings, self._settings.seeds[0]):
            return self._unreachable(failure, tiers)
        return Cluster(
            readings.at,
            "picodata",
            identity=readings.topology.identity,
            features=FEATURES,
            tiers=tiers,
            raft_groups=(to_model.raft_group(tiers),),
            operations=self._operations(readings, tiers),
            gaps=tuple(gaps.gaps(readings)),
            parts=self._scheduler.parts,
            bad_lines=self._fetcher.members.bad_lines,
            blind=gaps.why_unknown(readings),
            remedies=remedies.REMEDIES,
            remedies_by_subject=remedies.by_subject(tiers),
        )

    def _unreachable(self, failure: Failure, tiers: tuple[Tier, ...]) -> Cluster:
        now = self._network.now()
        return Cluster(now, "picodata", features=FEATURES, failure=failure, tiers=tiers, remedies=remedies.REMEDIES)

    def _operations(self, readings: Readings, tiers: tuple[Tier, ...]) -> tuple[Operation, ...] | None:
        topology = readings.topology
        if topology.properties is None or not readings.topology_is_current:
            return None
        before = self._notes.read(_WEIGHTS_KEY, dict[str, AppliedWeights]) or {}
        applied = {tier.name: operations.applied_weights(before.get(tier.name), topology, tier) for tier in tiers}
        self._notes.write(_WEIGHTS_KEY, applied)
        return (*operations.pending(topology, readings.schema), *operations.unapplied_weights(applied, topology))
