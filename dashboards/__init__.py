"""The Grafana dashboards as code. scripts/generate writes the JSON files beside it."""

import json

from dashboards import cluster, distribution, fleet, recovery


def files() -> dict[str, str]:
    boards = (module.DASHBOARD for module in (fleet, cluster, distribution, recovery))
    return {f"{board['uid']}.json": json.dumps(board, indent=1) + "\n" for board in boards}
