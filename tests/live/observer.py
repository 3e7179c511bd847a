"""A running schedrift, and everything that a keen Prometheus would have scraped from it."""

import contextlib
import http.client
import itertools
import threading

from tests.harness.exporter import Exporter
from tests.harness.waiting import eventually
from tests.live.sandbox import Guest

DRIFT = "schedrift_cache_drift"
PATIENCE = 25


def until(probe, *expected, timeout=PATIENCE):
    """`eventually`, with the patience that a loaded machine needs."""
    return eventually(probe, *expected, timeout=timeout, every=0.2)


class Observer(Guest, Exporter):
    def __init__(self, *args, **options):
        self.history = []
        self._in_turn = threading.Lock()
        self._closed = threading.Event()
        super().__init__(*args, **options)
        self._scraper = threading.Thread(target=self._keep_scraping, daemon=True)
        self._scraper.start()

    def close(self):
        self._closed.set()
        self.kill()
        self._scraper.join()

    def scrape(self):
        with self._in_turn:
            self.history.append(super().scrape())
            return self.history[-1]

    def wait_until(self, route, timeout=60):
        super().wait_until(route, timeout)
        self._remember()
        return self

    def audit(self):
        audit = super().audit()
        self._remember()
        return audit

    # What it says now.

    def drift(self, **labels):
        return self.scrape().nonzero("kind", DRIFT, **labels)

    def violations(self):
        return self.scrape().nonzero("kind", "schedrift_placement_violations")

    def waiting(self):
        return self.scrape().nonzero("reason", "schedrift_unschedulable_pods")

    def up(self, source):
        return self.value("schedrift_source_up", source=source)

    def vias(self):
        """How each scheduler is read."""
        series = self.scrape().series("schedrift_source_info")
        return {s.labels["source"]: s.labels["via"] for s in series if s.labels["source"] != "cluster"}

    def total(self, name, **labels):
        return sum(sample.value for sample in self.scrape().series(name, **labels))

    def objects(self, resource):
        return self.value("schedrift_cluster_objects", resource=resource)

    def findings(self):
        return summary(self.audit())

    def source(self, name):
        return next((source for source in self.audit()["sources"] if source["name"] == name), {})

    # What it has said up to now.

    def course(self, name, **labels):
        """The values that a series went through since it first appeared. None stands for a gap."""
        self.scrape()
        values = (scrape.value(name, **labels) for scrape in self.history)
        return [value for value, _ in itertools.groupby(itertools.dropwhile(lambda v: v is None, values))]

    def kinds_ever_found(self):
        self.scrape()
        name = "schedrift_finding_since_timestamp_seconds"
        return {sample.labels["kind"] for scrape in self.history for sample in scrape.series(name)}

    # Waiting, in its own units rather than in seconds.

    def wait_until_clean(self, scheduler):
        """Until it has looked at that scheduler's cache, and found nothing."""

        def state():
            scrape = self.scrape()
            ghosts = scrape.value(DRIFT, scheduler=scheduler, kind="pod_ghost")
            nodes = scrape.value(DRIFT, scheduler=scheduler, kind="node_ghost")
            up = scrape.value("schedrift_source_up", source=scheduler)
            return up, 0 in (ghosts, nodes), scrape.nonzero("kind", DRIFT, scheduler=scheduler)

        until(state, (1, True, {}))
        return self

    def wait_for_audits(self, count):
        self.wait_for_more(count, "schedrift_audit_duration_seconds_count")

    def wait_for_reads(self, count, source):
        self.wait_for_more(count, "schedrift_source_reads_total", source=source)

    def wait_for_more(self, count, counter, **labels):
        goal = self.total(counter, **labels) + count
        until(lambda: self.total(counter, **labels) >= goal)

    def _keep_scraping(self):
        while not self._closed.wait(0.25):
            self._remember()

    def _remember(self):
        """Every look at the exporter scrapes it too, so that a state which a test has seen is in `course`."""
        with contextlib.suppress(OSError, AssertionError, http.client.HTTPException):
            self.scrape()


def summary(audit):
    """Each finding of a JSON audit as (level, kind, object), sorted."""
    return sorted((each["level"], each["kind"], each["object"]) for each in audit["findings"])
