"""The panels and colours that say how a cluster is, on more than one dashboard."""

from dashboards import queries
from dashboards.grafana import UNKNOWN_COLOUR, Json, Look, stat, table
from dashboards.queries import CLUSTER, ONE_CLUSTER, SEVERITIES, SUBJECT, Queries, check_of

STATUS = Look(
    words={
        queries.HEALTHY: ("Healthy", "green"),
        queries.PARTLY_CHECKED: ("Partly checked", "blue"),
        queries.WARNING: ("Warning", "orange"),
        queries.CRITICAL: ("Critical", "red"),
        queries.UNREACHABLE: ("Unreachable", "red"),
        queries.NO_DATA: ("No data", UNKNOWN_COLOUR),
    }
)
SEVERITY = Look(words={**STATUS.words, queries.NOTE: ("Info", "blue")})
ABOUT_STATUS = (
    "The worst finding, before any alert's hold. Partly checked: no fault found, but some checks cannot be made. "
    "No data: no exporter has a recent poll."
)
AGE = Look("s", colours={0: "text", 60: "orange"})


def as_checked(metric: str, unit: str = "locale") -> Look:
    """Green up to the check's default threshold, and then the colour of its severity."""
    check = check_of(metric)
    # Grafana's steps include their limit, and a check's does not.
    return Look(unit, colours={0: "green", check.above + 1e-6: SEVERITY.words[SEVERITIES[check.severity]][1]})


def check_stat(title: str, metric: str, unit: str = "locale", *, how: str = "sum", width: int = 3) -> Json:
    """A check's gauge, added up or at its worst over the cluster."""
    check = check_of(metric)
    meaning = " ".join((check.judge.__doc__ or "").split())
    about = f"{check.name}, {'added up' if how == 'sum' else 'at its worst'} over the cluster. {meaning}"
    return stat(title, about, ONE_CLUSTER.judged(metric, how), as_checked(metric, unit), width=width)


def status_stat() -> Json:
    return stat("Status", ABOUT_STATUS, ONE_CLUSTER.status(), STATUS)


def findings(scope: Queries, labels: dict[str, str], *, width: int = 24) -> Json:
    ranked = " or ".join(f'{code} * shardwatch_finding_text{{severity="{name}"}}' for name, code in SEVERITIES.items())
    found = f"topk by ({CLUSTER}, check, {SUBJECT}) (1, {scope.trusted(ranked)})"
    # An empty table could not tell "nothing found" from "nothing known".
    nothing = f"-(max({scope.raw('up')}) == 1)"
    for label, text in {**dict.fromkeys([*labels, "message", "fix"], "-"), "check": "No findings"}.items():
        nothing = f'label_replace({nothing}, "{label}", "{text}", "", "")'
    return table(
        "Findings",
        "What shardwatch finds now, with the next step. An alert follows once its hold has passed.",
        {**labels, "check": "Check", "message": "What is wrong", "fix": "Next step"},
        {"Severity": (f"{found} or on () {nothing}", SEVERITY)},
        width=width,
        height=8,
    )
