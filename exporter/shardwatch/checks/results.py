"""What a check can say of one subject."""

from enum import Enum, auto
from types import MappingProxyType
from typing import Final, NamedTuple

from shardwatch.advice import Facts


class Measure(NamedTuple):
    """The check's number. `facts` fill in its sentences, and may be left out when all is well.

    A text fact may become a label, so it must not hold a number that changes from poll to poll.
    """

    value: float
    facts: Facts = MappingProxyType({})
    # The instances whose word shows the fault: it cannot end while one of them is silent. A check of an instance or a
    # router has that one, unless it names others.
    witnesses: tuple[str, ...] | None = None
    fix: str = ""  # a template for the next step, where neither the check nor the system can have it ready
    settling: bool = False  # routine work may explain it, so it is shown but its alert's hold does not begin yet


class Unknown(NamedTuple):
    """It could not be judged. An open finding stays open."""

    why: str
    standing: bool = False  # it never can be for this subject, however well the cluster is and whatever we are granted


class GaveWay(NamedTuple):
    """A worse fault has taken this one's place. The gauge reads 0, and the finding ends if that one is open."""

    to: str  # a check's name


class NotApplicable(Enum):
    """The subject cannot have this fault. There is no gauge, and an open finding ends."""

    NOT_APPLICABLE = auto()


NOT_APPLICABLE: Final = NotApplicable.NOT_APPLICABLE
WELL: Final = Measure(0)
Result = Measure | Unknown | GaveWay | NotApplicable
