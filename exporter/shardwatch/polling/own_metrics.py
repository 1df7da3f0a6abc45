"""The exporter's metrics of itself."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from shardwatch import __version__
from shardwatch.outputs.metrics import Family, Section, Series, section

OWN_FAMILIES: Mapping[str, Family] = {
    "build_info": Family("Always 1, with the exporter's version.", ("version", "python_version")),
    "web_info": Family("Always 1, with the address at which the exporter's pages open.", ("url",)),
    "config_last_reload_successful": Family("0 if the last reload was refused, and an older config runs."),
    "config_last_reload_success_timestamp_seconds": Family("When the running config was loaded."),
    "poller_restarts_total": Family("Times that a cluster's poller crashed.", ("cluster_name",)),
    "overloaded": Family("1 while this process is short of CPU, and polls less often than it should."),
    "state_usable": Family("0 while the state folder cannot be used, so that a restart would forget what is known."),
    "poll_delay_seconds": Family("The longest time by which any cluster's last poll started late."),
}
_PROCESS_METRICS_AGE = 5.0


@dataclass(frozen=True)
class OwnState:
    restarts: Mapping[str, int]  # by cluster
    external_url: str
    reload_succeeded: bool
    configured_at: float
    overloaded: bool
    state_usable: bool
    poll_delay: float


class OwnMetrics:
    """Gives the same sections while nothing changes, so that the page need not be put together again."""

    def __init__(self) -> None:
        self._process = ProcessCollector(registry=CollectorRegistry())
        self._basis: tuple[OwnState, float] | None = None
        self._sections: dict[str, Section] = {}

    def render(self, state: OwnState) -> dict[str, Section]:
        basis = (state, time.monotonic() // _PROCESS_METRICS_AGE)
        if basis != self._basis:
            sections = {name: section(name, OWN_FAMILIES[name].help, each) for name, each in _series(state).items()}
            self._basis, self._sections = basis, sections | {"process": Section(b"", generate_latest(self._process))}
        return self._sections


def _series(state: OwnState) -> dict[str, Sequence[Series]]:
    return {
        "build_info": [({"version": __version__, "python_version": platform.python_version()}, 1)],
        "web_info": [({"url": state.external_url}, 1)],
        "config_last_reload_successful": [({}, state.reload_succeeded)],
        "config_last_reload_success_timestamp_seconds": [({}, state.configured_at)],
        "poller_restarts_total": [({"cluster_name": name}, count) for name, count in state.restarts.items()],
        "overloaded": [({}, state.overloaded)],
        "state_usable": [({}, state.state_usable)],
        "poll_delay_seconds": [({}, state.poll_delay)],
    }
