"""What users type, query and configure keeps its name."""

import re
from pathlib import Path

import pytest
import yaml

from schedrift.outputs.catalog import METRICS
from tests.generated import ROOT, flags

RELEASED = yaml.safe_load(Path(__file__).with_name("names.yaml").read_text())


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_flags(command):
    taken = {name for (_, names, _), commands in flags().items() if command in commands for name in names}

    assert set(RELEASED["flags"][command]) - taken == set()


def test_metrics_and_their_labels():
    labels = {metric.name: list(metric.labels) for metric in METRICS}

    assert {name: labels.get(name) for name in RELEASED["metrics"]} == RELEASED["metrics"]


def test_alerts():
    shipped = re.findall(r"alert: (\w+)", (ROOT / "alerts/schedrift.yaml").read_text())

    assert set(RELEASED["alerts"]) - set(shipped) == set()


def test_chart_values():
    def paths(values):
        for key, value in values.items():
            yield key
            yield from (f"{key}.{rest}" for rest in paths(value if isinstance(value, dict) else {}))

    values = yaml.safe_load((ROOT / "charts/schedrift/values.yaml").read_text())

    assert set(RELEASED["chart values"]) - set(paths(values)) == set()
