"""A busy but healthy cluster. Whatever is reported while this runs is a false alarm."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from bench.claims import PodClaims, offer_devices_and_storage
from tests.harness import objects
from tests.harness.api import ApiError

_PODS_A_NODE = 8
_WORKERS = 4


class Churn:
    """Creates its nodes. While entered, it makes about `rate` writes a second; a scheduler must be running.

    Pods are created, bound by the scheduler, started, finished or evicted, and created again under
    the same name. Nodes are relabelled. With `claims`, half of the pods have a device claim or a volume,
    and the controllers of `bench.claims` must be running too.
    """

    def __init__(self, api, *, nodes=20, rate=70, seed=0, claims=False):
        # Room to spare, so that no pod has to wait.
        self.nodes = [api.create(objects.node(f"churn-{n:04}", cpu=64, memory="256Gi")) for n in range(nodes)]
        if claims:
            offer_devices_and_storage(api, self.nodes)
        self._api, self._has_claims = api, claims
        self._pause = _WORKERS / rate
        self._seed = seed
        self._writes = [0] * _WORKERS
        self._stop = threading.Event()
        self._turns = [threading.Lock() for _ in range(_WORKERS)]

    @contextmanager
    def paused(self):
        with ExitStack() as stack:
            for turn in self._turns:
                stack.enter_context(turn)
            yield

    @property
    def writes(self):
        """Ours alone: the scheduler's bindings and events come on top."""
        return sum(self._writes)

    def __enter__(self):
        self._pool = ThreadPoolExecutor(_WORKERS)
        self._workers = [self._pool.submit(self._work, worker) for worker in range(_WORKERS)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for worker in self._workers:
            worker.result()

    def _work(self, worker):
        dice = random.Random(self._seed * _WORKERS + worker)
        pods = range(worker, len(self.nodes) * _PODS_A_NODE, _WORKERS)
        stories = [self._lives_of_pod(number, dice) for number in pods]
        stories += [self._relabelling(node, dice) for node in self.nodes[worker::_WORKERS]]
        due = time.monotonic()
        while not self._stop.wait(due - time.monotonic()):
            with self._turns[worker]:
                has_written = next(dice.choice(stories))
            due = max(due, time.monotonic() - 1)
            if has_written:
                self._writes[worker] += 1
                due += self._pause
            else:
                due += self._pause / 4

    def _lives_of_pod(self, number, dice):
        """Yields what each write returned, or None for a step in which it could only wait."""
        api = self._api
        while True:
            pod, claims = _pod(number, dice), PodClaims(api, dice, self.nodes)
            if self._has_claims:
                yield from claims.add_to(pod)
            while not (created := self._create(pod)):
                yield None
            yield created
            if dice.random() < 0.1:  # Deleted at once, perhaps in the middle of its binding.
                yield api.delete(pod)
                yield from claims.remove()
                continue
            while not api.node_of(pod):
                yield claims.provision()
            yield api.set_status(pod, {"phase": "Running"})
            if dice.random() < 0.6:
                yield api.set_status(pod, {"phase": dice.choice(("Succeeded", "Failed"))})
            else:
                yield api.delete(pod, grace=30)
            yield api.delete(pod)
            yield from claims.remove()

    def _create(self, pod):
        """Like any controller, it tries again if a stand-in has the name for a moment."""
        try:
            return self._api.create(pod)
        except ApiError as error:
            if error.status != 409:
                raise
            return None

    def _relabelling(self, node, dice):
        while True:
            yield self._api.label(node, {"rollout": f"{dice.getrandbits(32):08x}"})


def _pod(number, dice):
    # Groups of two, so that anti-affinity can be met on any cluster of more than two nodes.
    group = number // 2
    labels = {"app": f"churn-{group}"}
    apart = {"labelSelector": {"matchLabels": labels}, "topologyKey": objects.HOSTNAME}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    return objects.pod(
        f"churn-{number}",
        labels=labels,
        cpu=f"{dice.randint(1, 10)}00m",
        memory=f"{dice.randint(1, 8) * 128}Mi",
        affinity=affinity if group % 5 == 0 else {},
    )
