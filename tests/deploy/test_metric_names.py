import re

import pytest

from schedrift.model.finding import Kind, Level
from schedrift.model.waiting import Reason
from schedrift.outputs.catalog import METRICS
from tests.deploy.shipped import ALERTS, DASHBOARDS, ROOT, queries

HISTOGRAM_PARTS = {f"schedrift_audit_duration_seconds_{part}" for part in ("bucket", "count", "sum")}


@pytest.mark.parametrize("pattern", ["alerts/**/*.yaml", "dashboards/*.json", "docs/runbooks.md"])
def test_only_metrics_that_exist_are_named(pattern):
    named = {name for path in ROOT.glob(pattern) for name in re.findall(r"\bschedrift_\w+", path.read_text())}
    assert named
    assert named <= {metric.name for metric in METRICS} | HISTOGRAM_PARTS


@pytest.mark.parametrize(("label", "values"), [("kind", Kind), ("level", Level), ("reason", Reason)])
def test_only_label_values_that_exist_are_matched(label, values):
    expressions = [rule["expr"] for rule in ALERTS.values()]
    expressions += [query for dashboard in DASHBOARDS.values() for query in queries(dashboard)]
    patterns = "|".join(re.findall(rf'\b{label}[=!~]+"(.+?)"', " ".join(expressions))).split("|")
    assert [each for each in patterns if not any(re.fullmatch(each, value) for value in values)] == []
