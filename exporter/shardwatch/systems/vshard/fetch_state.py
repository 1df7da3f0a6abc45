"""Asks each instance for its state, and for the configs that it holds."""

import asyncio
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from shardwatch.addresses import Endpoint
from shardwatch.systems import attempt
from shardwatch.systems.scheduler import Read, Scheduler
from shardwatch.systems.vshard import requests
from shardwatch.systems.vshard.answers import DEFAULT_ROUTER, STORAGE, Answer, Function
from shardwatch.systems.vshard.replies import Config, RouterInfo, State
from shardwatch.systems.vshard.requests import (
    BUCKET_COUNT,
    FUNCTION,
    ROUTER_INFO,
    STORAGE_INFO,
    STORAGE_PROBE,
    Question,
    ask,
)
from shardwatch.transports import BadReply, Network, Request, RequestError, ServerError


class _ConfigSource(NamedTuple):
    answer: Answer
    role: str
    key: Hashable  # the config's digest, so that one instance is asked for all that share it; else the address


class StateFetcher:
    def __init__(self, network: Network, scheduler: Scheduler, slow_period: float) -> None:
        self._network = network
        self._last: dict[Endpoint, Answer] = {}
        # Without our current function, an instance is asked in both roles at this period, and else in its last ones.
        self._all_roles: Read[Answer] = scheduler.declare("state", period=slow_period)
        self._configs: Read[Config] = scheduler.declare("config", period=slow_period)
        self._config_keys: dict[Endpoint, list[Hashable]] = {}

    async def fetch(self, addresses: Iterable[Endpoint], brief: Collection[Endpoint]) -> dict[Endpoint, Answer]:
        """Those in `brief` are spared the stock calls that list the whole cluster."""
        answers = await asyncio.gather(*(self._answer(at, at in brief) for at in addresses))
        sources = {answer.at: list(_config_sources(answer, answer.at in brief)) for answer in answers}
        first = {source.key: source for each in reversed(sources.values()) for source in each}
        # The old function has no digest to show a change by, so a failover or a new replicaset has to.
        masters = frozenset(answer.at for answer in answers if answer.writable)
        await asyncio.gather(*(self._refresh_config(source, masters) for source in first.values()))
        self._config_keys |= {at: [source.key for source in each] for at, each in sources.items()}
        return {answer.at: replace(answer, configs=self._configs_of(sources[answer.at])) for answer in answers}

    def retain(self, addresses: Collection[Endpoint]) -> None:
        self._last = {at: answer for at, answer in self._last.items() if at in addresses}
        self._all_roles.retain(addresses)
        self._config_keys = {at: keys for at, keys in self._config_keys.items() if at in addresses}
        self._configs.retain({key for keys in self._config_keys.values() for key in keys})

    async def _answer(self, at: Endpoint, brief: bool) -> Answer:
        last = self._last.get(at)
        fetch = partial(_fetch_state, self._network, at, last, brief=brief)
        if last and last.info and not self._all_roles.due(at):
            answer = await fetch(all_roles=False)
            if (answer.process, answer.function) != (last.process, last.function):
                self._all_roles.invalidate(at)
        else:
            outcome = await self._all_roles.run(partial(fetch, all_roles=True), at)
            assert outcome.value is not None  # a failure is part of the answer
            answer = outcome.value
        self._last[at] = answer
        return answer

    async def _refresh_config(self, source: _ConfigSource, masters: Hashable) -> None:
        answer, role, key = source

        async def fetch() -> Config:
            config = await ask(self._network, answer.at, requests.config(role))
            if answer.function is Function.CURRENT and config.digest != key:
                raise RequestError("the config changed while it was read")
            return config

        version = None
        if answer.function is Function.OLD:
            version = (answer.process, masters, frozenset(answer.replicasets(role)))
        await self._configs.refresh(fetch, key, version=version)

    def _configs_of(self, sources: list[_ConfigSource]) -> dict[str, Config]:
        configs = {}
        for answer, role, key in sources:
            outcome = self._configs.outcome(key)
            if outcome and (config := outcome.last_value):
                configs[role if answer.function is Function.CURRENT else _role_of_old(answer, config)] = config
        return configs


def _config_sources(answer: Answer, brief: bool) -> Iterator[_ConfigSource]:
    if answer.function is Function.OLD and answer.can_be_asked and not brief and answer.state.bucket_count:
        yield _ConfigSource(answer, STORAGE, answer.at)
    if answer.storage and answer.storage.config:
        yield _ConfigSource(answer, STORAGE, answer.storage.config)
    for name, router in answer.routers.items():
        if router.config:
            yield _ConfigSource(answer, name, router.config)


def _role_of_old(answer: Answer, config: Config) -> str:
    """The old function gives the storage's config if there is one, and does not say so."""
    stores = answer.storage or (not answer.routers and answer.own_replicaset(config.replicasets))
    return STORAGE if stores else DEFAULT_ROUTER


