"""Who reaches the installed exporter, and what becomes of its Secrets."""

import ssl

from tests.deploy.chart import secrets
from tests.e2e import released
from tests.e2e.release import CHANGELOG, await_source, upgrade
from tests.harness.network import fetch
from tests.harness.waiting import eventually

NAME = "default-scheduler"


def statuses(node, token=None):
    """Of the metrics and the API at the pod's address, whose certificate is verified."""
    (pod,) = node.pods("schedrift", "app.kubernetes.io/component=exporter")
    tls = ssl.create_default_context(cadata=secrets(node)["schedrift/schedrift-web-tls"]["ca.crt"])
    tls.check_hostname = False
    url = f"https://{pod['status']['podIP']}:19684"
    return [fetch(url + route, token=token, tls=tls).status for route in ("/metrics", "/api/v1/audit")]


def test_the_pods_address_asks_who_calls_and_its_secrets_can_be_replaced(node, installed):
    installed("kubeScheduler.relay.enabled=true")
    await_source(node, NAME, "log")
    first = secrets(node)

    assert [statuses(node, token) for token in (None, node.tokens["alice"], node.tokens["admin"])] == [
        [200, 401],
        [200, 403],
        [200, 200],
    ]
    assert statuses(node, node.follow("Who may ask", 0, "security.md").strip()) == [200, 200]

    node.follow("Secrets")

    eventually(lambda: all(data and data != first[name] for name, data in secrets(node).items()), timeout=60)
    eventually(lambda: statuses(node), [200, 401], timeout=180, every=2)
    upgrade(node, "web.closeMetrics=true")
    await_source(node, NAME, "log")
    assert statuses(node) == [401, 401]
    assert statuses(node, secrets(node)["schedrift/schedrift-web-token"]["token"]) == [200, 401]


def test_the_released_chart_upgrades_by_the_changelog(node):
    released.follow(node, "Install the chart")
    released.follow(node, "Deep audits")
    await_source(node, NAME, "log")
    (old_token,) = {data["token"] for data in secrets(node).values()}

    node.follow("Upgrade the chart", 0, CHANGELOG)

    eventually(lambda: statuses(node), [200, 401], timeout=60, every=1)
    await_source(node, NAME, "log")
    assert [*secrets(node)] == [
        "kube-system/schedrift-relay-auth",
        "schedrift/schedrift-relay-auth",
        "schedrift/schedrift-web-tls",
    ]
    assert old_token not in str(secrets(node))
