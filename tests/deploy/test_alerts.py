import re
from collections import defaultdict

import pytest
import yaml

from tests.deploy.shipped import ALERTS, ROOT, RULE_FILE, promtool, write_yaml

CASE_FILES = sorted(ROOT.glob("alerts/tests/*.yaml"))
CASES = [case for path in CASE_FILES for case in yaml.safe_load(path.read_text())["tests"]]


def test_the_rules_are_valid():
    assert "36 rules found" in promtool("check", "rules", "--lint-fatal", RULE_FILE)


def test_the_promtool_cases_pass():
    assert promtool("test", "rules", *CASE_FILES).count("SUCCESS") == len(CASE_FILES)


def test_two_replicas_give_the_same_alerts(tmp_path):
    def scraped_from(instance, series):
        return series | {"series": series["series"].replace("{", f'{{instance="{instance}", ', 1)}

    doubled = [
        case | {"input_series": [scraped_from(name, each) for each in case["input_series"] for name in "ab"]}
        for case in CASES
    ]
    file = write_yaml(tmp_path / "doubled.yaml", {"rule_files": [str(RULE_FILE)], "tests": doubled})
    assert "SUCCESS" in promtool("test", "rules", file)


def test_each_alert_has_a_case_that_is_quiet_then_fires_for_a_cluster_then_resolves():
    covered = set()
    for case in CASES:
        stories = defaultdict(list)
        for check in case.get("alert_rule_test", ()):
            clusters = [alert["exp_labels"].get("cluster") for alert in check.get("exp_alerts", ())]
            stories[check["alertname"]].append(clusters)
        covered |= {name for name, story in stories.items() if story == [[], ["eu"], []]}
    assert covered == ALERTS.keys()


def test_only_shown_harm_pages():
    assert {name for name, rule in ALERTS.items() if rule["labels"]["severity"] == "critical"} == {
        "SchedriftCacheDriftBlocksPods",
        "SchedriftJobsStarved",
        "SchedriftPodsStarved",
        "SchedriftSchedulingOutsideScope",
        "SchedriftStaleBind",
    }


@pytest.mark.parametrize("name", ALERTS)
def test_the_runbook_gives_meaning_confirmation_and_remedy(name):
    _, *parts = re.split(r"^## (.+)\n", (ROOT / "docs/runbooks.md").read_text(), flags=re.MULTILINE)
    runbook = dict(zip(parts[::2], parts[1::2], strict=True))[name]
    assert ALERTS[name]["annotations"]["runbook_url"] == f"docs/runbooks.md#{name.lower()}"
    assert re.search(r"\*\*Meaning\.\*\*.+\*\*Confirm\.\*\*.+```sh.+\*\*Remedy\.\*\*", runbook, re.DOTALL)
