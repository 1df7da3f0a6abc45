"""One member's answer, as an instance of the model."""

from dataclasses import replace

from shardwatch.model import Instance, Load, Memory, Subject
from shardwatch.model.instance import Requests, WriteRefusal, Writes
from shardwatch.systems.vshard.answers import Answer, Function
from shardwatch.systems.vshard.members import Member
from shardwatch.systems.vshard.replies import BoxInfo
from shardwatch.text.wording import listing
from shardwatch.transports import OwnTrouble, PortClosed

_VINYL_FULL = 0.95
_CARTRIDGE_FAILURES = ("InitError", "BootError", "OperationError", "ReloadError")


def instance_of(member: Member, tier: str) -> Instance:
    """What any instance says of itself, be it a storage or a router."""
    answer, advertised = member.answer, member.advertised or member.at
    subject = Subject(tier, member.replicaset, member.name)
    address, host = str(member.at or ""), advertised.host if advertised else ""
    if member.at is None:
        return Instance(subject, reachable=None, host=host)
    if answer is None:
        return Instance(subject, False, address, host, unreachable_reason="another instance answers there")
    if error := answer.unreachable:
        closed, ours = isinstance(error, PortClosed), isinstance(error, OwnTrouble)
        return Instance(
            subject, False, address, host, unreachable_reason=str(error), port_closed=closed, own_trouble=ours
        )

    info, slab, calls = answer.info, answer.state.slab, answer.state.calls
    memory = None
    if slab:
        memory = Memory(slab.quota_size, slab.quota_used, slab.arena_used, slab.items_used, slab.items_size)
    return Instance(
        subject,
        reachable=True,
        address=address,
        host=host,
        probe_seconds=answer.seconds if info else None,
        uuid=info.uuid if info else "",
        version=info.version.partition("-")[0] if info else "",
        uptime=info.uptime if info else None,
        read_only=info.ro if info else None,
        memory=memory,
        requests=Requests(answer.time, calls.total) if calls else None,
        config_trouble=_config_trouble(answer),
    )


def as_storage(instance: Instance, answer: Answer) -> Instance:
    info, stat = answer.info, answer.state.stat
    if stat is None:
        return instance
    writes = None
    if info and not info.ro and stat.error and info.lsn is not None:
        writes = Writes(answer.time, stat.writes, stat.error.total, info.lsn)
    load = Load(answer.time, stat.select.total + answer.served_writes, in_progress=answer.state.waiting)
    return replace(instance, load=load, writes=writes)


def write_refusal(master: Answer, *, has_sync_spaces: bool, others_serve_crud: bool) -> WriteRefusal | None:
    """Why a master that is writable in Tarantool's eyes fails routers' writes all the same."""
    if master.info is None or master.info.ro:
        return None
    if master.function is Function.CURRENT and master.storage is None:
        return WriteRefusal("not_configured", "vshard has not been configured on it since it started")
    if master.disabled:
        return WriteRefusal("disabled", "vshard is disabled on it")
    if master.is_vshard_master is False:
        return WriteRefusal("not_master", "its own vshard config does not make it the master")
    if has_sync_spaces and _queue_is_unclaimed(master.info):
        return WriteRefusal("queue_unclaimed", "nobody has claimed the queue that its synchronous spaces need")
    if others_serve_crud and master.storage and master.storage.serves_crud is False:
        return WriteRefusal("no_crud", "crud has not been started on it, as it has on the other masters")
    vinyl = master.storage.vinyl if master.storage else None
    if vinyl and vinyl.failures and vinyl.used > _VINYL_FULL * vinyl.quota:
        return WriteRefusal("vinyl_full", "vinyl's memory is full, and its dumps to disk fail")
    return None


def _queue_is_unclaimed(info: BoxInfo) -> bool:
    queue = (info.synchro.queue or None) if info.synchro else None
    return queue is not None and queue.owner == 0


def _config_trouble(answer: Answer) -> str | None:
    """The alerts' own texts are left out, as they can quote the config."""
    if (state := answer.state.cartridge_state) is not None:
        return f"Cartridge is in the state {state}" if state in _CARTRIDGE_FAILURES else ""
    if answer.info is None or not (config := answer.info.config):
        return None
    kinds = {"errors" if alert.type == "error" else "warnings" for alert in config.alerts}
    if config.status == "check_errors":
        kinds.add("errors")
    return f"Tarantool reports {listing(sorted(kinds))}" if kinds else ""
