"""The programs that schedrift is measured against. They hold the same nodes and pods."""

import statistics
import time
from dataclasses import dataclass

from bench import meters
from tests.harness.exporter import Scrape
from tests.harness.network import LOOPBACK, fetch, free_port
from tests.harness.schedulers import KubeScheduler


@dataclass(frozen=True)
class Peer:
    peak: int
    start: float
    scrape: float | None = None


def kube_state_metrics(plane, kubeconfig, size, binary):
    port = free_port()
    command = [
        binary,
        f"--kubeconfig={kubeconfig}",
        "--resources=nodes,pods",
        f"--host={LOOPBACK}",
        f"--port={port}",
        f"--telemetry-host={LOOPBACK}",
        f"--telemetry-port={free_port()}",
    ]
    url = f"http://{LOOPBACK}:{port}"
    scraper = meters.Scraper(f"{url}/metrics")
    started = time.monotonic()
    peer = plane.spawn("kube-state-metrics", command)
    peer.wait_for(lambda: fetch(f"{url}/healthz").status == 200, "/healthz")

    def synced_at():
        # No route says that it has synced, and scraping it to find out would slow it down.
        idle = meters.wait_until_idle(peer.process)
        return meters.occurrences(b"\nkube_pod_info{", scraper.chunks()) == size.pods and idle

    start = peer.wait_for(synced_at, "every pod", meters.PATIENCE) - started
    scrape = statistics.median(scraper.seconds() for _ in range(5))
    peak = meters.high_water_mark(peer.process)
    peer.kill()
    return Peer(peak, start, scrape)


def kube_scheduler(plane, size):
    """Returns it still running, once it has refused every waiting pod and has nothing left to do."""
    started = time.monotonic()
    scheduler = KubeScheduler(
        plane,
        # Preemption and retries would keep it busy, and hide what a dump costs it.
        config={
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
        },
        flags=[
            "--pod-max-in-unschedulable-pods-duration=24h",
            "--feature-gates=SchedulerPopFromBackoffQ=false",
        ],
    )
    start = time.monotonic() - started

    def refused_all():
        meters.wait_until_idle(scheduler.process)
        metrics = Scrape(scheduler.get("/metrics").text)
        return metrics.value("scheduler_pending_pods", queue="unschedulable") == size.waiting

    scheduler.wait_for(refused_all, "a try of every waiting pod", meters.PATIENCE)
    meters.lower_priority(scheduler.process)
    return scheduler, Peer(meters.high_water_mark(scheduler.process), start)
