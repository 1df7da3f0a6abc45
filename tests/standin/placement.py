"""Where the rows of a sharded table are, as a hash function would spread them."""

import math
from collections import Counter, defaultdict


def binomial(rng, trials, chance):
    if chance > 0.5:
        return trials - binomial(rng, trials, 1 - chance)
    if chance <= 0:
        return 0
    variance = trials * chance * (1 - chance)
    if variance > 30:
        return min(trials, max(0, round(rng.gauss(trials * chance, math.sqrt(variance)))))
    # Exact for small counts: jump from one success to the next.
    successes = position = 0
    while (position := position + 1 + int(math.log(1 - rng.random()) / math.log(1 - chance))) <= trials:
        successes += 1
    return successes


def deal(rng, rows, shares):
    """Splits rows at random among the keys of `shares`, in proportion to its whole-number values."""
    dealt, left = Counter(), sum(shares.values())
    for key, share in shares.items():
        if share:
            dealt[key] = binomial(rng, rows, share / left)
            rows, left = rows - dealt[key], left - share
    return dealt


class Placement:
    """Rows per replicaset. They are split per bucket only on demand: thousands of tables could not afford it."""

    def __init__(self, rng, tier):
        self.rng, self.tier = rng, tier
        self.rows = Counter()
        self._by_bucket = None

    def by_bucket(self):
        """Replicaset -> bucket id -> rows stored there, whoever owns the bucket."""
        if self._by_bucket is None:
            self._by_bucket = defaultdict(Counter)
            for replicaset, buckets in self.tier.buckets_by_home().items():
                self._by_bucket[replicaset] = deal(self.rng, self.rows[replicaset], dict.fromkeys(buckets, 1))
        return self._by_bucket

    def add(self, replicaset, bucket, rows):
        self.by_bucket()[replicaset][bucket] += rows
        self.rows[replicaset] += rows

    def insert(self, rows, shares):
        dealt = deal(self.rng, rows, shares)
        self.rows.update(dealt)
        if self._by_bucket is not None:
            for replicaset, buckets in self.tier.buckets_by_home().items():
                self._by_bucket[replicaset].update(deal(self.rng, dealt[replicaset], dict.fromkeys(buckets, 1)))

    def move(self, source, target, buckets):
        """Call it while the source still owns the buckets."""
        if self._by_bucket is None:
            moved = binomial(self.rng, self.rows[source], min(1, len(buckets) / len(source.buckets)))
        else:
            taken = {bucket: self._by_bucket[source].pop(bucket, 0) for bucket in buckets}
            self._by_bucket[target].update(taken)
            moved = sum(taken.values())
        self.rows[source] -= moved
        self.rows[target] += moved
