"""The instances of a made-up cluster: joining, dying, failing over and electing."""

import functools
import random
import threading
import uuid

from standin.topology import Instance, Replicaset


def change(method):
    """Makes a method atomic for a server that reads the cluster, and tells that server afterwards."""

    @functools.wraps(method)
    def atomic(cluster, *arguments, **options):
        with cluster.lock:
            cluster.depth += 1
            try:
                result = method(cluster, *arguments, **options)
            finally:
                cluster.depth -= 1
                cluster.rendered.clear()
            outermost = cluster.depth == 0
        if outermost:
            cluster.on_change()
        return result

    return atomic


class Membership:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lock, self.depth, self.on_change = threading.RLock(), 0, lambda: None
        self.rendered = {}  # replies that all instances share, kept until the next change
        self.clock, self.skipped = lambda: 0, 0
        self.uuid = self._new_uuid()
        self.tiers, self.replicasets, self.instances = {}, {}, {}
        self.voters, self.leader, self.term, self.applied_index = [], None, 2, 10

    @property
    def now(self):
        return self.clock() + self.skipped

    @property
    def has_quorum(self):
        return 2 * sum(voter.running for voter in self.voters) > len(self.voters)

    def _new_uuid(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _named(self, *names):
        """The instances with these names; a replicaset's name stands for its members, and no name for everyone."""
        if not names:
            return list(self.instances.values())
        groups = (self.replicasets[n].present if n in self.replicasets else [self.instances[n]] for n in names)
        return [instance for group in groups for instance in group]

    def _add_instance(self, tier, uptime):
        replicaset = next((each for each in tier.replicasets if 0 < len(each.present) < tier.factor), None)
        if replicaset is None:
            replicaset = Replicaset(f"{tier.name}_{len(tier.replicasets) + 1}", self._new_uuid(), tier)
            tier.replicasets.append(replicaset)
            self.replicasets[replicaset.name] = replicaset
        number, started = len(replicaset.members) + 1, self.now - uptime
        name = f"{replicaset.name}_{number}"
        instance = Instance(name, self._new_uuid(), len(self.instances) + 1, number, replicaset, started)
        instance.changed = started
        self.instances[name] = instance
        replicaset.members.append(instance)
        replicaset.master = replicaset.master or instance
        if replicaset.state == "not-ready" and len(replicaset.present) == tier.factor:
            replicaset.state, replicaset.weight = "ready", 1
        return instance

    def _seat_voters(self):
        eligible = [i for i in self.instances.values() if i.replicaset.tier.can_vote and i.state != "Expelled"]
        wanted = 5 if len(eligible) >= 5 else min(3, len(eligible))
        self.voters = sorted(eligible, key=lambda i: (i.state != "Online", i not in self.voters))[:wanted]

    def _declare(self, instance, state, reason):
        """Writes a state to the tables, and does what the governor would do next."""
        instance.state = instance.target_state = state
        instance.reason, instance.changed = reason, self.now
        replicaset = instance.replicaset
        if replicaset.master.state != "Online":
            replicaset.master = next((m for m in replicaset.members if m.state == "Online"), replicaset.master)
        replicaset.tier.config_version += 1
        self._seat_voters()
        self.commit()

    @change
    def commit(self):
        """Appends to the Raft log. Call it after changing by hand anything that a system table shows."""
        self.applied_index += 1

    @change
    def set(self, name, **fields):
        """Sets any fields of the instance, or else the replicaset, with this name, and commits."""
        subject = self.instances.get(name) or self.replicasets[name]
        for key, value in fields.items():
            getattr(subject, key)  # a misspelt field must not pass in silence
            setattr(subject, key, value)
        self.commit()

    @change
    def set_uptime(self, seconds, *names):
        for instance in self._named(*names):
            instance.started = instance.changed = self.now - seconds

    @change
    def elect(self, name=None):
        """Makes this instance the Raft leader, or else the first other live voter, if there is a quorum."""
        others = [voter for voter in self.voters if voter.running and voter is not self.leader]
        if self.has_quorum and (name or others):
            self.leader = self.instances[name] if name else others[0]
            self.term += 1
            self.commit()

    @change
    def kill(self, *names):
        """SIGKILL. The tables say Online until `declare_offline`, and a dead leader is named until `elect`."""
        for instance in self._named(*names):
            instance.process = "killed"

    @change
    def freeze(self, *names):
        for instance in self._named(*names):
            instance.process = "frozen"

    @change
    def declare_offline(self, *names):
        """What the cluster does 30 s after a death, if it has a quorum. By default, to all that are dead."""
        if not self.leader.running:
            self.elect()
        for instance in self._named(*names):
            if self.has_quorum and not instance.running and instance.state == "Online":
                self._declare(instance, "Offline", "No successful RPC for 30.911s")

    @change
    def stop(self, *names):
        """A graceful stop: Offline at once, with failover, unless the quorum is already lost."""
        for instance in self._named(*names):
            if self.has_quorum:
                self._declare(instance, "Offline", "shutdown")
            instance.process = "stopped"
            if instance is self.leader:
                self.elect()

    @change
    def start(self, *names):
        """Starts dead instances, whose uptime begins again, and thaws frozen ones."""
        for instance in self._named(*names):
            if instance.state != "Expelled" and not instance.running:
                if instance.process != "frozen":
                    instance.started, instance.routes = self.now, {}
                instance.process = "running"
        if not self.leader.running:
            self.elect()
        for instance in self.instances.values():
            if self.has_quorum and instance.running and instance.state == "Offline":
                instance.incarnation += 1
                self._declare(instance, "Online", "wakeup")

    thaw = start

    @change
    def switch_master(self, name):
        instance = self.instances[name]
        instance.replicaset.master, instance.replicaset.target_master = instance, None
        self.commit()

    @change
    def make_writable(self, name, writable=True):
        self.instances[name].writable = writable

    @change
    def break_link(self, name, broken=True):
        """This replica stops following its master, and both stay Online."""
        self.instances[name].link_broken = broken

    @change
    def lag(self, name, seconds):
        self.instances[name].lag = seconds

    @change
    def fill_memory(self, name, free_in_slabs=0.0):
        """As when inserts begin to fail: all is claimed, but 14 MiB that was claimed for indexes lies unused.

        `free_in_slabs` is the part of the quota that deleted rows have left behind.
        """
        for instance in self._named(name):
            instance.free_in_slabs = int(instance.memory * free_in_slabs)
            used = instance.memory - (14 << 20) - instance.free_in_slabs
            instance.quota_percent, instance.arena_percent = 100, 100 * used / instance.memory

    @change
    def crash(self, name, times=1):
        """Kills an instance and has it Online again, before anyone has looked."""
        instance = self.instances[name]
        instance.incarnation, instance.started = instance.incarnation + times, self.now
        self.commit()

    @change
    def expel_by_force(self, name):
        """The last member of a replicaset, while it is Offline. Its buckets can never leave, so this never ends."""
        instance = self.instances[name]
        instance.target_state, instance.reason = "Expelled", "expel"
        instance.replicaset.state, instance.replicaset.weight = "to-be-expelled", 0
        self.commit()
