"""Why a job waits, who holds what it lacks, and what would start it."""

import pytest

from tests.harness.objects import GPU, node, pod, queue, resource
from tests.offline.kit.cli import audit, run
from tests.offline.kit.gangs import admitted, gpu_nodes, queued, quota, running, submitted
from tests.offline.kit.recordings import RECORDINGS
from tests.offline.kit.shapes import away_from, owned_by, refused, taint
from tests.offline.kit.systems import Job, objects_of

A = queue("a")
PROPORTION = 'volcano_queue_weight{queue_name="a"} 1\n'
CAPACITY = 'volcano_queue_real_capacity_milli_cpu{queue_name="a"} 64000\n'

KEPT_PENDING = "the enqueue action keeps its PodGroup Pending, and Volcano evicts for none in that phase"


def limited(name, gpus, **spec):
    return queue(name, capability={GPU: str(gpus)}, **spec)


def messages(job):
    return [each["message"] for each in job["blockers"]]


def test_the_record_of_a_job():
    halves = [each for n in range(5) for each in running(f"half{n}", 4, f"n{n}")]

    job = audit([*gpu_nodes(5), A, *halves, *submitted("frag", 8, 2)]).jobs["frag-0a1b"]

    assert job == {
        "job": "default/frag-0a1b",
        "kind": "PodGroup",
        "owner": {"kind": "Job", "name": "frag"},
        "scheduler": "volcano",
        "queue": "a",
        "since": "2026-03-01T09:00:00Z",
        "requests": {"cpu": 2, GPU: 16},
        "reason": "resources",
        "can_ever_start": True,
        "blockers": [
            {
                "reason": "resources",
                "message": "the nodes that it may use have 20 nvidia.com/gpu free, but split over 5 nodes "
                "with at most 4 on one; it needs 8 for each of 2 pods",
                "holders": [f"default/half{n}" for n in range(5)],
                "change": None,
            }
        ],
        "starts_if_ended": ["default/half0", "default/half1"],
        "terminating": [],
        "blocks": [],
        "presumed": False,
        "state": "queued",
        "outcome": "waits",
        "position": 1,
        "starts_by": None,
        "without_deadline": [f"default/half{n}" for n in range(5)],
        "ending": [
            {
                "job": f"default/half{n}",
                "owner": None,
                "queue": "a",
                "priority": 0,
                "running": True,
                "ends_by": None,
                "requests": {"cpu": 1, GPU: 4},
                "disruption_budget": None,
            }
            for n in range(2)
        ],
        "preemption": {
            "possible": False,
            "victims": [],
            "causes": [{"cause": "not_admitted", "message": KEPT_PENDING, "change": None}],
            "unknown": None,
        },
        "preempted_by": None,
        "running_pods": 0,
        "waiting_pods": 0,
        "has_minimum": False,
        "scheduler_said": None,
    }


def test_every_blocker_is_given_at_once_and_the_set_lifts_them_all():
    holders = *running("own", 4, "n0", "n0"), *running("other", 4, "n1", queue="b")
    cluster = [*gpu_nodes(2), limited("a", 16), queue("b"), quota(20, 12), *holders, *queued("next", 8, 2)]

    job = audit(cluster).jobs["next"]

    assert [each["reason"] for each in job["blockers"]] == ["queue", "quota", "resources", "queue"]
    assert job["starts_if_ended"] == ["default/other", "default/own"]


def test_one_job_that_frees_two_nodes_is_chosen_over_two():
    holders = *running("a0", 8, "n0"), *running("a1", 8, "n1"), *running("wide", 8, "n2", "n3")

    job = audit([*gpu_nodes(4), A, *holders, *admitted("next", 8, 2)]).jobs["next"]

    assert job["starts_if_ended"] == ["default/wide"]


def test_room_that_an_older_job_would_take_is_not_promised():
    holders = *running("a0", 8, "n0"), *running("a1", 8, "n1")
    waiting = *admitted("older", 8, since="08:00:00"), *admitted("newer", 8)

    jobs = audit([*gpu_nodes(2), A, *holders, *waiting]).jobs

    assert [len(jobs[name]["starts_if_ended"]) for name in ("older", "newer")] == [1, 2]


def test_a_lone_pod_is_a_holder_and_a_daemon_is_none():
    daemon = owned_by("DaemonSet", pod("agent", gpus=4, node="n0"))
    cluster = [*gpu_nodes(1), A, daemon, pod("notebook", gpus=4, node="n0")]

    jobs = audit([*cluster, *admitted("half", 4)]).jobs | audit([*cluster, *admitted("whole", 8)]).jobs

    assert jobs["half"]["blockers"][0]["holders"] == jobs["half"]["starts_if_ended"] == ["default/notebook"]
    assert (jobs["whole"]["can_ever_start"], jobs["whole"]["starts_if_ended"]) == (False, None)


