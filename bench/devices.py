"""Audits a cluster without and with devices. Exits with 1 if they add over a third to memory or time."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import saved_cluster, table
from bench.batch import card
from bench.shapes import NAMESPACES, PODS_A_NODE, REPLICAS
from tests.harness import devices, objects
from tests.harness.objects import node, pod
from tests.offline.kit.shapes import meta, refused, uid

_DEVICES, _CLAIMED = 8, 4
_MODELS = ("a100", "h100", "l40")


def cluster(nodes, *, has_devices):
    """Each node has 30 pods, of which four have one device each. As many pods wait as there are nodes."""
    for n in range(nodes):
        yield node(f"n{n}", cpu=96, memory="1Ti")
        if has_devices:
            cards = (card(n, index, _MODELS[n % 3]) for index in range(_DEVICES))
            yield devices.device_slice(f"n{n}", [*cards])
    if has_devices:
        yield devices.device_class("gpu", f"device.driver == '{devices.DRIVER}'")
    for n in range(nodes * PODS_A_NODE):
        host, index = f"n{n % nodes}", n // nodes
        bound = _pod(f"p{n}", n, has_devices and index < _CLAIMED, node=host)
        yield bound
        if "resourceClaims" in bound["spec"]:
            yield devices.allocated(_claim(bound, {}), host, f"gpu-{index}", to=[bound])
    for n in range(nodes):
        # A pod that has a claim waits for devices, and any other for CPUs.
        waiting = refused(_pod(f"w{n}", n, has_devices, **({} if has_devices else {"cpu": 95})))
        yield waiting
        if has_devices:
            model = f"device.attributes['{devices.DRIVER}'].model == '{_MODELS[n // REPLICAS % 3]}'"
            request = {"count": _DEVICES, "selectors": devices.selectors(model)}
            yield _claim(waiting, request)
            if n % REPLICAS == 0:
                namespace = waiting["metadata"]["namespace"]
                yield meta(devices.claim_template(f"a{n // REPLICAS}", request), namespace=namespace)


def _pod(name, number, has_claim, **keywords):
    workload = number // REPLICAS
    like = {"cpu": f"{100 + workload % 797}m", "namespace": NAMESPACES[workload % len(NAMESPACES)]}
    made = pod(name, labels={"app": f"a{workload}"}, **(like | keywords))
    if has_claim:
        made["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": f"a{workload}"}]
        made["status"] = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": f"{name}-gpu"}]}
    return meta(made, uid=uid(made))


def _claim(owner, request):
    about = owner["metadata"]
    reference = {
        "apiVersion": "v1",
        "kind": "Pod",
        "name": about["name"],
        "uid": about["uid"],
        "controller": True,
    }
    return meta(
        devices.claim(f"{about['name']}-gpu", request, namespace=about["namespace"]),
        ownerReferences=[reference],
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.devices", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="each with 30 pods (default: %(default)s)")
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory(prefix="schedrift-devices-") as scratch:
        before, after = (
            saved_cluster.measure(
                objects.save(Path(scratch, f"{each}.json"), [*cluster(nodes, has_devices=each)])
            )
            for each in (False, True)
        )
    figures = [
        ("`schedrift audit`", table.seconds, before.command, after.command),
        ("One audit of `serve`", table.seconds, before.audit, after.audit),
        ("Peak memory of `serve`", table.megabytes, before.memory, after.memory),
    ]
    rows = [(name, shown(old), shown(new), f"{new / old:.2f}") for name, shown, old, new in figures]
    print(table.markdown(("", "No devices", "With devices", "Ratio"), rows))
    reasons = {each["reason"] for each in after.result["unschedulable"]}
    print(
        f"\nPods wait for {', '.join(sorted(reasons))}. There are {len(after.result['findings'])} findings."
    )
    return int(any(new > old * 4 / 3 for *_, old, new in figures))


if __name__ == "__main__":
    sys.exit(main())
