"""What keeps us from seeing, where the operator can fix it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from shardwatch.addresses import Endpoint
from shardwatch.model import Failure, Gap
from shardwatch.systems import failure_of
from shardwatch.systems.vshard.answers import Answer, Function
from shardwatch.systems.vshard.commands import GRANTS
from shardwatch.systems.vshard.fetch_contents import Contents
from shardwatch.systems.vshard.members import Group, Member, Router, Shard
from shardwatch.systems.vshard.requests import (
    BUCKET_COUNT,
    FUNCTION,
    ROUTER_INFO,
    STORAGE_INFO,
    STORAGE_PROBE,
    is_denial,
)
from shardwatch.text.wording import listing
from shardwatch.transports import BadReply, LoginRefused, RequestError, ServerError

_SET_UP = f"Run the output of {GRANTS} on every router and every replicaset's master."
_ALLOW_PROBE = f"{_SET_UP} To do without its function, grant execute on _G.{STORAGE_PROBE} as it does."
_ALWAYS_NEEDED = ("box.info", "box.slab.info")


def failure(answers: Iterable[Answer]) -> Failure:
    """Why no instance described the cluster."""
    errors: dict[Endpoint, RequestError] = {}
    for answer in answers:
        refusals = [answer.errors.get(name) for name in ("box.info", ROUTER_INFO, STORAGE_INFO)]
        if any(map(is_denial, refusals)):
            errors[answer.at] = LoginRefused("the user may log in, but lacks the grants")
        elif not answer.can_be_asked:
            errors[answer.at] = list(answer.errors.values())[-1]
        else:
            garbled = (error for error in refusals if isinstance(error, BadReply))
            errors[answer.at] = next(garbled, BadReply(_why_no_vshard(answer)))
    return failure_of(errors)


def _why_no_vshard(answer: Answer) -> str:
    why = "it is not a configured vshard router or storage"
    if answer.function is Function.CURRENT:
        return why
    if answer.may_not_probe:
        return f"it is no router, and as a storage it needs the latest output of {GRANTS} to name the others"
    return f"{why}, or is a router that needs the latest output of `shardwatch grants vshard`"


def gaps(groups: Sequence[tuple[Group, Contents]], weights: Mapping[str, float]) -> Iterator[Gap]:
    yield from _failed_requests(error for group, contents in groups for error in _errors(group, contents))
    if any(contents.spaces_hidden for _, contents in groups):
        yield Gap("grant", "The user may not see the definitions of spaces.", _SET_UP)

    shards = [shard for group, _ in groups for shard in group.shards]
    yield from _missing_function(shards, weights)
    if idle := [router.member.name for group, _ in groups for router in group.routers if _has_no_role(router)]:
        what = f"vshard is not configured on {listing(idle)}."
        yield Gap("address", what, "If that is a router, read its log. If not, take it out of the addresses.")
    if hidden := [shard.name for shard in shards if not any(member.at for member in shard.members)]:
        yield Gap("address", f"No TCP address is known for {listing(hidden)}.", "Add a router to the addresses.")


def _missing_function(shards: Sequence[Shard], weights: Mapping[str, float]) -> Iterator[Gap]:
    members = (member for shard in shards for member in shard.members)
    answers = {member.name: member.answer for member in members if member.answer and member.answer.info}
    without = [name for name, answer in answers.items() if answer.function is Function.MISSING]
    if unprobed := [name for name, answer in answers.items() if answer.may_not_probe]:
        what = (
            f"Neither {FUNCTION} nor {STORAGE_PROBE} can be called on {listing(unprobed)}, so it is not known "
            "whether vshard is disabled, locked or rebalancing there."
        )
        yield Gap("function", what, _ALLOW_PROBE)
    # An operator who gives every weight in our config has chosen to do without the function.
    elif without and not all(shard.name in weights or shard.key in weights for shard in shards):
        what = f"{FUNCTION}, which gives weights and sizes, cannot be called on {listing(without)}."
        yield Gap("function", what, f"{_SET_UP} Or give every replicaset's weight under weights in the config.")


def _has_no_role(router: Router) -> bool:
    answer = router.member.answer
    return not router.was_a_router and answer is not None and answer.function is Function.CURRENT and not answer.roles


def other_cluster(strangers: Sequence[Endpoint]) -> Iterator[Gap]:
    if strangers:
        what = f"An instance of another cluster, with the same names, answers at {listing(map(str, strangers))}."
        yield Gap("address", what, "Give each cluster its own entry in the config.")


def _errors(group: Group, contents: Contents) -> Iterator[tuple[Member, str, RequestError]]:
    """The failed requests that matter. Each instance is asked in both roles, and may refuse the one that it lacks."""
    for shard in group.shards:
        reading = contents.schemas[shard.name]
        for member in shard.members:
            yield from _errors_of(member, (*_ALWAYS_NEEDED, STORAGE_INFO))
            if member.answer and not (member.answer.may_not_probe or member.answer.disabled):
                yield from _errors_of(member, (STORAGE_PROBE,))
            if member.at and member.at in contents.bucket_errors:
                yield member, "_bucket", contents.bucket_errors[member.at]
            if reading.error and shard.answers and member.answer is shard.answers[0]:
                yield member, "_vspace", reading.error
            if member.info and reading.schema and reading.schema.bucket_space is None:
                yield member, "_bucket", ServerError("42", "it is hidden")
    for member in group.other_members:
        if not (member.answer and member.answer.storage):
            routes = bool(member.answer and member.answer.routers)
            yield from _errors_of(member, (*_ALWAYS_NEEDED, BUCKET_COUNT if routes else ROUTER_INFO))


def _errors_of(member: Member, requests: Iterable[str]) -> Iterator[tuple[Member, str, RequestError]]:
    if member.answer and member.answer.errors and not member.answer.unreachable:
        errors = member.answer.errors
        yield from ((member, request, errors[request]) for request in requests if request in errors)


def _failed_requests(errors: Iterable[tuple[Member, str, RequestError]]) -> Iterator[Gap]:
    denied: defaultdict[str, list[str]] = defaultdict(list)  # instances, by request
    refused, garbled, failing, shut_out = [], [], [], []
    for member, request, error in errors:
        if is_denial(error):
            denied[request].append(member.name)
        elif isinstance(error, LoginRefused):
            refused.append(member.name)
        elif isinstance(error, BadReply):
            garbled.append(f"{member.name}: {error}")
        elif request in (STORAGE_INFO, STORAGE_PROBE, ROUTER_INFO) and isinstance(error, ServerError):
            failing.append(f"{request} on {member.name}")
        elif request == "box.info":
            shut_out.append(f"{member.name} runs, and cannot be read: {error}.")
    if refused:
        yield Gap("login", f"The login is refused on {listing(dict.fromkeys(refused))}.", _SET_UP)
    if denied:
        names = dict.fromkeys(name for names in denied.values() for name in names)
        yield Gap("grant", f"The user may not read {listing(denied)} on {listing(names)}.", _SET_UP)
    if garbled:
        yield Gap("reply", f"A reply cannot be read from {garbled[0]}.", "Report it with `shardwatch record`.")
    if failing:
        step = f"{_SET_UP} If that does not help, see that vshard is configured there."
        yield Gap("error", f"An error is all that comes of {listing(failing)}.", step)
    if shut_out:
        yield Gap("connection", shut_out[0], "Look at its log and its load, or raise timeout in the config.")


def blind_spots(contents: Iterable[Contents]) -> dict[str, str]:
    blind = {"weights": f"the weights or locks are not known: run the output of {GRANTS}"}
    for each in contents:
        all_read = None not in each.replicasets.values()
        if each.tables and each.sizes is None:
            blind["tables"] = f"sizes need the function of {GRANTS}"
        if all_read and each.bucket_count is None:
            blind["buckets"] = "the bucket count is not known: add a router to the addresses"
        elif all_read and (each.census.lost is None or each.census.doubled is None):
            blind["buckets"] = "some ids are in doubt, and only the master of every replicaset can settle that"
    return blind
