"""Generates the JSON one folder up: `python -m dashboards.source`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.source import costs, findings, overview, queues, waiting

FOLDER = Path(__file__).parent.parent


def render() -> dict[str, str]:
    """The text of each file, by name."""
    boards = {
        "overview": overview.build(),
        "findings": findings.build(),
        "waiting": waiting.build(),
        "queues": queues.build(),
        "costs": costs.build(),
    }
    return {
        f"{name}.json": json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for name, board in boards.items()
    }
