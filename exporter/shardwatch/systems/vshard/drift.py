"""What each replicaset, storage and router holds that should be the same on all, as views to compare."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from shardwatch.model import Buckets, Sizes
from shardwatch.model.drift import Aspect, Difference, Drift, Impact, Item, View, compare, table_item
from shardwatch.settings import TableFilter
from shardwatch.systems.vshard.answers import STORAGE, Function
from shardwatch.systems.vshard.members import Group, Member
from shardwatch.systems.vshard.replies import Config
from shardwatch.systems.vshard.schema import IndexOptions, IndexRow, Schema, Space

_REPLICASET, _MASTER = "replicaset", "the master of"
_SHARDING_KEY, _SHARDING_FUNCTION = "sharding key", "sharding function"


def compare_schemas(schemas: Sequence[tuple[str, Schema | None]], admitted: TableFilter) -> Drift:
    """A space that is not sharded may be one replicaset's own, so it is compared only if all of them have it."""
    distinct = list(dict.fromkeys(schema for _, schema in schemas if schema))
    if len(distinct) < 2:
        return Drift(unread=tuple(name for name, schema in schemas if schema is None))
    names = {table.name for schema in distinct for table in schema.tables}
    names.update(name for name in set.intersection(*({*each.spaces} for each in distinct)) if not name.startswith("_"))
    compared = sorted(filter(admitted.admits, names))
    keys = all(schema.keys_known for schema in distinct)
    functions = all(schema.functions_known for schema in distinct)

    def view(schema: Schema) -> View:
        spaces = (schema.spaces[name] for name in compared if name in schema.spaces)
        return {item: value for space in spaces for item, value in _space_items(space, keys=keys, functions=functions)}

    views = {schema: view(schema) for schema in distinct}
    return compare({name: views[schema] if schema else None for name, schema in schemas}, impact=_schema_impact)


def _space_items(space: Space, *, keys: bool, functions: bool) -> Iterator[tuple[Item, str]]:
    table, fields = space.row.name, space.row.format
    yield table_item(table), ""
    yield Item("engine", "", table), space.row.engine
    yield Item("replication", "", table), "synchronous" if space.is_sync else "asynchronous"
    # Rows move between replicasets as plain arrays, so a field's position matters as much as its type.
    for position, field in enumerate(fields, 1):
        nullable = "nullable " if field.is_nullable else ""
        yield Item("field", field.name, table), f"{nullable}{field.type} at position {position}"
    for index in space.indexes:
        yield Item("index", index.name, table), _index_text(index, [field.name for field in fields])
    if keys and space.sharding_key is not None:
        yield Item(_SHARDING_KEY, "", table), f"({', '.join(space.sharding_key)})"
    if functions and space.sharding_function is not None:
        yield Item(_SHARDING_FUNCTION, "", table), space.sharding_function


def _index_text(index: IndexRow, field_names: list[str]) -> str:
    def name(number: int) -> str:
        return field_names[number] if 0 <= number < len(field_names) else f"field {number + 1}"

    parts = ", ".join(f"{name(part.field)}{part.path} {part.type}" for part in index.fields)
    unique = "unique " if (index.options or IndexOptions()).unique else ""
    return f"{unique}{index.type.lower()} ({parts})"


def _schema_impact(difference: Difference) -> Impact:
    return Impact.NONE if difference.item.kind in ("engine", "replication") else Impact.POSSIBLE


def with_proved_impact(
    drift: Drift, buckets: Mapping[str, Buckets | None], sizes: Sizes | None, *, uses_crud: bool
) -> Drift:
    """A replicaset fails every request for a space if it lacks it, or if crud finds it sharded otherwise there."""
    if not drift.differences or sizes is None:
        return drift
    owners = {name for name, held in buckets.items() if held and held.owned}
    rows = {each.table.name: each.rows for each in sizes.tables}

    def is_proved(difference: Difference) -> bool:
        item = difference.item
        is_lacking = item == table_item(item.name) and difference.found is None
        is_refused = uses_crud and item.kind in (_SHARDING_KEY, _SHARDING_FUNCTION)
        has_rows = (is_lacking or is_refused) and any(rows.get(item.table or item.name, ()))
        return has_rows and not owners.isdisjoint(difference.odd)

    differences = (each._replace(impact=Impact.PROVED) if is_proved(each) else each for each in drift.differences)
    return replace(drift, differences=tuple(differences))


