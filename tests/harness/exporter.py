"""schedrift as its users run it: a process, seen only through its output and its routes."""

import json
import os
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.child import Child
from tests.harness.network import LOOPBACK, fetch, free_port

SCHEDRIFT = (sys.executable, "-m", "schedrift")

# A test that names no cluster must not reach the one that the developer works in.
_NO_CLUSTER = {"KUBECONFIG": os.devnull, "KUBERNETES_SERVICE_HOST": ""}


def run(*args, env=None, stdin=None, timeout=120):
    """A one-shot command. The result has `returncode`, `stdout` and `stderr`."""
    return subprocess.run(
        [*SCHEDRIFT, *map(str, args)],
        env=os.environ | _NO_CLUSTER | {name: str(value) for name, value in (env or {}).items()},
        input=stdin or "",
        capture_output=True,
        text=True,
        timeout=timeout,
    )


class Scrape:
    """Parsed metrics. Labels that a query leaves out match anything."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def series(self, name, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name, **labels):
        """Of the one matching series, or None if there is none."""
        found = self.series(name, **labels)
        if len(found) > 1:
            raise LookupError(f"{name}{labels} matches {len(found)} series")
        return found[0].value if found else None

    def by(self, label, name, **labels):
        """Sums by one label, as in `by("kind", "schedrift_cache_drift")`."""
        sums = {}
        for sample in self.series(name, **labels):
            sums[sample.labels[label]] = sums.get(sample.labels[label], 0) + sample.value
        return sums

    def nonzero(self, label, name, **labels):
        return {key: total for key, total in self.by(label, name, **labels).items() if total}


class Exporter(Child):
    """`schedrift serve`, `relay` or `demo`. `token` and `tls` are what our own requests to it use."""

    def __init__(self, log_file, command, *args, env=None, address=LOOPBACK, port=None, token=None, tls=None):
        self.port = port or free_port()
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        self._credentials = {"token": token, "tls": tls}
        listen = f"--web.listen-address={address}:{self.port}"
        super().__init__([*SCHEDRIFT, command, listen, *args], log_file, env=_NO_CLUSTER | (env or {}))

    def wait_until(self, route, timeout=60):
        """/healthz answers once it listens, and /readyz after its first audit."""
        self.wait_for(lambda: self.get(route).status == 200, route, timeout)
        return self

    def wait_for_sources(self, timeout):
        """Until an audit has heard from every source."""
        self.wait_until("/readyz", timeout)
        self.wait_for(lambda: all(each["up"] for each in self.audit()["sources"]), "every source", timeout)

    def get(self, path):
        return fetch(self.url + path, **self._credentials)

    def scrape(self):
        return Scrape(self._text("/metrics"))

    def value(self, name, **labels):
        return self.scrape().value(name, **labels)

    def audit(self):
        return json.loads(self._text("/api/v1/audit"))

    def _text(self, path):
        reply = self.get(path)
        assert reply.status == 200, f"{path} answered {reply.status}: {reply.text[:200]}"
        return reply.text
