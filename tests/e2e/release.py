"""The installed chart, as an operator reaches it."""

import json
import subprocess

from tests.e2e.manual import commands
from tests.harness.waiting import eventually

CHANGELOG = "../CHANGELOG.md"


def upgrade(node, *settings):
    """This is the manual's command, with other settings in place of its example."""
    command = commands("Deep audits").rpartition("--set ")[0]
    node.shell(command + " ".join(f"--set {each}" for each in settings))


def audit(node):
    command = ["schedrift", "audit", "--server=service:schedrift/schedrift", "-o=json"]
    done = subprocess.run(command, env=node.environment, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def source(node, name):
    return next((each for each in audit(node)["sources"] if each["name"] == name), {})


def await_source(node, name, via):
    eventually(
        lambda: [source(node, name).get(each) for each in ("via", "up")], [via, True], timeout=180, every=1
    )


def await_findings(node, *expected, timeout=120):
    """Each is a kind and an object."""

    def found():
        return sorted(
            (each["kind"], each["object"]) for each in audit(node)["findings"] if each["level"] != "info"
        )

    eventually(found, sorted(expected), timeout=timeout, every=1)
