"""Pods of three teams that wait for room which no node has. The oldest leaves as each new one comes."""

import itertools
import random
from collections import deque

from tests.harness import objects
from tests.harness.api import ApiError

TEAMS = ("nlp", "vision", "speech")
_SECONDS_APART = 3


class Backlog:
    def __init__(self, api, size, seed):
        self._api, self._size, self._dice = api, size, random.Random(seed)

    def work(self, stop):
        waiting, numbers = deque(), itertools.count()
        while self._size and not stop.wait(_SECONDS_APART * (len(waiting) == self._size)):
            try:
                waiting.append(self._api.create(self._pod(f"waiting-{next(numbers)}")))
                if len(waiting) > self._size:
                    self._api.delete(waiting.popleft())
            except (ApiError, ConnectionError):
                stop.wait(1)  # The API server is restarting.

    def _pod(self, name):
        dice = self._dice
        rules = {"nodeSelector": {"pool": dice.choice("ab")}} if dice.random() < 0.5 else {}
        rules |= {"tolerations": [{"operator": "Exists"}]} if dice.random() < 0.2 else {}
        asks = {"cpu": dice.choice((72, 96, 128)), "gpus": dice.choice((None, 1, 1, 8))}
        return objects.pod(name, namespace=dice.choice(TEAMS), memory="64Gi", **asks, **rules)
