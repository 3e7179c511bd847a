"""The committed rules and dashboards, read as their users get them."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.harness import programs

ROOT = Path(__file__).parents[2]
RULE_FILE = ROOT / "alerts/schedrift.yaml"
GROUPS = yaml.safe_load(RULE_FILE.read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"] if "alert" in rule}
DASHBOARDS = {path.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))}


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def queries(dashboard):
    return [target["expr"] for panel in panels(dashboard) for target in panel["targets"]]


def variables(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


def variable_queries(dashboard):
    """The selector and the label of each `label_values`."""
    found = (each["query"] for each in variables(dashboard).values() if each["type"] == "query")
    return [re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups() for query in found]


def interpolated(query, dashboard, **chosen):
    """What Grafana sends, with "All" for each variable that is not chosen."""
    values = {name: variable.get("allValue") for name, variable in variables(dashboard).items()}
    values |= {"__rate_interval": "1m", "__range": "1m", "__interval": "1s", "__interval_ms": "1000"} | chosen
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def promtool(*arguments, stdin=""):
    command = [programs.system("promtool"), *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def write_yaml(path, content):
    path.write_text(yaml.safe_dump(content))
    return path
