"""What probing costs at its full pace, and how much sooner `explain` answers through a running exporter."""

import statistics
import time
from typing import NamedTuple

from bench import meters, subject
from tests.harness import objects
from tests.harness.exporter import run

_NAMESPACE = "schedrift-probes"
_SECONDS = 180


class ProbeCost(NamedTuple):
    first_report: float
    per_second: float
    peak: int
    # These are the CPU seconds that one probe costs each program.
    cpu: dict[str, float]
    explain_by_server: float
    explain_by_listing: float


def measure(plane, size, scheduler):
    api, user = plane.api, "carol"
    api.ensure(objects.namespace(_NAMESPACE))
    reading, writing = objects.rule("get list watch", "*", "*"), objects.rule("create delete", "pods")
    for each in (*objects.grant(user, reading), *objects.grant(user, writing, namespace=_NAMESPACE)):
        api.ensure(each)
    kubeconfig = plane.write_kubeconfig(plane.tokens[user])
    (waiting,) = api.list("Pod", fieldSelector="spec.nodeName=", limit=1)
    key = f"{waiting['metadata']['namespace']}/{waiting['metadata']['name']}"
    with subject.serving(plane, user, size, {"kube-scheduler.probe": _NAMESPACE}) as ours:
        first_report = ours.first_audit()
        programs = {"schedrift": ours, "kube-scheduler": scheduler, "kube-apiserver": plane.server}
        sent, seconds, cpu = _totals(ours, programs)
        time.sleep(_SECONDS)
        later_sent, later_seconds, later_cpu = _totals(ours, programs)
        by_server = statistics.median(_explain_seconds(key, f"--server={ours.url}") for _ in range(5))
        if findings := ours.audit()["findings"]:
            raise RuntimeError(f"probes gave false alarms: {findings[:3]}")
    sent = max(later_sent - sent, 1)
    return ProbeCost(
        first_report,
        sent / (later_seconds - seconds),
        ours.memory.bytes,
        {name: (later_cpu[name] - cpu[name]) / sent for name in programs},
        by_server,
        _explain_seconds(key, f"--kubeconfig={kubeconfig}"),
    )


def _totals(ours, programs):
    """The count of probes is as of the last audit, so we wait for a new one."""
    ours.await_audits(1)
    cpu = {name: meters.cpu_seconds(each.process) for name, each in programs.items()}
    return ours.value("schedrift_probes_total"), time.monotonic(), cpu


def _explain_seconds(*arguments):
    # The exporter rests after each answer.
    time.sleep(5)
    began = time.monotonic()
    done = run("explain", *arguments, timeout=meters.PATIENCE)
    if "is unschedulable: resources" not in done.stdout:
        raise RuntimeError(f"explain answered {done.stdout}{done.stderr}")
    return time.monotonic() - began
