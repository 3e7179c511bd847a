"""`explain -f` on saved clusters. The differential tests hold its outcomes against real schedulers."""

import json
import textwrap
from pathlib import Path

import pytest
import yaml

from tests.harness import kai, kueue
from tests.harness.objects import GPU, node, pod, queue, resource, volcano_job
from tests.offline.kit import gangs, systems
from tests.offline.kit.cli import run
from tests.offline.kit.shapes import bystander, refused, status, taint, tolerate
from tests.offline.kit.systems import Job

EACH_KIND = Path(__file__).parents[1] / "cases/one-of-each-kind.yaml"
NODES = gangs.gpu_nodes(2, memory="64Gi")
CLASSES = [resource("scheduling.k8s.io/v1", "PriorityClass", f"p{value}", value=value) for value in (0, 5, 9)]
SWEEP = """\
# A comment comes first.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep}
spec:
  parallelism: 3
  template:
    spec:
      containers:
        - name: main
          resources: {limits: {nvidia.com/gpu: 4}}
"""


def forecasts(cluster, *manifest, flags=()):
    text = manifest[0] if isinstance(manifest[0], str | bytes | Path) else json.dumps(manifest)
    return run("explain", "-o=json", *flags, cluster=cluster, filename=text).json


def forecast(cluster, *manifest, **keywords):
    (record,) = forecasts(cluster, *manifest, **keywords)
    return record


def said(record):
    """Its outcome, its first blocker and the change to its manifest."""
    blocker = record["blockers"][0]["message"] if record["blockers"] else None
    return record["outcome"], blocker, (record["manifest_change"] or {}).get("message")


def job(size=1, name="new", labels=None, **keywords):
    spec = {"parallelism": size, "template": {"spec": pod("", **{"cpu": None, **keywords})["spec"]}}
    return resource("batch/v1", "Job", name, labels=labels, spec=spec)


def queued(size=1, queue="a", **keywords):
    return job(size, labels={kueue.QUEUE_LABEL: queue}, **keywords)


def with_resources(**resources):
    return pod("new", containers=[{"name": "main", "resources": resources}])


def limit_range(**fields):
    return resource(
        "v1", "LimitRange", "l", namespace="default", spec={"limits": [{"type": "Container", **fields}]}
    )


def test_each_kind_has_the_pods_that_its_controller_made():
    records = forecasts([*gangs.gpu_nodes(8, memory="64Gi"), queue("default")], EACH_KIND)

    assert {
        record["job"].removeprefix("default/"): [
            (one["name"], one["count"], one["requests"].get("cpu"), one["requests"].get(GPU))
            for one in record["pod_sets"]
        ]
        for record in records
    } == {
        "notebook": [("main", 1, 3, 1)],
        "sweep": [("main", 3, None, 1)],
        "gateway": [("main", 1, 0.25, None)],
        "store": [("main", 2, None, None)],
        "gang": [("ps", 1, 2, None), ("worker", 2, None, 2)],
        "slices": [("driver", 1, 1, None), ("workers", 4, None, 1)],
        "serving": [("leader", 2, 2, None), ("worker", 4, None, 1)],
        "torch": [("master", 1, 1, None), ("worker", 3, 1, 1)],
        "ring": [("launcher", 1, 0.1, None), ("worker", 2, None, 2)],
        "tune": [("node", 3, None, 1)],
        "actors": [("head", 1, 1.5, None), ("gpu", 4, 1, 1)],
        "batch": [("head", 1, 1.5, None), ("cpu", 2, 2, None)],
    }
    assert {record["outcome"] for record in records} == {"starts"}


