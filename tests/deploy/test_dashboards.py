"""Tests whose names end in "rule" or "rules" follow those of Grafana's dashboard-linter."""

import itertools
import re

import pytest

from dashboards.source import render
from tests.deploy import shipped
from tests.deploy.shipped import DASHBOARDS, ROOT, panels, queries, variables

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
UNITS = {"bool_yes_no", "bytes", "ops", "reqps", "s", "short"}


@pytest.fixture(params=DASHBOARDS)
def dashboard(request):
    return DASHBOARDS[request.param]


def test_the_committed_files_are_current():
    committed = {path.name: path.read_text() for path in ROOT.glob("dashboards/*.json")}
    assert committed == render(), "run: python -m dashboards.source"


def test_template_datasource_rule(dashboard):
    variable = variables(dashboard)["datasource"]
    assert variable.items() >= {"type": "datasource", "label": "Data source", "query": "prometheus"}.items()


@pytest.mark.parametrize(("name", "label"), [("job", "Job"), ("instance", "Instance")])
def test_template_job_and_instance_rules(dashboard, name, label):
    expected = {"type": "query", "label": label, "datasource": DATASOURCE, "multi": True, "allValue": ".+"}
    assert variables(dashboard)[name].items() >= expected.items()


def test_template_on_time_change_reload_rule(dashboard):
    assert {each["refresh"] for each in variables(dashboard).values() if each["type"] == "query"} == {2}


def test_panel_datasource_title_description_and_targets_rules(dashboard):
    for panel in panels(dashboard):
        assert panel["datasource"] == DATASOURCE
        assert all(panel[field] for field in ("title", "description", "targets")), panel["id"]


def test_panel_units_rule(dashboard):
    for panel in panels(dashboard):
        settings = [each for override in panel["fieldConfig"]["overrides"] for each in override["properties"]]
        units = {each["value"] for each in settings if each["id"] == "unit"}
        assert {panel["fieldConfig"]["defaults"]["unit"], *units} <= UNITS, panel["title"]


def test_target_promql_and_template_label_promql_rules(dashboard, tmp_path):
    found = [*queries(dashboard), *(selector for selector, _ in shipped.variable_queries(dashboard))]
    rules = [
        {"record": f"query:{index}", "expr": shipped.interpolated(query, dashboard)}
        for index, query in enumerate(found)
    ]
    file = shipped.write_yaml(tmp_path / "rules.yaml", {"groups": [{"name": "queries", "rules": rules}]})
    assert f"{len(found)} rules found" in shipped.promtool("check", "rules", file)


def test_target_rate_interval_rule(dashboard):
    assert set(re.findall(r"\[(.+?)\]", " ".join(queries(dashboard)))) <= {
        "$__rate_interval",
        "$__range:$__interval",
    }


def test_target_job_and_instance_rules(dashboard):
    for query in queries(dashboard):
        selectors = re.findall(r"\b(?:schedrift|process)_\w+(\{.*?\})?", query)
        assert selectors, query
        for matchers in selectors:
            assert all(f'{name}=~"${name}"' in matchers for name in ("cluster", "job", "instance")), query


def test_target_counter_agg_rule(dashboard):
    for query in queries(dashboard):
        functions = re.findall(r"(\w+\()?\b\w+_(?:total|sum|count)\{", query)
        assert set(functions) <= {"rate(", "irate(", "increase("}, query


def test_uneditable_dashboard(dashboard):
    assert dashboard["editable"] is False


def test_panels_fill_the_grid_and_do_not_overlap(dashboard):
    cells = [
        cell
        for box in (panel["gridPos"] for panel in dashboard["panels"])
        for cell in itertools.product(
            range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(len(cells) // 24), range(24)))


def test_links_lead_to_variables_of_dashboards_that_exist():
    links = set(re.findall(r"/d/([\w-]+)\?[^']*&var-(\w+)=", str(DASHBOARDS)))
    assert links
    assert links <= {(each["uid"], name) for each in DASHBOARDS.values() for name in variables(each)}