def test_a_parents_limit_names_the_holders_in_its_other_queues():
    queues = queue("root"), limited("lab", 8), queue("a", parent="lab"), queue("b", parent="lab")

    job = audit([*gpu_nodes(4), *queues, *running("cousin", 8, "n0", queue="b"), *queued("next", 4)]).jobs[
        "next"
    ]

    assert messages(job) == [
        "the parent queue lab is limited to 8 nvidia.com/gpu, of which 8 are in use; it needs 4"
    ]
    assert job["starts_if_ended"] == ["default/cousin"]


@pytest.mark.parametrize(
    ("objects", "change"),
    [
        ([A, *queued("j", 4, queue="typo")], "create the queue typo"),
        ([queue("a", "Closed"), *queued("j", 4)], "open the queue a"),
        ([limited("a", 4), *queued("j", 8)], "raise the capability of queue a to 8 nvidia.com/gpu or more"),
        ([A, quota(4, 0), *queued("j", 8)], "raise requests.nvidia.com/gpu in default/team to 8"),
        (
            [A, *admitted("j", 9)],
            "add a node with 1 CPU, 9 nvidia.com/gpu, or request at most 8 nvidia.com/gpu",
        ),
        ([A, *admitted("j", 1, 3, labels={"app": "j"}, affinity=away_from("j"))], None),
    ],
    ids=["no queue", "closed", "capability", "quota", "too wide", "apart"],
)
def test_a_job_that_no_other_jobs_end_would_start(objects, change):
    result = audit([*gpu_nodes(2), *objects])

    job = result.jobs["j"]
    assert (job["starts_if_ended"], job["blockers"][0]["change"], result.findings) == (None, change, [])
    assert job["can_ever_start"] is False


def test_a_template_that_fits_no_node_is_known_before_any_pod_exists():
    job = audit([*gpu_nodes(2), A, *submitted("j", 4, nodeSelector={"model": "h100"})]).jobs["j-0a1b"]

    assert (job["reason"], job["can_ever_start"]) == ("node_affinity", False)


def test_a_taint_makes_no_template_hopeless_since_a_webhook_may_add_the_toleration():
    job = audit([*gpu_nodes(2, taints=[taint()]), A, *submitted("j", 4)]).jobs["j-0a1b"]

    assert (job["reason"], job["can_ever_start"]) == ("taint", None)


def test_a_gang_with_too_few_pods_waits_for_them():
    job = audit([*gpu_nodes(2), A, *admitted("j", 4, 3)[:-1]]).jobs["j"]

    assert (job["reason"], messages(job)) == ("gang", ["it needs 3 pods, and has 2"])


def test_two_jobs_are_not_both_starved_for_the_same_room():
    result = audit([*gpu_nodes(1), A, *queued("first", 8, since="08:00:00"), *queued("second", 8)])

    assert result.findings == ["job_starved first"]
    assert messages(result.jobs["second"])[0].startswith("once the jobs ahead of it start, ")


def test_a_wait_that_a_setting_could_explain_pages_nobody_until_that_setting_is_known():
    """With a factor of 1, the 4 GPUs that `stuck` reserves would keep `next` out."""
    stuck = admitted("stuck", 4, queue="b", nodeSelector={"model": "h100"})
    queues = queue("a", deserved={GPU: "8"}), queue("b", deserved={GPU: "8"})
    cluster = [
        *gpu_nodes(4),
        *queues,
        *running("full", 8, "n0", "n1", "n2", queue="b"),
        *stuck,
        *queued("next", 8),
    ]

    unseen, known = audit(cluster), audit(cluster, "--volcano.overcommit-factor=1.2")

    assert (unseen.jobs["next"]["reason"], unseen.findings) == ("unknown", [])
    assert "a setting that is not the default could" in messages(unseen.jobs["next"])[0]
    assert known.findings == ["job_starved next"]


def test_a_fair_share_holds_a_job_only_under_the_plugin_that_has_one():
    greedy = admitted("greedy", 8, 2, queue="b", nodeSelector={"model": "h100"})
    cluster = [*gpu_nodes(2), A, queue("b"), *running("own", 8, "n0"), *greedy, *admitted("next", 8)]

    by_weight = audit(cluster, **{"volcano.metrics": PROPORTION}).jobs["next"]
    by_capacity = audit(cluster, **{"volcano.metrics": CAPACITY}).jobs["next"]

    assert messages(by_weight) == [
        "the proportion plugin gives queue a a fair share of 8 nvidia.com/gpu, "
        "of which 8 are in use; it needs 8"
    ]
    assert by_weight["blockers"][0]["holders"] == ["default/greedy", "default/own"]
    assert "fair share" not in str(by_capacity)


def test_metrics_that_cannot_be_read_are_a_note():
    result = audit([*gpu_nodes(1), A, *queued("j", 9)], **{"volcano.metrics": "<html>"})

    assert "its plugin for queues is inferred" in result.notes
    assert result.jobs["j"]["can_ever_start"] is False