class TestFiles:
    @pytest.mark.parametrize(
        "saved",
        [
            SWEEP.replace("\n", "\r\n"),
            "\n" + textwrap.indent(SWEEP.partition("\n")[2], "    "),
            SWEEP.encode("utf-16"),
            SWEEP.encode("utf-8-sig"),
            json.dumps(yaml.safe_load(SWEEP), indent="\t"),
            json.dumps({"kind": "List", "apiVersion": "v1", "items": [yaml.safe_load(SWEEP)]}),
            f"---\n# Source: chart/empty.yaml\n---\napiVersion: v1\nkind: Service\n---\n{SWEEP}---\n",
            SWEEP.replace(
                "{limits: {nvidia.com/gpu: 4}}", '{limits: &all {nvidia.com/gpu: "4"}, requests: *all}'
            ),
            SWEEP + "      nodeSelector:\n      tolerations:\n",
        ],
    )
    def test_it_reads_the_same_however_it_was_saved(self, saved):
        record = forecast(NODES, saved)

        assert (record["job"], record["outcome"], record["requests"]) == (
            "default/sweep",
            "starts",
            {GPU: 12},
        )

    def test_the_flag_gives_a_namespace_only_to_what_names_none(self):
        records = forecasts(NODES, job(), pod("own", namespace="cv"), flags=["-n", "nlp"])

        assert [record["job"] for record in records] == ["nlp/new", "cv/own"]

    @pytest.mark.parametrize(
        ("saved", "cause"),
        [
            ("", "is empty"),
            ("# Read me\n\nThis is prose.\n", "is no manifest"),
            (
                "apiVersion: v1\nkind: Service\n",
                "holds no job or pod. The kinds that are read are Deployment,",
            ),
            (SWEEP.replace("3", "three"), "spec.parallelism"),
            (SWEEP.replace("gpu: 4", "gpu: four"), "spec.template.spec.containers[0].resources.limits"),
            (SWEEP.replace("containers", "contianers"), "spec.template.spec.containers is missing"),
            (SWEEP.replace("{name: sweep}", "{}"), "it needs a valid metadata.name"),
            (SWEEP.replace("  parallelism", "\tparallelism"), "line 6"),
            (SWEEP.replace("3", "5001"), "more than the limit of 5,000 pods"),
            ("---\n".join([SWEEP] * 21), "more than the limit of 20 jobs"),
            (SWEEP + "#" * 2**21, "above the limit of 2 MiB"),
        ],
        ids=range(11),
    )
    def test_bad_input_gets_its_cause_and_the_code_2(self, saved, cause):
        complaint = run("explain", cluster=NODES, filename=saved).complaint

        assert "my-filename" in complaint
        assert cause in complaint

    def test_the_exit_code_says_whether_all_would_start(self):
        def code(*manifest):
            return run("explain", cluster=NODES, filename=json.dumps(manifest)).code

        assert [code(job(2, gpus=8)), code(job(2, gpus=8), job(name="more", gpus=1)), code(job(gpus=9))] == [
            0,
            1,
            1,
        ]


class TestAdmission:
    def test_a_limit_range_fills_in_only_what_has_no_limit(self):
        cluster = [*NODES, limit_range(default={"cpu": "4", "memory": "1Gi"}, defaultRequest={"cpu": "2"})]

        assert forecast(cluster, with_resources())["requests"] == {"cpu": 2, "memory": 2**30}
        assert forecast(cluster, with_resources(limits={"cpu": 3}))["requests"] == {"cpu": 3, "memory": 2**30}

    def test_a_runtime_class_adds_its_overhead_and_its_rules(self):
        rules = {"nodeSelector": {"vm": "yes"}, "tolerations": [tolerate()]}
        runtime = resource(
            "node.k8s.io/v1", "RuntimeClass", "vm", overhead={"podFixed": {"cpu": 1}}, scheduling=rules
        )
        cluster = [*NODES, node("vm", cpu=4, labels={"vm": "yes"}, taints=[taint()]), runtime]

        outcomes = [
            forecast(cluster, pod("new", cpu=cpu, runtimeClassName="vm"))["outcome"] for cpu in (3, 4)
        ]

        assert outcomes == ["starts", "never"]

    @pytest.mark.parametrize(
        ("resources", "why"),
        [
            ({"requests": {GPU: 1}}, "must have a limit of nvidia.com/gpu that equals its request"),
            ({"requests": {"cpu": 2}, "limits": {"cpu": 1}}, "requests more cpu than its limit of 1"),
            ({"limits": {"cpu": 9}}, "have a limit of at most 8 of cpu"),
        ],
    )
    def test_what_the_api_server_would_refuse_never_starts(self, resources, why):
        outcome, blocker, _ = said(
            forecast([*NODES, limit_range(max={"cpu": 8})], with_resources(**resources))
        )

        assert (outcome, why in blocker) == ("never", True)

    def test_a_full_resource_quota_holds_it_back(self):
        assert said(forecast([*NODES, gangs.quota(8, 6)], job(4, gpus=1))) == (
            "waits",
            "the ResourceQuota default/team allows 8 of requests.nvidia.com/gpu, of which 6 are in use; "
            "it needs 4",
            "set spec.parallelism to 2",
        )


