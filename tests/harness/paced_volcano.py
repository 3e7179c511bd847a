"""The real Volcano with a chosen plugin for queues, which a test can pause and let settle."""

import json
import re

from tests.harness.network import LOOPBACK, fetch, free_port
from tests.harness.schedulers import Volcano
from tests.harness.waiting import eventually

PLUGINS = {
    "proportion": {"name": "proportion"},
    "capacity": {"name": "capacity"},
    "hierarchy": {"name": "capacity", "enableHierarchy": True},
}
_CYCLES = re.compile(r"^volcano_e2e_scheduling_latency_milliseconds_count (\S+)", re.MULTILINE)


class PacedVolcano(Volcano):
    """Its configuration is that of Volcano's chart. `also` names further plugins."""

    def __init__(self, plane, plugin="proportion", *, also=(), kubeconfig=None, flags=()):
        first, second = "priority gang conformance", "overcommit drf predicates nodeorder binpack"
        self.actions = "enqueue, allocate, backfill"
        self.tiers = [
            {"plugins": [{"name": name} for name in first.split()]},
            {"plugins": [*({"name": name} for name in (*also, *second.split())), PLUGINS[plugin]]},
        ]
        self._config = plane.new_path("volcano-config") / "scheduler.conf"
        self._config.parent.mkdir()
        self._config.touch()
        self._configure(self.actions)
        self.url = f"http://{LOOPBACK}:{free_port()}"
        own = (
            f"--scheduler-conf={self._config}",
            "--schedule-period=100ms",
            "--enable-metrics=true",
            f"--listen-address={self.url.removeprefix('http://')}",
            "-v=2",
        )
        super().__init__(plane, kubeconfig=kubeconfig, flags=[*own, *flags])

    @property
    def metrics(self):
        return fetch(f"{self.url}/metrics").text

    @property
    def conf(self):
        """The text that it reads while it is not paused."""
        return json.dumps({"actions": self.actions, "tiers": self.tiers})

    def pause(self, actions="backfill"):
        """It goes on watching and writing statuses, but places nothing."""
        self._configure(actions)
        self.wait_for_cycles(2)

    def resume(self):
        """It first gets the time to see all that was done meanwhile."""
        self.wait_for_cycles(2)
        self._configure(self.actions)

    def wait_for_cycles(self, number):
        goal = self._cycles() + number
        eventually(lambda: self._cycles() >= goal, every=0.05, what="Volcano's cycles")

    def _cycles(self):
        found = _CYCLES.search(self.metrics)
        return float(found[1]) if found else 0

    def _configure(self, actions):
        """Volcano reads the file again at each write, so it is never left empty or half written."""
        with self._config.open("r+") as file:
            file.write(json.dumps({"actions": actions, "tiers": self.tiers}).ljust(1000))
