"""Each scene is a tree of queues with nodes of its own, so that many can share one KAI."""

from tests.harness.kai import GROUP, Kai, gang, queue, start_binder
from tests.harness.objects import node

KINDS = [
    ("Pod", "v1"),
    ("Node", "v1"),
    ("PodGroup", f"{GROUP}/v2alpha2"),
    ("BindRequest", f"{GROUP}/v1alpha2"),
    ("Queue", f"{GROUP}/v2"),
]


def start(plane):
    """With no kubelet an evicted pod would never leave, so KAI only allocates."""
    config = plane.new_path("kai", ".yaml")
    plugins = "predicates proportion priority elastic nodeavailability taskorder nodeplacement snapshot"
    config.write_text(
        f"actions: allocate\ntiers: [{{plugins: {[{'name': each} for each in plugins.split()]}}}]"
    )
    Kai(plane, flags=[f"--scheduler-conf={config}"])
    start_binder(plane)


def scene(dice, name):
    """The setting, and the jobs, each as a list of objects."""
    nodes = [
        node(f"{name}-n{each}", cpu=16, gpus=dice.one_of(2, 4, 8), labels={"scene": name})
        for each in range(dice.randint(1, 4))
    ]
    names = [f"{name}-q{each}" for each in range(dice.randint(1, 3))]
    tree = [queue(name, limit=dice.one_of(-1, -1, 10))]
    tree += (queue(each, name, limit=dice.one_of(-1, 4, 8), quota=dice.one_of(-1, 2, 4)) for each in names)
    jobs = [
        gang(
            f"{name}-w{each}",
            dice.choice(names),
            dice.one_of(1, 1, 2, 3),
            group=dice.optional(0.3, preemptibility="non-preemptible"),
            cpu=dice.randint(1, 4),
            gpus=dice.one_of(1, 1, 2, 4),
            nodeSelector={"scene": name},
        )
        for each in range(dice.randint(5, 9))
    ]
    return [*nodes, *tree], jobs


def started(api):
    return {
        each["metadata"]["annotations"]["pod-group-name"]
        for each in api.list("Pod")
        if "nodeName" in each["spec"]
    }