async def _fetch_state(network: Network, at: Endpoint, last: Answer | None, *, all_roles: bool, brief: bool) -> Answer:
    started, usual = network.now(), None if all_roles else last
    if usual and usual.function is Function.MISSING:
        state: State | RequestError = usual.errors[FUNCTION]
    else:
        state = await attempt(ask(network, at, requests.STATE))

    if isinstance(state, State) and state.info:
        answer = Answer(at, network.now(), state, Function.CURRENT)
    elif isinstance(state, State):
        answer = Answer(at, started, state, Function.OLD, prefix=last.prefix if last else "_G.")
        answer = await _with_stock_calls(network, answer, _vshard_calls(usual, state, lists_cluster=not brief))
    elif isinstance(state, ServerError | BadReply):
        answer = Answer(at, started, errors={FUNCTION: state}, prefix=last.prefix if last else "_G.")
        # Without any function, only vshard.storage.info tells whether a replicaset is locked.
        calls = _vshard_calls(usual, State(), lists_cluster=all_roles or not brief)
        if usual and usual.may_not_probe:
            answer = replace(answer, errors={**answer.errors, STORAGE_PROBE: usual.errors[STORAGE_PROBE]})
            calls = [name for name in calls if name != STORAGE_INFO]
        # Nothing has told us whether it is disabled, so info() has to wait for the probe.
        calls = [STORAGE_PROBE if name == STORAGE_INFO else name for name in calls]
        answer = await _with_stock_calls(network, answer, calls)
    else:
        return Answer(at, started, errors={"box.info": state})
    seconds = answer.time - started if last and last.info else None
    return replace(answer, seconds=seconds, served_writes=_served_writes(answer, last))


def _vshard_calls(usual: Answer | None, told: State, *, lists_cluster: bool) -> list[str]:
    """With no `usual` answer to go by, it may be a storage, a router or both."""
    as_storage = lists_cluster and (usual is None or usual.storage or usual.disabled or not usual.routers)
    as_router = usual is None or usual.routers or (lists_cluster and not usual.storage)
    # From vshard 0.1.40, info() of a disabled storage or router makes it serve requests again.
    return ([STORAGE_INFO] if as_storage and not told.disabled else []) + ([BUCKET_COUNT] if as_router else [])


async def _with_stock_calls(network: Network, answer: Answer, vshard_calls: list[str]) -> Answer:
    basics: list[Question[Any]] = [requests.BOX_INFO, requests.SLAB_INFO, requests.BOX_STAT]
    results, prefix = await _ask_vshard(network, answer.at, basics, vshard_calls, answer.prefix)
    time = network.now()
    if safe_calls := _safe_info_calls(results):
        more, prefix = await _ask_vshard(network, answer.at, [], safe_calls, prefix)
        results |= more

    errors = {name: result for name, result in results.items() if isinstance(result, RequestError)}
    replies = {name: result for name, result in results.items() if name not in errors}
    state = msgspec.structs.replace(
        answer.state,
        info=replies.get("box.info"),
        slab=replies.get("box.slab.info"),
        stat=replies.get("box.stat"),
        storage=replies.get(STORAGE_INFO),
        routers=_default_router(replies, errors),
    )
    answer = replace(answer, time=time, state=state, errors={**answer.errors, **errors}, prefix=prefix)
    return replace(answer, state=msgspec.structs.replace(state, disabled=True)) if _refuses_probe(answer) else answer


def _refuses_probe(answer: Answer) -> bool:
    """An instance that only routes raises the same error as a disabled storage."""
    routed = answer.replicasets(DEFAULT_ROUTER)
    only_routes = bool(answer.routers) and not answer.own_replicaset(routed)
    return requests.was_raised_in_lua(answer.errors.get(STORAGE_PROBE)) and not only_routes


def _safe_info_calls(results: Mapping[str, Any]) -> list[str]:
    """A disabled storage or router raises an error when asked to count its buckets, and is then left alone."""
    calls = []
    if STORAGE_PROBE in results and not isinstance(results[STORAGE_PROBE], RequestError):
        calls.append(STORAGE_INFO)
    count = results.get(BUCKET_COUNT)
    if isinstance(count, int | ServerError) and not requests.was_raised_in_lua(count):
        calls.append(ROUTER_INFO)
    return calls


async def _ask_vshard(
    network: Network, at: Endpoint, others: list[Question[Any]], names: list[str], prefix: str
) -> tuple[dict[str, Any], str]:
    """Tries vshard's functions under their other spelling if they are denied, and gives the spelling to go on with."""
    results = await _ask_all(network, at, [*others, *(requests.vshard_call(name, prefix) for name in names)])
    if not (denied := [name for name in names if requests.is_denial(results[name])]):
        return results, prefix
    other = "" if prefix else "_G."
    again = await _ask_all(network, at, [requests.vshard_call(name, other) for name in denied])
    return results | again, prefix if all(isinstance(result, RequestError) for result in again.values()) else other


async def _ask_all(network: Network, at: Endpoint, questions: list[Question[Any]]) -> dict[str, Any]:
    """Each parsed reply or its error, by the name of the request."""
    results: dict[str, Any] = {}
    asked: list[Request[list[Any]]] = [question.request for question in questions]
    for question, reply in zip(questions, await network.ask_all(at, asked), strict=True):
        try:
            results[question.request.name] = reply if isinstance(reply, RequestError) else question.parse(reply)
        except BadReply as error:
            results[question.request.name] = error.with_traceback(None)
    return results


def _default_router(replies: Mapping[str, Any], errors: Mapping[str, RequestError]) -> dict[str, RouterInfo]:
    if info := replies.get(ROUTER_INFO):
        return {DEFAULT_ROUTER: msgspec.structs.replace(info, bucket_count=replies.get(BUCKET_COUNT))}
    if BUCKET_COUNT in errors and any(
        requests.was_raised_in_lua(errors.get(name)) for name in (ROUTER_INFO, BUCKET_COUNT)
    ):
        return {DEFAULT_ROUTER: RouterInfo(replicasets=(), is_enabled=False)}
    return {}


def _served_writes(answer: Answer, last: Answer | None) -> float:
    """A replica counts the writes that it replays, too. They must not turn into load when it is promoted."""
    stat = answer.state.stat
    if stat and last and last.state.stat and last.process == answer.process:
        return last.served_writes + (stat.writes - last.state.stat.writes if answer.writable else 0)
    return stat.writes if stat and answer.writable else 0
