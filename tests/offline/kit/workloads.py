"""Workloads with the status that Kueue would write."""

from tests.harness.kueue import resource_group, workload

FOUR_CPUS = resource_group(plain={"cpu": 4})
FINALIZER = "kueue.x-k8s.io/resource-in-use"


def holding(name, queue, cpu, *, of="plain", **fields):
    assigned = {
        "name": "main",
        "count": 1,
        "flavors": {"cpu": of},
        "resourceUsage": {"cpu": str(cpu)},
        **fields,
    }
    conditions = [{"type": each, "status": "True"} for each in ("QuotaReserved", "Admitted")]
    status = {"admission": {"clusterQueue": queue, "podSetAssignments": [assigned]}, "conditions": conditions}
    return workload(name, queue, cpu=cpu) | {"status": status}


def refused(waiting, message="insufficient unused quota for cpu in flavor plain, 1 more needed"):
    condition = {"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": message}
    return waiting | {"status": {"conditions": [condition]}}


def with_condition(found, name, status="True"):
    found["status"]["conditions"].append({"type": name, "status": status})
    return found


def booking(queues, *, cpu, reserving, pending=0, of="plain"):
    """A ClusterQueue with that status, and its LocalQueue."""
    status = {
        "pendingWorkloads": pending,
        "reservingWorkloads": reserving,
        "admittedWorkloads": reserving,
        "flavorsReservation": [{"name": of, "resources": [{"name": "cpu", "total": str(cpu)}]}],
    }
    return queues[0] | {"status": status}, queues[1]
