"""Clusters that could make an audit slow or large. Each function returns the objects of one."""

from tests.harness import devices
from tests.harness.objects import (
    HOSTNAME,
    ZONE,
    container,
    namespace,
    node,
    pod,
    pod_group,
    queue,
    resource,
    volcano_job,
    volcano_pod,
)
from tests.offline.kit.gangs import admitted, gpu_nodes, queued, quota, running, submitted
from tests.offline.kit.shapes import (
    REQUIRED,
    away_from,
    beside,
    expression,
    meta,
    nominated,
    on_nodes,
    refused,
    spread,
    status,
    taint,
    terminating,
)

SHAPES = {}


def shape(make):
    SHAPES[make.__name__.replace("_", " ")] = make
    return make


def nodes(count, cpu=64, **keywords):
    return [
        node(f"n{n}", cpu=cpu, memory="512Gi", labels={ZONE: f"z{n % 3}"}, **keywords) for n in range(count)
    ]


def plain(like):
    """As many objects, as many of them bound and waiting, with no rules and 25 replicas to a workload."""
    pods = [each for each in like if each["kind"] == "Pod"]
    hosts = sum(each["kind"] == "Node" for each in like)
    made = [
        pod(
            f"p{n}",
            labels={"app": f"a{n // 25}"},
            node=f"n{n % hosts}" if "nodeName" in each["spec"] else None,
        )
        for n, each in enumerate(pods)
    ]
    return [*nodes(hosts), *made, *(namespace(f"t{n}") for n in range(len(like) - len(pods) - hosts))]


def _indexed(job, index):
    return {"app": job, "batch.kubernetes.io/job-completion-index": str(index), "pod-name": f"{job}-{index}"}


def _avoiding(*expressions, by=HOSTNAME, **fields):
    term = {"topologyKey": by, "labelSelector": {"matchExpressions": list(expressions)}, **fields}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def _half_bound(count, make):
    """One bound pod on each node, and as many waiting."""
    return [*nodes(count), *(make(n, f"n{n}" if n < count else None) for n in range(2 * count))]


@shape
def the_same_anti_affinity_in_4000_namespaces():
    replicas = [(space, n) for space in range(4000) for n in range(3)]
    return nodes(1000) + [
        pod(
            f"web-{n}",
            namespace=f"t{space}",
            labels={"app": "web"},
            node=f"n{(space + n) % 1000}",
            affinity=away_from("web"),
        )
        for space, n in replicas
    ]


@shape
def an_indexed_job_with_one_pod_to_a_node():
    return _half_bound(
        3000, lambda n, on: pod(f"j-{n}", labels=_indexed("j", n), node=on, affinity=away_from("j"))
    )


@shape
def an_indexed_job_that_fills_empty_nodes():
    return nodes(5000) + [
        pod(f"j-{n}", labels=_indexed("j", n), affinity=away_from("j")) for n in range(6000)
    ]


@shape
def an_indexed_job_that_stays_in_one_zone():
    return _half_bound(
        3000, lambda n, on: pod(f"j-{n}", labels=_indexed("j", n), node=on, affinity=beside("j"))
    )


@shape
def waiting_pods_spread_over_zones():
    return nodes(5000) + [
        pod(f"j-{n}", labels=_indexed("j", n), topologySpreadConstraints=spread("j")) for n in range(10_000)
    ]


@shape
def waiting_pods_spread_over_nodes():
    rule = spread("j", HOSTNAME)
    return nodes(5000) + [
        pod(f"j-{n}", labels=_indexed("j", n), topologySpreadConstraints=rule) for n in range(10_000)
    ]


def _preemption(count, behind):
    victims = [terminating(pod(f"old-{n}", cpu=32, node=f"n{n}")) for n in range(count)]
    nominees = [nominated(pod(f"high-{n}", cpu=60, priority=9), f"n{n}") for n in range(count)]
    return [*nodes(count), *victims, *nominees, *(refused(behind(n)) for n in range(count))]


@shape
def nominated_preemptors_with_pods_behind_them():
    return _preemption(800, lambda n: pod(f"low-{n}", cpu=f"{8000 + n}m", labels=_indexed("low", n)))


@shape
def nominated_preemptors_with_spread_pods_behind_them():
    return _preemption(
        3000,
        lambda n: pod(
            f"low-{n}", cpu=f"{1000 + n}m", labels={"app": "low"}, topologySpreadConstraints=spread("low")
        ),
    )