def test_queues_and_stranded_gpus():
    holders = *running("r0", 6, "n0"), *running("r1", 3, "n1")
    result = audit(
        [*gpu_nodes(2), limited("a", 24), *holders, *admitted("next", 6), *queued("later", 8)]
    ).json

    (usage,) = result["queues"]
    assert [usage[name][GPU] for name in ("limit", "used", "reserved", "waiting")] == [24, 9, 6, 14]
    assert result["stranded"][GPU] == 7


@pytest.mark.parametrize("name", ["frag", "default/frag", "frag-0a1b", "--job frag"])
def test_explain_finds_a_job_by_its_own_name_or_its_owners(name):
    cluster = [*gpu_nodes(1), A, *running("r", 8, "n0"), *submitted("frag", 8)]

    assert (
        run("explain", "-o=json", *name.split(), cluster=cluster).json == audit(cluster).json["waiting_jobs"]
    )


def test_a_pod_wins_a_name_unless_the_job_is_asked_for():
    cluster = [*gpu_nodes(1), A, *queued("twin", 9), pod("twin", cpu=99), node("spare")]

    assert "pod" in run("explain", "twin", "-o=json", cluster=cluster).json[0]
    assert run("explain", "--job", "twin", "-o=json", cluster=cluster).json[0]["job"] == "default/twin"
    assert run("explain", "--job", "nobody", cluster=cluster).complaint == "schedrift: no job nobody waits"


def test_the_terminal_gives_blockers_holders_and_the_change():
    cluster = [*gpu_nodes(2), limited("a", 8), *running("r", 8, "n0"), *submitted("next", 8)]

    assert [" ".join(line.split()) for line in run("explain", "next", cluster=cluster).out.splitlines()] == [
        "The job default/next-0a1b waits: queue.",
        "A PodGroup of the Job next in queue a, asking for 1 CPU, 8 nvidia.com/gpu.",
        "queue queue a is limited to 8 nvidia.com/gpu, of which 8 are in use; it needs 8",
        "held by default/r",
        "When: not known, since there is no deadline on default/r; it is number 1 in its queue",
        "Smallest change: end default/r",
        "That costs: default/r runs on 1 CPU, 8 nvidia.com/gpu, at priority 0",
        f"It does not preempt: {KEPT_PENDING}",
    ]


def test_a_capture_keeps_all_that_jobs_rest_on(tmp_path):
    cluster = [*gpu_nodes(2), limited("a", 8), quota(12, 8), *running("r", 8, "n0"), *submitted("next", 8)]
    assert run("capture", tmp_path / "saved", cluster=cluster).code == 0

    reopened = run("audit", "-o=json", f"--capture={tmp_path / 'saved'}")

    assert reopened.jobs == audit(cluster).jobs
    assert [each["reason"] for each in reopened.jobs["next-0a1b"]["blockers"]] == ["queue", "quota"]


@pytest.mark.parametrize("seed", "1234")
def test_a_pod_that_fits_nowhere_has_one_reason_in_every_output(seed):
    cluster = RECORDINGS / "feasible" / seed / "cluster.json.gz"
    answers = run("explain", "-o=json", cluster=cluster).json
    lines = run("explain", cluster=cluster).out.splitlines()

    in_json = {each["pod"]: each["reason"] for each in answers if each["verdict"] == "unschedulable"}
    in_text = dict(line[:-1].split(" is unschedulable: ") for line in lines if " is unschedulable: " in line)
    in_audit = {each["pod"]: each["reason"] for each in audit(cluster).json["unschedulable"]}
    assert len(in_json) > 30
    assert in_json == in_text == {key: in_audit[key] for key in in_json}


def test_a_job_shows_what_its_scheduler_said_of_its_pod():
    group, member = admitted(
        "j", 1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]
    )
    cluster = [*gpu_nodes(1), A, group, refused(member, words := 'persistentvolumeclaim "gone" not found')]

    result = audit(cluster)

    assert result.jobs["j"]["scheduler_said"] == result.json["unschedulable"][0]["scheduler_said"] == words
    assert f"Its scheduler said: {words}" in run("explain", "--job", "j", cluster=cluster).out


def test_advice_names_the_disruption_budget_of_a_pod_that_it_ends():
    budgets = (
        resource(
            "policy/v1",
            "PodDisruptionBudget",
            app,
            namespace="default",
            spec={"selector": {"matchLabels": {"app": app}}},
        )
        for app in ("api", "web")
    )
    cluster = [
        *gpu_nodes(1),
        A,
        *budgets,
        pod("web", gpus=8, node="n0", labels={"app": "web"}),
        *admitted("j", 8),
    ]

    assert audit(cluster).jobs["j"]["ending"][0]["disruption_budget"] == "default/web"


def test_room_that_another_schedulers_pod_would_take_is_not_promised():
    cluster = [*gpu_nodes(1), *objects_of([("kai", Job("r", 8, ("n0",))), ("kai", Job("j", 8, (None,)))])]

    assert audit([*cluster, pod("eager", gpus=8)]).jobs["j"]["starts_if_ended"] == [
        "default/eager",
        "default/r",
    ]
