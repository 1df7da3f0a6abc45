"""What a gate says."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Obstacle(NamedTuple):
    why: str  # a sentence
    step: str = ""  # what would remove it
    certain: bool = True  # false if it is only that something could not be read


def unreadable(why: str, step: str = "") -> Obstacle:
    return Obstacle(why, step, certain=False)


@dataclass(frozen=True)
class Answer:
    obstacles: tuple[Obstacle, ...] = ()
    remarks: tuple[str, ...] = ()  # worth knowing, but not in the way

    @classmethod
    def of(cls, obstacles: Iterable[Obstacle], remarks: Iterable[str] = ()) -> "Answer":
        """Each obstacle once, with the certain ones first."""
        return cls(tuple(sorted(dict.fromkeys(obstacles), key=lambda each: not each.certain)), tuple(remarks))

    @property
    def verdict(self) -> Literal["yes", "no", "unknown"]:
        if not self.obstacles:
            return "yes"
        return "no" if any(obstacle.certain for obstacle in self.obstacles) else "unknown"
