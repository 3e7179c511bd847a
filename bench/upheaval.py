"""Preemption and a rolling node pool, on tainted nodes that the rest of the churn keeps off."""

import itertools
from collections import deque
from contextlib import suppress

from bench.backlog import TEAMS
from tests.harness import objects
from tests.harness.api import ApiError

# A node is replaced at every fifth step. More often, the backlog's retries would fill the scheduler's time.
_SECONDS_APART, _STEPS_A_NODE, _POOL = 4, 5, 3
_TAINTS = [{"key": "upheaval", "effect": "NoSchedule"}]


class Upheaval:
    def __init__(self, api):
        self._api = api
        api.create(objects.resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100))
        api.create_all(*(self._node(f"contested-{n}", "contested") for n in range(3)))

    def work(self, stop):
        nodes, pods = deque(), deque()
        for number in itertools.takewhile(lambda _: not stop.wait(_SECONDS_APART), itertools.count()):
            with suppress(ApiError, ConnectionError):  # The API server may be restarting.
                if number % _STEPS_A_NODE == 0:
                    self._replace(nodes, self._node(f"rolling-{number}", "a"), _POOL)
                self._replace(pods, self._pod(number), 10)

    def _replace(self, living, new, most):
        living.append(self._api.create(new))
        if len(living) > most:
            self._api.delete(living.popleft())

    def _node(self, name, pool):
        return objects.node(name, cpu=8, gpus=8, labels={"pool": pool}, taints=_TAINTS)

    def _pod(self, number):
        rules = {
            "nodeSelector": {"pool": "contested"},
            "tolerations": [{"key": "upheaval", "operator": "Exists"}],
        }
        rules |= {"priorityClassName": "urgent"} if number % 3 == 0 else {}
        own = {"namespace": TEAMS[number // 3 % len(TEAMS)], "terminationGracePeriodSeconds": 0}
        return objects.pod(f"contender-{number}", gpus=4, **rules, **own)
