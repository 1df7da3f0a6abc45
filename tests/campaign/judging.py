"""What the application saw, beside what shardwatch said."""

from collections import Counter
from typing import NamedTuple

from shardwatch.checks import CATALOGUE

# These warnings count events over a window, and so outlast their fault on purpose.
LINGERING = {"InstanceFlapping", "RaftLeaderFlapping", "WritesDuringStaleRouting"}
_HOLDS = {(check.name, str(check.severity)): check.hold for check in CATALOGUE}
_SAME_OUTAGE = 8.0  # failures this close together are one outage
_AFTERGLOW = 30.0  # for how long a critical finding may outlast the failures that it is about
_CRASH_LOOP_AFTERGLOW = 75.0  # only a minute without a crash shows that a loop has ended


class Limits(NamedTuple):
    """In seconds."""

    outage: float = 30  # of failing requests, from which there must be a finding
    finding_within: float = 35  # of the first failure: that, and one poll
    critical_within: float = 45
    quiet: float = 25  # for which a fault that fails nothing is kept up
    recovery: float = 150


class Poll(NamedTuple):
    at: float
    ready: bool
    findings: list  # as in the JSON, without those that are only info

    def about(self, places, severity=None, but=LINGERING):
        """A finding names a place in its labels or its words. With no places, any finding will do."""
        return [
            each
            for each in self.findings
            if severity in (None, each["severity"])
            and (each["check"] not in but or each["severity"] == "critical")
            and (not places or any(place in each["labels"].values() or place in each["message"] for place in places))
        ]


class Outage(NamedTuple):
    start: float
    end: float
    share: float  # of requests that failed
    error: str  # the most common

    @property
    def seconds(self):
        return self.end - self.start


def outages(outcomes):
    runs = []
    for failure in (each for each in outcomes if each.error):
        if not runs or failure.at - (runs[-1][-1].at + runs[-1][-1].seconds) > _SAME_OUTAGE:
            runs.append([])
        runs[-1].append(failure)
    return [
        Outage(
            start=run[0].at,
            end=run[-1].at,
            share=len(run) / sum(run[0].at <= each.at <= run[-1].at for each in outcomes),
            error=Counter(each.error for each in run).most_common(1)[0][0],
        )
        for run in runs
    ]


def missed(outage, polls, places, limits, healed_at, comes_and_goes=False):
    """Broken promises about one outage: it is named, it is critical, and it does not end early."""
    if outage.seconds < limits.outage:
        return
    during = [poll for poll in polls if outage.start <= poll.at <= min(outage.end, healed_at)]
    named = next((poll for poll in during if poll.about(places) and not poll.ready), None)
    paged = next((poll for poll in during if poll.about(places, "critical")), None)
    # A server that is back for a moment has ended one fault, until it is plain that there will be more.
    firm_from = outage.start + limits.outage if comes_and_goes else 0
    unnamed = [poll for poll in during if poll.at > firm_from and not poll.about(places, but=())]
    if named is None or named.at - outage.start > limits.finding_within:
        yield "no finding named the place in time, with the cluster not ready"
    elif early := next((poll for poll in unnamed if poll.at > named.at), None):
        yield f"the finding ended after {early.at - outage.start:.0f} s, while requests still failed"
    if outage.seconds >= limits.critical_within and (paged is None or paged.at - outage.start > limits.critical_within):
        yield "requests kept failing, and nothing critical named the place"


def false_alarms(failing, polls):
    """Checks that were critical while requests worked."""
    return {
        finding["check"]
        for poll in polls
        for finding in poll.about((), "critical")
        if not any(_explains(outage, poll.at, finding["check"]) for outage in failing)
    }


def _explains(outage, at, check):
    afterglow = _CRASH_LOOP_AFTERGLOW if check == "InstanceFlapping" else _AFTERGLOW
    return outage.start - _SAME_OUTAGE <= at <= outage.end + afterglow


def notified(polls):
    """Checks whose finding stood for longer than the hold of its alert."""
    since, names = {}, set()
    for poll in polls:
        keys = [(each["check"], each["severity"], *sorted(each["labels"].items())) for each in poll.findings]
        since = {key: since.get(key, poll.at) for key in keys}
        names |= {key[0] for key, start in since.items() if poll.at - start > _HOLDS[key[:2]]}
    # Restarts add up over the trials before this one.
    return names - {each["check"] for each in polls[0].findings} - {"InstanceFlapping"}


def first_seen(polls, start):
    """Each check that the polls found, with the seconds after `start` at which they first did."""
    seen = {}
    for poll in polls:
        for finding in poll.about(()):
            seen.setdefault(f"{finding['check']} ({finding['severity']})", max(poll.at - start, 0))
    return seen
