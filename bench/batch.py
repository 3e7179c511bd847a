"""What makes the benchmark's cluster one for batch work: devices, claims, queues, and jobs that run or wait.

The statuses are those that Kueue would write. No waiting job fits, nor could it by preempting.
"""

import random
from collections import Counter

from bench import shapes
from tests.harness import devices, kueue
from tests.offline.kit.shapes import meta, uid

_QUEUES_A_COHORT, _FLAVOR, _DEVICES = 10, "h100", 8
_GPU = "example.com/gpu"
_WORKER = {"cpu": 2, "memory": 16 << 30, _GPU: _DEVICES // shapes.WORKERS_A_NODE}
_PREEMPTION = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"}
SINCE = "2025-01-01T00:00:00Z"


def everything(size):
    yield devices.device_class("gpu", f"device.driver == '{devices.DRIVER}'")
    yield kueue.flavor(_FLAVOR)
    yield from _queues(size)
    for number in range(size.nodes):
        yield devices.device_slice(shapes.node_name(number), [card(number, n) for n in range(_DEVICES)])
        yield from running_job(number, size)
        yield from _workers(number, size)
    for number in range(size.jobs):
        yield from waiting_job(number, size)


def card(node, index, model="h100"):
    serial = f"GPU-{node:08x}-0000-4000-8000-{index:012x}"
    traits = {"model": model, "index": index, "numa": index // 4, "driverVersion": "570.2.1"}
    return devices.device(f"gpu-{index}", memory="80Gi", uuid=serial, **traits)


def running_job(number, size):
    """It has one node. One in 16 has a low priority."""
    queue, pods = number % size.queues, shapes.WORKERS_A_NODE
    priority = 10 if number // size.queues % 16 == 0 else 1000
    job, workload = _job(f"running-{number}", queue, priority, pods, _WORKER)
    flavors = dict.fromkeys(_WORKER, _FLAVOR)
    assigned = {"name": "main", "count": pods, "flavors": flavors, "resourceUsage": _times(_WORKER, pods)}
    conditions = [_condition(each, "True") for each in ("QuotaReserved", "Admitted", "PodsReady")]
    admission = {"clusterQueue": f"q{queue}", "podSetAssignments": [assigned]}
    return job, workload | {"status": {"admission": admission, "conditions": conditions}}


def waiting_job(number, size):
    """No two ask for the same. Those that outrank a running job ask for more than they could free."""
    dice = random.Random(number)
    priority = dice.choice((0, 5, 10, 100))
    pods = dice.choice((16, 32) if priority > 10 else (1, 1, 2, 2, 4, 8))
    asks = {"cpu": dice.randint(1, 8), "memory": (8192 + number) << 20, _GPU: dice.choice((4, 8))}
    job, workload = _job(f"waiting-{number}", number % size.queues, priority, pods, asks)
    job["spec"]["suspend"] = True
    answer = (
        "couldn't assign flavors to pod set main: "
        f"insufficient unused quota for {_GPU} in flavor {_FLAVOR}, {pods * asks[_GPU]} more needed"
    )
    refusal = _condition("QuotaReserved", "False") | {"reason": "Pending", "message": answer}
    stated = [{"name": "main", "resources": _times(asks, pods)}]
    return job, workload | {"status": {"conditions": [refusal], "resourceRequests": stated}}


def _queues(size):
    """Every other queue borrows one job's room from the next. Every fifth is StrictFIFO."""
    running = Counter(number % size.queues for number in range(size.nodes))
    waiting = Counter(number % size.queues for number in range(size.jobs))
    for number in range(size.queues):
        pods, lent = running[number] * shapes.WORKERS_A_NODE, shapes.WORKERS_A_NODE * (number % 2 or -1)
        nominal = _times(_WORKER, 10 * pods) | {_GPU: (pods + lent) * _WORKER[_GPU]}
        queue, local = kueue.queues(
            f"q{number}",
            kueue.resource_group(**{_FLAVOR: nominal}),
            namespace=_namespace(number),
            strict=number % 5 == 0,
            cohortName=f"cohort-{number // _QUEUES_A_COHORT}",
            preemption=_PREEMPTION,
        )
        used = [{"name": name, "total": total} for name, total in _times(_WORKER, pods).items()]
        counts = dict.fromkeys(("reservingWorkloads", "admittedWorkloads"), running[number])
        booked = {"flavorsReservation": [{"name": _FLAVOR, "resources": used}]}
        yield queue | {"status": counts | booked | {"pendingWorkloads": waiting[number]}}
        yield local


def _job(name, queue, priority, pods, asks):
    where = {"namespace": _namespace(queue)}
    pod = {"cpu": asks["cpu"], "memory": str(asks["memory"]), **_claiming()}
    job = kueue.job(name, f"q{queue}", **where, **pod)
    job["spec"]["parallelism"] = pods
    workload = kueue.workload(
        name, f"q{queue}", kueue.pod_set("main", pods, **pod), priority=priority, **where
    )
    return meta(job, uid=uid(job)), meta(workload, ownerReferences=[_owner(job)])


def _workers(number, size):
    namespace, gpus = _namespace(number % size.queues), _WORKER[_GPU]
    for index in range(shapes.WORKERS_A_NODE):
        shape, details = shapes.describe_pod(number, size)
        name = f"running-{number}"
        details = details._replace(namespace=namespace, workload=name, suffix=f"{index:05}", cpu="2")
        pod = shapes.pod(shape._replace(anti_affinity=False), details)
        made = f"{details.name}-gpu"
        pod["spec"] |= _claiming()
        pod["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": made}]
        pod = meta(pod, uid=uid(pod), annotations={f"{kueue.GROUP}/workload": name})
        claim = meta(devices.claim(made, {"count": gpus}, namespace=namespace), ownerReferences=[_owner(pod)])
        held = (f"gpu-{index * gpus + n}" for n in range(gpus))
        yield from (pod, devices.allocated(claim, details.node, *held, to=[pod]))


def _claiming():
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]}


def _owner(owner):
    about = {"name": owner["metadata"]["name"], "uid": uid(owner), "controller": True}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **about}


def _namespace(queue):
    return shapes.NAMESPACES[queue % len(shapes.NAMESPACES)]


def _times(amounts, number):
    return {name: str(number * amount) for name, amount in amounts.items()}


def _condition(kind, status):
    return {"type": kind, "status": status, "lastTransitionTime": SINCE}