@shape
def a_pod_with_5000_resource_names():
    return [*nodes(5000), pod("p", containers=[container(requests={f"x.io/r{n}": 1 for n in range(5000)})])]


@shape
def pods_that_each_name_a_resource_and_a_node_label_of_their_own():
    def make(n):
        return pod(
            f"p{n}",
            containers=[container(requests={f"x.io/r{n}": 1})],
            affinity=on_nodes([expression(f"k{n}", "DoesNotExist")]),
        )

    return [*nodes(5000), *map(make, range(5000))]


@shape
def pods_that_each_avoid_another_node():
    return nodes(5000) + [
        pod(f"p{n}", affinity=on_nodes([expression(HOSTNAME, "NotIn", f"n{n}")])) for n in range(5000)
    ]


@shape
def jobs_that_each_avoid_all_other_jobs():
    def make(n, on):
        return pod(
            f"p{n}", labels={"job": f"j{n}"}, node=on, affinity=_avoiding(expression("job", "NotIn", f"j{n}"))
        )

    return _half_bound(3000, make)


@shape
def namespaces_that_each_avoid_all_others():
    def make(n, on):
        rule = _avoiding(expression("team", "NotIn", f"t{n}"), namespaceSelector={})
        return pod("p", namespace=f"t{n}", labels={"team": f"t{n}"}, node=on, affinity=rule)

    return _half_bound(3000, make)


@shape
def pods_that_each_spread_over_other_nodes():
    def make(n, on):
        rule = on_nodes([expression(HOSTNAME, "NotIn", f"n{n + 1}")])
        return pod(
            f"p{n}",
            labels={"app": "a"},
            node=on,
            affinity=rule,
            topologySpreadConstraints=spread("a", HOSTNAME),
        )

    return _half_bound(3000, make)


@shape
def a_host_port_on_every_node():
    def make(n, on):
        ports = [{"containerPort": 80, "hostPort": 80}, {"containerPort": 81, "hostPort": 1000 + n}]
        return pod(f"p{n}", node=on, containers=[container(ports=ports)])

    return _half_bound(4000, make)


@shape
def a_taint_for_each_team():
    hosts = [node(f"n{n}", taints=[taint(value=f"t{n % 1000}")]) for n in range(5000)]
    return hosts + [pod(f"p{n}", tolerations=[{"key": "dedicated", "value": f"t{n}"}]) for n in range(5000)]


