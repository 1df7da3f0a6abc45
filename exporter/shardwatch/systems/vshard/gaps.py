"""What keeps us from seeing, where the operator can fix it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from shardwatch.addresses import Endpoint
from shardwatch.model import Failure, Gap
from shardwatch.systems import failure_of
from shardwatch.systems.vshard.inventory import Inventory
from shardwatch.systems.vshard.reading import BUCKET_COUNT, FUNCTION, ROUTER_INFO, STORAGE_INFO, Reading, is_denial
from shardwatch.systems.vshard.roster import Roster
from shardwatch.text.wording import listing
from shardwatch.transports import BadReply, LoginRefused, RequestError, ServerError

_SET_UP = "Run the output of `shardwatch grants vshard` on every router and every replicaset's master."
_ALWAYS_NEEDED = ("box.info", "box.slab.info", "_bucket", "_vspace", "_vindex", BUCKET_COUNT)


def failure(readings: list[Reading]) -> Failure:
    """Why no instance described the cluster."""
    errors: dict[Endpoint, RequestError] = {}
    for reading in readings:
        refusals = [reading.errors.get(name) for name in ("box.info", ROUTER_INFO, STORAGE_INFO)]
        if any(map(is_denial, refusals)):
            errors[reading.at] = LoginRefused("the user may log in, but lacks the grants")
        elif reading.lost:
            errors[reading.at] = list(reading.errors.values())[-1]
        else:
            garbled = (error for error in refusals if isinstance(error, BadReply))
            errors[reading.at] = next(garbled, BadReply("it is not a configured vshard router or storage"))
    return failure_of(errors)


def gaps(roster: Roster, inventory: Inventory, weights: Mapping[str, float]) -> Iterator[Gap]:
    """An operator who gives every weight in our config has chosen to do without the function."""
    denied: defaultdict[str, list[str]] = defaultdict(list)  # instances, by request
    refused, garbled, failing, without_function = [], [], [], []
    for seat in roster.seats:
        if seat.reading is None or seat.reading.silence:
            continue
        stores = seat.replicaset in roster.storages
        for request, error in _needed(seat.reading, stores):
            if is_denial(error):
                denied[request].append(seat.name)
            elif isinstance(error, LoginRefused):
                refused.append(seat.name)
            elif isinstance(error, BadReply):
                garbled.append(f"{seat.name}: {error}")
            elif isinstance(error, ServerError) and request in (STORAGE_INFO, ROUTER_INFO):
                failing.append(f"{request} on {seat.name}")
        if stores and FUNCTION in seat.reading.errors and not seat.reading.lost:
            without_function.append(seat.name)
    for key, schema in inventory.schemas.items():
        if schema.bucket_space is None:
            denied["_bucket"] += (seat.name for seat in roster.storages[key])
    if refused:
        yield Gap("login", f"The login is refused on {listing(refused)}.", _SET_UP)
    if denied:
        names = dict.fromkeys(name for names in denied.values() for name in names)
        yield Gap("grant", f"The user may not read {listing(denied)} on {listing(names)}.", _SET_UP)
    if inventory.spaces_hidden:
        yield Gap("grant", "The user may not see the definitions of spaces.", _SET_UP)
    if without_function and not weights.keys() >= roster.storages.keys():
        what = f"{FUNCTION}, which gives weights and sizes, cannot be called on {listing(without_function)}."
        yield Gap("function", what, f"{_SET_UP} Or give every replicaset's weight under weights in the config.")
    if garbled:
        yield Gap("reply", f"A reply cannot be read from {garbled[0]}.", "Report it with `shardwatch record`.")
    if failing:
        step = "Call it in that instance's console to see why. It needs vshard configured, and in a global variable."
        yield Gap("error", f"An error is all that comes of {listing(failing)}.", step)
    if hidden := [key for key, seats in roster.storages.items() if not any(seat.at for seat in seats)]:
        yield Gap("address", f"No TCP address is known for {listing(hidden)}.", "Add a router to the addresses.")


def _needed(reading: Reading, stores: bool) -> Iterator[tuple[str, RequestError]]:
    """The failed requests that matter. Each instance is asked in both roles, and may refuse the one that it lacks."""
    role = (STORAGE_INFO,) if stores else () if reading.storage else (ROUTER_INFO,)
    return ((name, reading.errors[name]) for name in (*_ALWAYS_NEEDED, *role) if name in reading.errors)


def blind_spots(inventory: Inventory) -> dict[str, str]:
    blind = {
        "weights": "the weights are not known: install the function of `shardwatch grants vshard`, or configure them"
    }
    if inventory.tables and inventory.sizes is None:
        blind["tables"] = "sizes need the function of `shardwatch grants vshard`"
    if inventory.bucket_count is None and None not in inventory.replicasets.values():
        blind["buckets"] = "the bucket count is not known: add a router to the addresses"
    if inventory.unconfirmed:
        blind["buckets"] = "some ids are in doubt, and only the master of every replicaset can settle that"
    return blind
