"""Fills a real API server, measures schedrift beside its peers, and prints Markdown.

With VOLCANO_BINARY and VOLCANO_CRDS set, Volcano writes its own dump. Otherwise one is generated.
"""

import argparse
import dataclasses
import json
import os
import statistics
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from bench import (
    full_audits,
    meters,
    peers,
    probes,
    report,
    shapes,
    subject,
    turnover,
    volcano_dump,
    watch_events,
)
from bench.fill import fill
from tests.harness import objects
from tests.harness.control_plane import ControlPlane

_READER = "alice"


def main():
    options = _parse_arguments()
    jobs = 2 * options.nodes if options.jobs is None else options.jobs
    waiting = options.nodes // (50 if jobs else 1) if options.waiting is None else options.waiting
    size = shapes.Size(options.nodes, waiting, options.unique, options.indexed, jobs)
    with tempfile.TemporaryDirectory(prefix="schedrift-bench-") as scratch:
        home = options.data_dir or Path(scratch, "data")
        note = home / "size.json"
        is_filled = note.exists() and json.loads(note.read_text()) == dataclasses.asdict(size)
        if home.exists() and any(home.iterdir()) and not is_filled:
            sys.exit(f"{home} is not empty, and holds no whole cluster of this size")
        with ControlPlane(Path(scratch), data_dir=home / "etcd", audit_log=True) as plane:
            if not is_filled:
                _announce(f"filling {size.nodes:,} nodes and {size.pods:,} pods")
                _let_users_read(plane.api)
                fill(plane, size)
                note.write_text(json.dumps(dataclasses.asdict(size)))
            print(report.render(_measure(plane, size, options)))


def _measure(plane, size, options):
    """The peers and Volcano each need gigabytes, so no two of them run at once."""
    kubeconfig, metrics_binary = plane.write_kubeconfig(plane.tokens[_READER]), options.kube_state_metrics

    meters.lower_priority(plane.server.process)

    def step(name, measure, *arguments):
        meters.wait_until_idle(plane.server.process, share=0.3)
        _announce(name)
        result = measure(plane, *arguments)
        # A run is long, so a later step that fails must not lose this one's figures.
        _announce(textwrap.shorten(repr(result), 300))
        return result

    def streamed(what, its_size, flags):
        return report.Streamed(what, its_size, step(what, subject.footprint, _READER, size, flags).peak)

    metrics = metrics_binary and step(
        "kube-state-metrics", peers.kube_state_metrics, kubeconfig, size, metrics_binary
    )
    is_real = bool(os.environ.get("VOLCANO_BINARY"))
    dump = step("writing Volcano's dump", volcano_dump.from_volcano if is_real else volcano_dump.generate)
    api_only = step("API access alone", subject.footprint, _READER, size, {})
    volcano = streamed(
        f"a {'real' if is_real else 'generated'} Volcano JSON dump", dump.stat().st_size, {"volcano": dump}
    )
    events = step("watch events", watch_events.per_cpu_second, _READER, size)

    churned = step("churn", turnover.measure, _READER, size, options.churn_minutes)

    scheduler, as_peer = step("kube-scheduler", peers.kube_scheduler, size)
    full = step("full audits", full_audits.measure, size, scheduler)
    resources = streamed("kube-scheduler's /metrics/resources", *_resource_metrics(plane, scheduler))
    probing = step("probes", probes.measure, size, scheduler) if options.probes else None
    return report.Results(
        size,
        _pod_bytes(plane.api),
        metrics,
        as_peer,
        api_only,
        full,
        [resources, volcano],
        events,
        churned,
        probing,
    )


def _resource_metrics(plane, scheduler):
    """Their size, and the flags that read them."""
    token_file = plane.new_path("token")
    token_file.write_text(plane.tokens[_READER])
    scraper = meters.Scraper(f"{scheduler.url}/metrics/resources", ca_certs=str(plane.authority.file))
    return sum(map(len, scraper.chunks(plane.tokens[_READER]))), {
        "kube-scheduler": f"{scheduler.url}/metrics",
        "kube-scheduler.ca-file": plane.authority.file,
        "kube-scheduler.token-file": token_file,
    }


def _pod_bytes(api):
    pods = api.list("Pod", fieldSelector="status.phase=Running", limit=500)
    return statistics.mean(len(json.dumps(pod, separators=(",", ":"))) for pod in pods)


def _let_users_read(api):
    """Not as the admin, whom the API server's priority and fairness would wave through."""
    rules = (
        objects.rule("get list watch", "*", "*"),
        {"verbs": ["get"], "nonResourceURLs": ["/metrics", "/metrics/*"]},
    )
    for user in (_READER, full_audits.USER):
        api.create_all(*objects.grant(user, *rules))


def _announce(step):
    print(time.strftime("%H:%M:%S"), step, file=sys.stderr, flush=True)


def _parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--nodes", type=int, default=200, help="each with 30 pods (default: %(default)s)")
    parser.add_argument(
        "--waiting", type=int, help="pods that fit nowhere (default: nodes / 50, or with no jobs, nodes)"
    )
    parser.add_argument(
        "--jobs", type=int, help="Workloads that wait (default: twice the nodes). 0 leaves out devices too"
    )
    parser.add_argument("--churn-minutes", type=float, default=3, help="at least 1.5 (default: %(default)s)")
    parser.add_argument("--unique", action="store_true", help="let no two pods share a workload")
    parser.add_argument("--indexed", action="store_true", help="give each pod the labels of a StatefulSet's")
    parser.add_argument("--probes", action="store_true", help="measure probes and `explain --server` too")
    parser.add_argument("--kube-state-metrics", type=Path, metavar="BINARY", help="measure it as a peer too")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="keep the filled etcd here, or reuse it")
    options = parser.parse_args()
    if options.nodes < shapes.REPLICAS:
        parser.error(f"replicas with anti-affinity need at least {shapes.REPLICAS} nodes")
    if options.probes and options.waiting == 0:
        parser.error("--probes needs a waiting pod to explain")
    return options


if __name__ == "__main__":
    main()