class TestMisspellings:
    def test_a_resource(self):
        record = forecast(NODES, with_resources(limits={"nvidia.com/gpus": 1}))

        assert said(record)[:2] == (
            "never",
            "no node has the resource nvidia.com/gpus; the nearest is nvidia.com/gpu",
        )
        assert record["manifest_change"]["outcome"] == "starts"

    def test_a_priority_class(self):
        assert said(forecast([*NODES, *CLASSES], pod("new", priorityClassName="P9"))) == (
            "never",
            "the PriorityClass P9 does not exist; the nearest is p9",
            "set spec.priorityClassName to p9",
        )

    def test_a_queue_of_each_system(self):
        gpus = kueue.resource_group(plain={GPU: 8})
        cluster = [*NODES, kueue.flavor("plain"), *kueue.queues("research", gpus), queue("research")]
        cluster += kai.queue("root"), kai.queue("research", "root")
        of_kai = job(gpus=1, scheduler=kai.NAME, labels={"kai.scheduler/queue": "reserch"})
        of_volcano = volcano_job("new", ("w", 1, pod("", scheduler="volcano")), queue="reserch")

        assert [
            said(forecast(cluster, one))[1:] for one in (queued(queue="reserch", gpus=1), of_volcano, of_kai)
        ] == [
            (
                "the LocalQueue reserch does not exist; the nearest is research",
                "set metadata.labels[kueue.x-k8s.io/queue-name] to research",
            ),
            ("the queue reserch does not exist; the nearest is research", "set spec.queue to research"),
            (
                "the queue reserch does not exist; the nearest is research",
                "set metadata.labels[kai.scheduler/queue] to research",
            ),
        ]


class TestOutcomes:
    LOW = tuple(pod(f"low-{n}", cpu=1, gpus=4, node=f"n{n}", priority=n) for n in range(2))
    HIGH = tuple(pod(f"high-{n}", cpu=1, gpus=4, node=f"n{n}", priority=9) for n in range(2))
    FULL = (*NODES, *CLASSES, *LOW, *HIGH)

    def test_the_jobs_of_one_manifest_compete(self):
        records = forecasts(NODES, job(3, "first", gpus=4), job(2, "second", gpus=4))

        assert [(one["outcome"], one["placed_pods"]) for one in records] == [("starts", 3), ("waits", 1)]
        assert said(records[1])[2] == "set spec.parallelism to 1"

    def test_one_victim_makes_room_for_two_pods(self):
        record = forecast([*self.FULL], job(2, gpus=2, priorityClassName="p5"))

        assert (record["outcome"], record["preemption"]["victims"]) == ("preempts", ["default/low-0"])

    def test_a_job_that_would_wait_still_names_whom_its_first_pods_evict(self):
        record = forecast([*self.FULL], job(3, gpus=4, priorityClassName="p5"))

        assert (record["outcome"], record["preemption"]["victims"]) == (
            "waits",
            ["default/low-0", "default/low-1"],
        )

    def test_room_that_a_higher_waiter_may_take_is_not_promised(self):
        low = [pod(f"low-{n}", cpu=1, gpus=4, node="n", priority=n) for n in range(2)]
        waiter = refused(pod("waiter", cpu=1, gpus=8, priority=9, preemptionPolicy="Never"), "")
        cluster = [node("n", cpu=64, gpus=8), *CLASSES, *low, waiter]

        assert forecast(cluster, job(2, gpus=4, priorityClassName="p5"))["outcome"] == "unknown"

    def test_a_higher_priority_is_offered_only_if_nothing_else_helps(self):
        assert said(forecast([*self.FULL], job(gpus=1)))[::2] == (
            "waits",
            "set spec.template.spec.priorityClassName to p5",
        )

    def test_a_pod_that_no_node_could_hold_is_made_smaller(self):
        assert said(forecast(NODES, with_resources(limits={GPU: 16})))[::2] == (
            "never",
            "set spec.containers[0].resources.limits[nvidia.com/gpu] to 8",
        )

    def test_a_gang_waits_behind_the_holders_of_its_queue(self):
        cluster = [*NODES, queue("a", capability={GPU: "8"}), *gangs.running("train", 6, "n0")]

        record = forecast(
            cluster, volcano_job("new", ("w", 4, pod("", gpus=1, scheduler="volcano")), queue="a")
        )

        assert (record["outcome"], record["position"], record["starts_if_ended"]) == (
            "waits",
            1,
            ["default/train"],
        )
        assert record["manifest_change"]["edits"] == [
            {"path": ["spec", "tasks", 0, "replicas"], "value": 2},
            {"path": ["spec", "tasks", 0, "minAvailable"], "value": 2},
            {"path": ["spec", "minAvailable"], "value": 2},
        ]


