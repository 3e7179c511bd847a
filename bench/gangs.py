"""Times the audits of a full GPU cluster, without and with waiting gangs. Exits with 1 if they double."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench import saved_cluster, table
from bench.shapes import NAMESPACES, PODS_A_NODE, REPLICAS
from tests.harness import objects
from tests.harness.objects import GPU, node, pod, pod_group, queue, volcano_job, volcano_pod
from tests.offline.kit.shapes import meta, owned_by, refused, status

_QUEUES = 20
_MODELS = ("a100", "h100", "l40")


def running(nodes):
    """Each node has two members of gangs, which leave at most 2 of its 8 GPUs free, and 28 other pods."""
    dice = random.Random(1)
    cluster = [
        node(f"n{n}", cpu=96, memory="1Ti", gpus=8, labels={"model": _MODELS[n % 3]}) for n in range(nodes)
    ]
    for n in range(nodes * (PODS_A_NODE - 2)):
        workload = n // REPLICAS
        where = {"node": f"n{n % nodes}", "namespace": NAMESPACES[workload % len(NAMESPACES)]}
        cluster.append(pod(f"p{n}", cpu=f"{100 + workload % 797}m", labels={"app": f"a{workload}"}, **where))
    used = Counter()
    for n in range(nodes // 2):
        gpus = 4 if n % 2 else dice.choice((2, 4, 4))
        group, pods = _gang(f"running-{n}", n, 4, {"cpu": 4 * gpus, "gpus": gpus})
        hosts = (f"n{(n // 2 * 4 + index) % nodes}" for index in range(4))
        cluster += [
            status(group, phase="Running"),
            *(each | {"spec": each["spec"] | {"nodeName": next(hosts)}} for each in pods),
        ]
        used[group["spec"]["queue"]] += 4 * gpus
    # Every other queue is at its limit, and the rest are short of nodes.
    return cluster + [
        queue(name, **({"capability": {GPU: str(gpus)}} if n % 2 else {}))
        for n, (name, gpus) in enumerate(used.items())
    ]


def waiting(gangs):
    """Half are Volcano Jobs with no pods yet. Of the others, which have pods, some are admitted."""
    dice, cluster = random.Random(2), []
    for n in range(gangs):
        name, size, gpus = f"waiting-{n}", dice.choice((1, 2, 2, 4, 4, 8, 16)), dice.choice((4, 8, 8))
        asks = {
            "cpu": gpus * dice.randint(2, 8),
            "memory": f"{dice.choice((32, 64, 128, 256))}Gi",
            "gpus": gpus,
        }
        asks |= {"nodeSelector": {"model": dice.choice(_MODELS)}} if dice.random() < 0.5 else {}
        group, pods = _gang(name, dice.randrange(1000), size, asks)
        if n % 2:
            is_admitted = n % 8 == 1 and int(group["spec"]["queue"][1:]) % 2 == 0
            cluster += [
                status(group, phase="Inqueue" if is_admitted else "Pending"),
                *(refused(each, "pod group is not ready") for each in pods),
            ]
        else:
            where = {"queue": group["spec"]["queue"], "namespace": group["metadata"]["namespace"]}
            (owner,) = owned_by("Job", group)["metadata"]["ownerReferences"]
            owner |= {"apiVersion": "batch.volcano.sh/v1alpha1", "name": name}
            cluster += [
                volcano_job(name, ("worker", size, pods[0]), **where),
                status(meta(group, ownerReferences=[owner]), phase="Pending"),
            ]
    return cluster


def _gang(name, number, size, asks):
    namespace = NAMESPACES[number % len(NAMESPACES)]
    minimum = {"cpu": str(size * asks["cpu"]), GPU: str(size * asks["gpus"])}
    group = pod_group(
        name, min_member=size, queue=f"q{number % _QUEUES}", namespace=namespace, minResources=minimum
    )
    return group, [volcano_pod(f"{name}-{n}", name, namespace=namespace, **asks) for n in range(size)]


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.gangs", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="each with 30 pods (default: %(default)s)")
    parser.add_argument("--gangs", type=int, default=2000, help="that wait (default: %(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="schedrift-gangs-") as scratch:
        full = running(options.nodes)
        before = saved_cluster.measure(objects.save(Path(scratch, "full.json"), full))
        after = saved_cluster.measure(
            objects.save(Path(scratch, "gangs.json"), full + waiting(options.gangs))
        )
    audit = after.result
    figures = [
        ("`schedrift audit`", before.command, after.command),
        ("One audit of `serve`", before.audit, after.audit),
    ]
    rows = [(name, table.seconds(old), table.seconds(new), f"{new / old:.2f}") for name, old, new in figures]
    print(table.markdown(("", "No gang waits", f"{options.gangs:,} wait", "Ratio"), rows))
    jobs = audit["waiting_jobs"]
    unknown, findings = sum(each["reason"] == "unknown" for each in jobs), len(audit["findings"])
    print(f"\n{unknown:,} of the {len(jobs):,} jobs listed are unknown. There are {findings} findings.")
    return int(any(new > 2 * old for _, old, new in figures))


if __name__ == "__main__":
    sys.exit(main())
