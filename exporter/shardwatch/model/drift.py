"""What the shards of one cluster should have in common, and where they do not."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple


class Aspect(StrEnum):
    SCHEMA = "schema"  # tables, columns, indexes and sharding keys
    CONFIG = "config"  # the cluster's members, masters and weights, as each node holds them
    SETTINGS = "settings"  # server settings that must agree
    VERSIONS = "versions"  # of extensions and modules


class Impact(IntEnum):
    """What a difference does to requests."""

    NONE = 0  # they work, if more slowly or with other results
    POSSIBLE = 1  # those that need the item fail, and we cannot tell whether any does
    PROVED = 2  # the cluster itself relies on the item, so they fail


class Item(NamedTuple):
    """One thing to compare, worded to fit in a sentence: Item("column", "note", "orders")."""

    kind: str  # such as "table", "column", "index", "setting" or "the master of"
    name: str = ""
    table: str = ""  # that it is part of

    def __str__(self) -> str:
        words = f"{self.kind} {self.name}".strip()
        return f"{words} of {self.table}" if self.table else words


# All that one holder has. A value is a short text, such as a column's type, or "" if there is no more to say.
View = Mapping[Item, str]


def table_item(name: str) -> Item:
    """A view must have this for each table. Where a table is absent, its parts are then not reported one by one."""
    return Item("table", name)


class Difference(NamedTuple):
    item: Item
    odd: tuple[str, ...]  # the holders that differ: instances, replicasets or shards
    found: str | None  # what they have; None if they lack the item
    others: tuple[str, ...]  # the holders that they are measured against
    usual: str | None
    impact: Impact = Impact.NONE
    fix: str = ""  # a template for the next step, if the system has one for this very difference


@dataclass(frozen=True, slots=True)
class Drift:
    """One aspect of a tier, compared. Keep the same object until a view changes."""

    differences: tuple[Difference, ...] = ()
    unread: tuple[str, ...] = ()  # holders that could not be compared, so that no difference is not yet good news
    changing: bool = False  # a server says that it is applying a change now, such as building an index


def representatives(digests: Mapping[str, Hashable]) -> dict[Hashable, str]:
    """One holder for each digest, whose details stand for all that share it. Empty if the digests agree."""
    chosen = {digest: holder for holder, digest in reversed(list(digests.items()))}
    return chosen if len(chosen) > 1 else {}


def compare(
    views: Mapping[str, View | None],
    *,
    impact: Callable[[Difference], Impact] = lambda _: Impact.NONE,
    reference: str | None = None,
    own_tables: bool = False,
) -> Drift:
    """Finds the odd ones out among the holders. A view that could not be read is None.

    The `reference` holder is right by definition; without one, the majority is. With `own_tables`, a table that no
    more than half of the holders have is their own business. Give holders with one digest the same view object.
    """
    unread = tuple(holder for holder, view in views.items() if view is None)
    if reference is not None and views.get(reference) is None:
        return Drift(unread=unread or (reference,))
    camps = _camps(views)
    if len(camps) < 2:
        return Drift(unread=unread)
    differences: list[Difference] = []
    for item in dict.fromkeys(item for view, _ in camps for item in view):
        holders = _holders_by_value(item, camps)
        if len(holders) > 1 and not (own_tables and _is_own_table(item, holders)):
            differences += _differences(item, holders, reference)
    return Drift(tuple(each._replace(impact=impact(each)) for each in differences), unread)


_Camp = tuple[View, list[str]]
_HoldersByValue = Mapping[str | None, list[str]]


def _camps(views: Mapping[str, View | None]) -> list[_Camp]:
    """Each distinct view with its holders, so that a thousand equal shards cost as much as one."""
    camps: list[_Camp] = []
    for holder, view in views.items():
        if view is None:
            continue
        holders = next((holders for seen, holders in camps if seen is view or seen == view), None)
        if holders is None:
            camps.append((view, [holder]))
        else:
            holders.append(holder)
    return camps


def _holders_by_value(item: Item, camps: list[_Camp]) -> _HoldersByValue:
    holders: dict[str | None, list[str]] = {}
    for view, names in camps:
        if not item.table or table_item(item.table) in view:
            holders.setdefault(view.get(item), []).extend(names)
    return holders


def _is_own_table(item: Item, holders: _HoldersByValue) -> bool:
    everyone = sum(map(len, holders.values()))
    return item == table_item(item.name) and 2 * len(holders.get(None, ())) >= everyone


def _differences(item: Item, holders: _HoldersByValue, reference: str | None) -> list[Difference]:
    def claim(value: str | None) -> tuple[bool, int, bool, bool]:
        # In a tie, to have a thing beats lacking it, and a plain one beats one with a remark, such as "invalid".
        return reference in holders[value], len(holders[value]), value is not None, value == ""

    usual = max(holders, key=claim)
    others = (reference,) if reference is not None and reference in holders[usual] else tuple(holders[usual])
    return [Difference(item, tuple(odd), found, others, usual) for found, odd in holders.items() if found != usual]
