"""Memory must not grow as the replicas of a large cluster are replaced one by one."""

import json
import weakref

from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.pod import decode_pod
from tests.harness.objects import pod


def replica(workload, index):
    labels = {"app": f"a{workload}", "apps.kubernetes.io/pod-index": str(index)}
    made = pod(f"a{workload}-{index}", cpu=f"{workload + 1}m", labels=labels)
    return decode_pod(Conventions(), json.dumps(made).encode()).value


def test_a_late_replica_shares_with_the_first_and_nothing_outlives_the_last():
    first, keys = replica(0, 0), frozenset(["app"])
    narrowed, gone = first.labels.only(keys), weakref.ref(replica(1, 0).spec)
    for workload in range(2, 9000):
        replica(workload, 0)

    late = replica(0, 1)

    assert late.spec is first.spec
    assert late.labels.only(keys) is narrowed
    assert gone() is None