class TestKueue:
    @staticmethod
    def cluster(*holders, **spec):
        groups = kueue.resource_group(plain={"cpu": 99, GPU: 16})
        held = systems.objects_of([("kueue", holder) for holder in holders])
        others = (one for one in held if one["kind"] in ("Workload", "Pod"))
        return [*NODES, *CLASSES, kueue.flavor("plain"), *kueue.queues("a", groups, **spec), *others]

    def test_quota_is_not_yet_a_node(self):
        record = forecast(self.cluster(Job("spread", 3, ("n0", "n1"))), queued(gpus=8))

        assert (record["outcome"], record["state"], record["queue"]) == ("waits", "admitted", "a")

    def test_a_preemptor_is_followed_to_its_nodes(self):
        def outcome(*hosts):
            holders = Job("low", 8, ("n0",)) if len({*hosts}) == 1 else Job("low", 4, ("n0", "n1"))
            cluster = self.cluster(
                holders, Job("high", 4, hosts, priority=9), preemption={"withinClusterQueue": "LowerPriority"}
            )
            record = forecast(cluster, queued(gpus=8, priorityClassName="p5"))
            return record["outcome"], record["preemption"]["victims"]

        assert outcome("n1", "n1") == ("preempts", ["default/low"])
        assert outcome("n0", "n1") == ("waits", ["default/low"])

    def test_a_limit_below_the_default_request_is_never_admitted(self):
        cluster = [*self.cluster(), limit_range(default={"cpu": "4"}, defaultRequest={"cpu": "2"})]

        record = forecast(cluster, queued(containers=[{"name": "main", "resources": {"limits": {"cpu": 1}}}]))

        assert said(record)[::2] == (
            "never",
            "set spec.template.spec.containers[0].resources.requests.cpu to 1",
        )
        assert record["manifest_change"]["outcome"] == "starts"


def test_the_text_says_what_would_happen_and_what_to_change():
    cluster = [node("n", cpu=64, gpus=8), bystander(), status(pod("held", gpus=4, node="n"), phase="Running")]

    assert run("explain", cluster=cluster, filename=SWEEP).out.splitlines() == [
        "The Job default/sweep would wait, with 1 of its 3 pods placed at once.",
        "  It asks for 12 nvidia.com/gpu, for 3 pods.",
        "  resources         the nodes that it may use have 4 nvidia.com/gpu free; "
        "it needs 4 for each of 3 pods",
        "                    held by default/held",
        "  In the manifest: set spec.parallelism to 1, and it would start",
    ]