def compare_instances(group: Group) -> dict[Aspect, Drift]:
    """An aspect that our function alone tells is left out where no instance has that function."""
    storages = [member for shard in group.shards for member in shard.members]
    everyone = list({member.name: member for member in (*storages, *(each.member for each in group.routers))}.values())
    drift = {}
    if configs := _compare_configs(group, storages):
        drift[Aspect.CONFIG] = configs
    if any(member.answer and member.answer.function is Function.CURRENT for member in everyone):
        drift[Aspect.SETTINGS] = _compare_named("setting", storages, "settings")
        drift[Aspect.VERSIONS] = _compare_named("module", everyone, "versions")
    return drift


def _compare_named(kind: str, members: Sequence[Member], field: str) -> Drift:
    """Only instances that have a thing are compared on it: a router need not load the modules that a storage does."""
    told = {member.name: getattr(member.answer.state, field) if member.answer else None for member in members}
    unread = tuple(member.name for member in members if member.info is None)
    values: dict[str, dict[str, View]] = {}
    distinct = {tuple(sorted(dict(entries).items())) for entries in told.values() if entries}
    for holder, entries in told.items() if len(distinct) > 1 else ():
        for name, value in dict(entries or ()).items():
            values.setdefault(name, {})[holder] = {Item(kind, name): value}
    return _joined([compare(views) for _, views in sorted(values.items())], unread)


def _compare_configs(group: Group, storages: Sequence[Member]) -> Drift | None:
    stored = {m.name: config for m in storages if m.answer and (config := m.answer.configs.get(STORAGE))}
    routed = {_as_router(each.member.name, stored): each.config for each in group.routers if each.config}
    held = stored | routed
    if not held:
        return None
    silent = [member for member in (*storages, *(each.member for each in group.routers)) if member.info is None]
    unread = tuple(dict.fromkeys(member.name for member in silent))
    distinct = list({id(config): config for config in held.values()}.values())
    if len(distinct) == 1:
        return Drift(unread=unread)
    views = _ConfigViews(group, distinct)
    # Addresses are left out, since routers and storages may rightly use different networks. Weights mean nothing to
    # a router, and a config that leaves the masters to be found agrees with any that names them.
    with_masters = {name: config for name, config in held.items() if views.names_masters(config)}
    return _joined(
        [_compare(held, views.members), _compare(with_masters, views.masters), _compare(stored, views.weights)], unread
    )


def _as_router(name: str, storages: Mapping[str, Config]) -> str:
    return f"the router on {name}" if name in storages else name


def _compare(configs: Mapping[str, Config], view_of: Callable[[Config], View]) -> Drift:
    views = {key: view_of(config) for key, config in {id(config): config for config in configs.values()}.items()}
    return compare({name: views[id(config)] for name, config in configs.items()}, impact=_config_impact)


def _config_impact(difference: Difference) -> Impact:
    return Impact.POSSIBLE if difference.item.kind in (_REPLICASET, _MASTER) else Impact.NONE


def _joined(drifts: Iterable[Drift], unread: tuple[str, ...]) -> Drift:
    return Drift(tuple(difference for drift in drifts for difference in drift.differences), unread)


class _ConfigViews:
    """The details of a replicaset are compared only if every config has it."""

    def __init__(self, group: Group, configs: Sequence[Config]) -> None:
        self._common = sorted(set.intersection(*({*config.replicasets} for config in configs)))
        self._names = {shard.key: shard.name for shard in group.shards}
        self._names |= {member.key: member.name for member in group.members}

    def names_masters(self, config: Config) -> bool:
        return all(config.replicasets[key].master for key in self._common)

    def members(self, config: Config) -> View:
        view = {Item(_REPLICASET, self._name(key)): "" for key in config.replicasets}
        members = (member for key in self._common for member in dict(config.replicasets[key].members))
        return view | {Item("member", self._name(member)): "" for member in members}

    def masters(self, config: Config) -> View:
        return {
            Item(_MASTER, self._name(key)): self._name(config.replicasets[key].master or "") for key in self._common
        }

    def weights(self, config: Config) -> View:
        view = {Item("the shard index"): str(config.shard_index)}
        for key in self._common:
            replicaset = config.replicasets[key]
            view[Item("the weight of", self._name(key))] = f"{replicaset.weight:g}" + ", locked" * replicaset.lock
        return view

    def _name(self, key: str) -> str:
        return self._names.get(key, key)