def _with_claim(n, **claim):
    spec = {"volumeName": f"v{n}"} if not claim else {"storageClassName": "late"}
    notes = claim or {"pv.kubernetes.io/bind-completed": "yes"}
    yield resource("v1", "PersistentVolumeClaim", f"c{n}", namespace="default", annotations=notes, spec=spec)
    yield resource("v1", "PersistentVolume", f"v{n}", spec={"csi": {"driver": "disk"}})
    yield pod(f"p{n}", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": f"c{n}"}}])


@shape
def waiting_pods_with_volumes_on_nodes_with_attach_limits():
    limit = {"drivers": [{"name": "disk", "allocatable": {"count": 8}}]}
    limits = [resource("storage.k8s.io/v1", "CSINode", f"n{n}", spec=limit) for n in range(4000)]
    return [*nodes(4000), *limits, *(each for n in range(4000) for each in _with_claim(n))]


@shape
def claims_that_all_select_one_node():
    selected = {"volume.kubernetes.io/selected-node": "n0"}
    return [*nodes(2000), *(each for n in range(5000) for each in _with_claim(n, **selected))]


def _claiming(count, request):
    """Each of 2,000 nodes has 8 devices with serial numbers, and each pod has a claim."""
    yield devices.device_class()
    for n in range(2000):
        cards = [devices.device(f"gpu-{index}", serial=8 * n + index, numa=index) for index in range(8)]
        yield from (node(f"n{n}"), devices.device_slice(f"n{n}", cards))
    for n in range(count):
        yield from (request(n), refused(pod(f"p{n}", **devices.claiming(f"c{n}"))))


@shape
def claims_that_each_select_another_serial_number():
    selector = f"device.attributes['{devices.DRIVER}'].serial == -%d"
    return [
        *_claiming(3000, lambda n: devices.claim(f"c{n}", {"selectors": devices.selectors(selector % n)}))
    ]


@shape
def claims_that_need_a_long_search():
    def alternatives(n):
        return [{"count": 1, "tolerations": [{"key": f"k{n}-{m}", "operator": "Exists"}]} for m in range(3)]

    return [*_claiming(2000, lambda n: devices.claim(f"c{n}", *[alternatives(n)] * 9))]


@shape
def a_scheduler_name_for_each_pod():
    return _half_bound(4000, lambda n, on: pod(f"p{n}", node=on, scheduler=f"s{n}", priority=n))


def _gang(n, in_queue):
    group = status(pod_group(f"g{n}", queue=in_queue), phase="Inqueue")
    return [group, refused(volcano_pod(f"g{n}-0", f"g{n}"), "pod group is not ready")]


@shape
def a_chain_of_2000_queues():
    queues = [queue(f"q{n}", parent=f"q{n - 1}", guarantee={"resource": {"cpu": "1"}}) for n in range(2000)]
    return [*nodes(2000), *queues, *(each for n in range(2000) for each in _gang(n, f"q{n}"))]


@shape
def gangs_that_almost_fit():
    bound = [pod(f"b{n}", labels={"app": "g"}, node=f"n{n}") for n in range(3, 3000)]
    groups = [status(pod_group(f"g{n}", min_member=4), phase="Inqueue") for n in range(1000)]
    pods = [
        volcano_pod(f"g{n // 4}-{n}", f"g{n // 4}", affinity=away_from("g"), labels={"app": "g"})
        for n in range(4000)
    ]
    return [*nodes(3000), queue("default"), *bound, *groups, *pods]


def _full_gpu_cluster():
    return [
        *gpu_nodes(1500),
        *(each for n in range(1500) for each in running(f"r{n}", 7, f"n{n}", queue="q0")),
    ]


@shape
def unlike_jobs_in_a_queue_each():
    jobs = (each for n in range(3000) for each in admitted(f"j{n}", 2 + n % 7, 1 + n % 3, queue=f"q{n}"))
    return [*_full_gpu_cluster(), *(queue(f"q{n}", weight=1 + n % 5) for n in range(3000)), *jobs]


@shape
def as_many_jobs_as_an_audit_searches_for():
    jobs = (each for n in range(450) for each in queued(f"j{n}", 8, 1 + n % 90, queue="q0"))
    return [*_full_gpu_cluster(), queue("q0"), *jobs]


@shape
def jobs_of_two_billion_pods():
    jobs = (each for n in range(400) for each in submitted(f"j{n}", 0, 2_000_000_000 - n, queue="q0"))
    return [*_full_gpu_cluster(), queue("q0"), *jobs]


@shape
def jobs_of_a_hundred_unlike_tasks():
    tasks = [(f"t{n}", 1, pod("", cpu=f"{n + 1}m", scheduler="volcano")) for n in range(100)]
    groups = (submitted(f"j{n}", 0, 100, queue="q0")[1] for n in range(100))
    return [
        *_full_gpu_cluster(),
        queue("q0"),
        *groups,
        *(volcano_job(f"j{n}", *tasks, queue="q0") for n in range(100)),
    ]


@shape
def quotas_for_every_job():
    quotas = (meta(quota(8 + n, 8), name=f"t{n}") for n in range(3000))
    jobs = (each for n in range(2000) for each in queued(f"j{n}", 1, 1 + n, queue="q0"))
    return [*_full_gpu_cluster(), queue("q0"), *quotas, *jobs]


@shape
def datasets_beside_labelled_nodes():
    hosts = [node(f"n{n}", labels={f"fluid.io/s-default-d{n}": "true"}) for n in range(3000)]
    datasets = [
        resource("data.fluid.io/v1alpha1", "Dataset", f"d{n}", namespace="default") for n in range(6000)
    ]
    return [*hosts, *datasets, pod("p", node="n0")]


@shape
def pods_with_a_megabyte_in_one_field():
    long = "x" * 1_000_000
    odd = [
        pod("name", scheduler=long),
        pod("labels", labels={f"k{n}": "v" for n in range(50_000)}, node="n0"),
        pod("tolerations", tolerations=[{"key": f"k{n}", "operator": "Exists"} for n in range(20_000)]),
        pod("claim", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": long}}]),
        pod(
            "component",
            labels={"app": "volcano-scheduler"},
            containers=[container(args=["$(A)" * 100_000], env=[{"name": "A", "value": long}])],
        ),
    ]
    return [*_half_bound(3000, lambda n, on: pod(f"p{n}", node=on)), *odd]
