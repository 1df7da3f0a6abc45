"""A made-up Picodata 26.1 cluster: its buckets, tables and traffic, and its answers."""

import dataclasses
import itertools
import json
import random
import re
from collections import Counter

from standin import pages, system_tables
from standin.membership import Membership, change
from standin.placement import Placement
from standin.topology import VERSION, Table, Tier

NO_ANSWER = {"running": None, "frozen": "timeout", "stopped": "refused", "killed": "refused"}


def bucket_targets(tier):
    """Whole numbers of buckets in proportion to the weights, adding up to the tier's count."""
    reached = list(itertools.accumulate(replicaset.weight for replicaset in tier.replicasets))
    ends = [0, *(round(tier.bucket_count * weight / reached[-1]) for weight in reached)]
    return {each: end - start for each, (start, end) in zip(tier.replicasets, itertools.pairwise(ends), strict=True)}


class Synthetic(Membership):
    """One tier of `instances` at `factor`, unless `tiers` lists them. `tables` is a count, or names or `Table`s."""

    def __init__(self, instances=4, factor=2, tables=1, *, tiers=None, rows=200_000, seed=0, uptime=3600, **tier):
        super().__init__(seed)
        self.tables, self.schema_version, self.pending_table = {}, 12, None
        self.pending_change = None
        self.frames, self._table_ids, self._load_since = [], itertools.count(1025), 0
        for wanted in tiers or [Tier(instances=instances, factor=factor, **tier)]:
            self._add_tier(dataclasses.replace(wanted, replicasets=[], homes={}), uptime)
        self._seat_voters()
        self.leader = self.voters[0]
        if isinstance(tables, int):
            tables = ["products", *(f"table_{number:04}" for number in range(2, tables + 1))][:tables]
        for table in tables:
            self.create_table(Table(table, rows) if isinstance(table, str) else table)

    @classmethod
    def from_audit(cls, recording):
        """The cluster of an audit-*.json.gz recording, with its owners and its rows bucket by bucket."""
        sql = recording["sql"]
        instances = sql["SELECT * FROM _pico_instance"]["rows"]
        cluster = cls(len(instances), tables=0)
        tier = cluster.tiers["default"]
        by_uuid = {row[column]: cluster.replicasets[row[3]] for row in instances for column in (1, 4)}
        for span in json.loads(sql["SELECT _pico_bucket('default')"]["rows"][0][0]):
            buckets = range(span["bucket_id_start"], span["bucket_id_end"] + 1)
            tier.homes.update(dict.fromkeys(buckets, by_uuid[span["current_replicaset_uuid"]]))
        for replicaset, buckets in tier.buckets_by_home().items():
            replicaset.buckets = set(buckets)
        for query, answer in sql.items():
            if audited := re.search(r"FROM (\w+) WHERE bucket_id", query):
                table = cluster.tables.get(audited[1]) or cluster.create_table(audited[1], rows=0)
                for master, bucket, rows in answer["rows"]:
                    table.placement.add(by_uuid[master], int(bucket), int(rows))
        return cluster

    def _add_tier(self, tier, uptime):
        self.tiers[tier.name] = tier
        for _ in range(tier.instances):
            self._add_instance(tier, uptime)
        for replicaset, weight in zip(tier.replicasets, tier.weights, strict=False):
            replicaset.weight, replicaset.weight_origin = weight, "user"
        self._bootstrap(tier)

    def _bootstrap(self, tier):
        if tier.bootstrapped or not any(replicaset.weight for replicaset in tier.replicasets):
            return
        owners = [replicaset for replicaset, count in bucket_targets(tier).items() for _ in range(count)]
        if tier.scattered:
            self.rng.shuffle(owners)
        tier.homes = dict(enumerate(owners, 1))
        for bucket, replicaset in tier.homes.items():
            replicaset.buckets.add(bucket)

    def _tier(self, name):
        default = next((tier for tier in self.tiers.values() if tier.bucket_count), next(iter(self.tiers.values())))
        return self.tiers[name] if name else default

    # Growing and shrinking

    @change
    def join(self, count=1, tier=None, uptime=0):
        """Adds instances and returns their names. A replicaset that they complete is empty until `rebalance`."""
        tier = self._tier(tier)
        names = [self._add_instance(tier, uptime).name for _ in range(count)]
        self._bootstrap(tier)
        self._seat_voters()
        self.commit()
        return names

    @change
    def drain(self, name):
        """Begins to expel a replicaset: its weight is 0, and it keeps its buckets until they are moved."""
        replicaset = self.replicasets[name]
        replicaset.state, replicaset.weight = "to-be-expelled", 0
        replicaset.master.target_state = "Expelled"
        self.commit()

    @change
    def expel(self, *names):
        """Expels instances. The last member of a replicaset hands over its buckets first."""
        for instance in self._named(*names):
            replicaset = instance.replicaset
            if replicaset.present == [instance]:
                self.drain(replicaset.name)
                self.rebalance(replicaset.tier.name)
                replicaset.state = "expelled"
            self._declare(instance, "Expelled", "expel")
            instance.process = "stopped"
            if instance is self.leader:
                self.elect()

    @change
    def set_weight(self, name, weight):
        self.set(name, weight=weight, weight_origin="user")

    # Buckets

    @change
    def move_buckets(self, source, target, count):
        """Moves the source's lowest buckets with their rows. Like the real thing, it leaves the Raft log alone."""
        source, target = self.replicasets[source], self.replicasets[target]
        buckets = sorted(source.buckets)[:count]
        for table in self.tables.values():
            if buckets and table.placement and table.placement.tier is source.tier:
                table.placement.move(source, target, buckets)
        source.buckets.difference_update(buckets)
        target.buckets.update(buckets)
        source.tier.homes.update(dict.fromkeys(buckets, target))

    @change
    def rebalance(self, tier=None, limit=None):
        """Moves buckets towards the weights: all that must move, or at most `limit`."""
        tier = self._tier(tier)
        if not tier.bootstrapped:
            return
        targets, left = bucket_targets(tier), tier.bucket_count if limit is None else limit
        for source, target in itertools.permutations(tier.replicasets, 2):
            count = min(left, len(source.buckets) - targets[source], targets[target] - len(target.buckets))
            if count > 0:
                self.move_buckets(source.name, target.name, count)
                left -= count

    @change
    def lose_buckets(self, name, count=5):
        replicaset = self.replicasets[name]
        replicaset.buckets.difference_update(sorted(replicaset.buckets)[:count])

    @change
    def double_buckets(self, owner, other, count=5):
        self.replicasets[other].buckets.update(sorted(self.replicasets[owner].buckets)[:count])

    @change
    def stale_router(self, *names, wrong=0):
        """These routers (by default all) keep today's maps, with the first `wrong` buckets sent somewhere else."""
        for tier in self.tiers.values():
            routes = dict(tier.homes)
            for bucket in list(routes)[:wrong]:
                routes[bucket] = next((r for r in tier.replicasets if r is not routes[bucket]), routes[bucket])
            for instance in self._named(*names):
                instance.routes[tier] = routes

    @change
    def refresh_routers(self, *names):
        for instance in self._named(*names):
            instance.routes = {}

    # Tables and rows

    @change
    def create_table(self, table, **fields):
        """Takes a `Table`, or a name and a `Table`'s fields."""
        table = self.begin_ddl(table, **fields)
        self.finish_ddl()
        return table

    @change
    def begin_ddl(self, table="orders", **fields):
        """A CREATE TABLE that stays pending until `finish_ddl`."""
        table = Table(table, **fields) if isinstance(table, str) else dataclasses.replace(table)
        table.id, table.schema_version, table.operable = next(self._table_ids), self.schema_version + 1, False
        if not table.is_global:
            table.tier = self._tier(table.tier).name
            table.placement = Placement(random.Random(self.rng.random()), self.tiers[table.tier])
        self.tables[table.name] = self.pending_table = table
        self.commit()
        return table

    @change
    def begin_change(self, kind, table="products"):
        """A "truncate_table" or "drop_table" that stays pending."""
        self.pending_change = [kind, self.tables[table].id, 1]
        self.commit()

    @change
    def finish_ddl(self):
        table, self.pending_table = self.pending_table, None
        table.operable, self.schema_version = True, table.schema_version
        if table.placement:
            self.insert(table.name, table.rows)
        self.commit()

    @change
    def drop_table(self, name):
        del self.tables[name]
        self.schema_version += 1
        self.commit()

    @change
    def insert(self, table, rows):
        placement = self.tables[table].placement
        placement.insert(rows, {replicaset: len(replicaset.buckets) for replicaset in placement.tier.replicasets})

    @change
    def misplace_rows(self, owner, holder, buckets=500, table="products"):
        """The rows of the owner's lowest buckets turn out to be stored on the holder. Returns their number."""
        owner, placement = self.replicasets[owner], self.tables[table].placement
        before = placement.rows[owner]
        placement.by_bucket()
        placement.move(owner, self.replicasets[holder], sorted(owner.buckets)[:buckets])
        return before - placement.rows[owner]

    @change
    def skew_key(self, name, rows, table="products"):
        """Adds rows that share one value of a sharding key that is not unique, and so one bucket."""
        replicaset = self.replicasets[name]
        self.tables[table].sharded_by = "category"
        self.tables[table].placement.add(replicaset, min(replicaset.buckets), rows)
        self.schema_version += 1
        self.commit()

    def rows(self, table="products"):
        """The truth: stored rows by replicaset name."""
        return Counter({each.name: rows for each, rows in self.tables[table].placement.rows.items()})

    # Traffic and time

    @change
    def traffic(self, name, reads=0, writes=0, failed_writes=0, blocks=0):
        """Statements that a replicaset has just served."""
        self.replicasets[name].failed_writes += failed_writes
        self.replicasets[name].blocks += blocks
        self.replicasets[name].reads += reads
        self.replicasets[name].writes += writes

    @change
    def answer(self, name, queries, failed=0, seconds_each=0.002):
        """Queries that an instance has just answered as a router."""
        instance = self.instances[name]
        instance.queries += queries
        instance.failed_queries += failed
        instance.query_seconds += queries * seconds_each

    @change
    def load(self, name, reads=0, writes=0):
        """Statements that a replicaset serves each second from now on."""
        for replicaset in self.replicasets.values():
            replicaset.reads, replicaset.writes = self.served(replicaset)
        self._load_since = self.now
        self.replicasets[name].reads_per_second, self.replicasets[name].writes_per_second = reads, writes

    def served(self, replicaset):
        seconds = self.now - self._load_since
        return (
            replicaset.reads + replicaset.reads_per_second * seconds,
            replicaset.writes + replicaset.writes_per_second * seconds,
        )

    @change
    def advance(self, seconds):
        self.skipped += seconds

    # Answers

    def frame(self, after=10, event=""):
        """Lets `after` seconds pass (but not before the first frame), then records what every instance answers."""
        if self.frames:
            self.advance(after)
        instances = []
        for instance in self.instances.values():
            sql = http = {"no_answer": NO_ANSWER[instance.process]}
            if instance.running:
                sql = system_tables.answers(self, instance)
                http = {path: render(self, instance) for path, render in pages.PAGES.items()}
            instances.append({"name": instance.name, "addresses": instance.addresses, "sql": sql, "http": http})
        self.frames.append({"at": self.now, "event": event, "truth": {}, "instances": instances})
        return self.frames[-1]

    def recording(self):
        """The frames taken so far, or one taken now, as a recording."""
        frames = list(self.frames) or [self.frame()]
        return {"system": "picodata", "version": VERSION, "story": "A made-up cluster.", "frames": frames}
