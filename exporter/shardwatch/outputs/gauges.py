"""The shape of a metric that describes the cluster. The checks' own gauges come from the catalogue.

Every module of this package whose name ends in `_gauges` is loaded, and adds its own.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from shardwatch.model import Subject
from shardwatch.snapshot import Snapshot

PREFIX = "shardwatch_"

# The subject, the value, then a value for each of the gauge's extra labels. A value of None is left out.
Sample = tuple[Subject, float | None, *tuple[str, ...]]
Sampling = Callable[[Snapshot], Iterable[Sample]]
Series = tuple[dict[str, str], float]  # labels and value


class Family(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Gauge:
    name: str  # without the prefix; one that ends in _total is a counter
    help: str
    subject: str  # for the docs: cluster, tier, replicaset, instance or table
    labels: tuple[str, ...]
    sample: Sampling
    always: bool  # also while the cluster cannot be read


GAUGES: list[Gauge] = []


def gauge(name: str, subject: str, *labels: str, always: bool = False) -> Callable[[Sampling], Sampling]:
    """Export what the function yields, with its docstring as the help text."""

    def register(sample: Sampling) -> Sampling:
        GAUGES.append(Gauge(name, " ".join((sample.__doc__ or "").split()), subject, labels, sample, always))
        return sample

    return register
