"""Preemption in saved clusters. The differential tests hold the choice of victims against real schedulers."""

import json
from pathlib import Path

import pytest

from tests.harness import kai, kueue
from tests.harness.kueue import flavor, queues, resource_group, workload
from tests.harness.objects import node, pod, queue, resource
from tests.offline.kit import gangs, workloads
from tests.offline.kit.cli import audit, explain, run
from tests.offline.kit.shapes import at, meta, nominated, refused, status, terminating

CASES = Path(__file__).parents[1] / "cases"
PLUGIN_ON = (
    "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 Insufficient cpu."
)
NODE = status(node("n", cpu=4), nodeInfo={"kubeletVersion": "v1.34.3"})
GANG_VOTES = """
actions: "allocate, preempt"
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins: [{name: predicates}, {name: proportion}]
"""
GANG_ABSTAINS = GANG_VOTES.replace("{name: gang}", "{name: gang, enablePreemptable: false}")


def job_in(cluster, name, **files):
    (record,) = run("explain", "--job", name, "-o=json", cluster=cluster, **files).json
    return record


def owners(record):
    return [holder["owner"]["name"] for holder in record["ending"]]


def causes(record):
    return [cause["cause"] for cause in record["preemption"]["causes"]]


def event(reason, about, message="", *, namespace="default", **fields):
    named = {"apiVersion": about["apiVersion"], "kind": about["kind"], **about["metadata"]}
    stated = {"reason": reason, "involvedObject": named, "message": message, "lastTimestamp": at("09:30:00")}
    return resource("v1", "Event", f"{named['name']}.1", namespace=namespace, **stated, **fields)


class TestCases:
    def test_kueue_would_give_the_freed_quota_to_a_preemptor(self):
        mine = job_in(CASES / "kueue-set-does-not-start-job.json", "nlp/mine")

        assert owners(mine) == ["big-hi", "mid8"]

    def test_volcano_would_preempt_the_job_once_it_has_started(self):
        mine = job_in(CASES / "volcano-set-does-not-start-job.json", "mine")

        assert owners(mine) == ["bighi", "mid8"]

    def test_a_workload_that_may_preempt_ends_less(self):
        assert owners(job_in(CASES / "kueue-needless-set-ignores-preemption.json", "nlp/n-mid")) == ["n-hi2"]

    def test_an_evicted_workload_is_told_for_whom(self):
        assert job_in(CASES / "kueue-evicted-not-told.json", "nlp/n-low1")["preempted_by"] == {
            "job": "nlp/job-n-mid-16bf2",
            "owner": {"kind": "Job", "name": "n-mid"},
            "why": "priority",
            "at": "2026-12-30T02:22:37Z",
            "victim": "nlp/job-n-low1-8d5d6",
        }

    def test_a_pod_is_told_of_the_cheap_room_and_of_the_pod_that_would_take_it(self):
        want = explain(CASES / "kube-pdb-priority.json", "want")

        assert want["smallest_change"] == ["end default/never, default/scratch-0, default/scratch-1"]
        assert causes(want) == ["priority"]

    def test_the_gang_plugin_shields_a_job_at_its_minimum(self):
        case = CASES / "volcano-gang-protects-victim.yaml"

        (cause,) = job_in(case, "ml/urgent", **{"volcano.config-file": GANG_VOTES})["preemption"]["causes"]
        lifted = job_in(case, "ml/urgent", **{"volcano.config-file": GANG_ABSTAINS})["preemption"]

        assert cause["cause"] == "protected"
        assert cause["change"] == "set enablePreemptable to false on the gang plugin, or lower that minMember"
        assert (lifted["possible"], lifted["victims"]) == (
            True,
            ["ml/routine-c6d7a94b-ad45-5e50-8edb-d07f53cee393"],
        )


class TestSettings:
    CASE = CASES / "volcano-gang-protects-victim.yaml"

    def config_map(self, text, name="volcano-scheduler-configmap", namespace="volcano-system"):
        return resource("v1", "ConfigMap", name, namespace=namespace, data={"volcano-scheduler.conf": text})

    def possible(self, *objects):
        return job_in((self.CASE, list(objects)), "ml/urgent")["preemption"]["possible"]

    def test_they_are_not_guessed(self):
        preemption = job_in(self.CASE, "ml/urgent")["preemption"]

        assert (preemption["possible"], preemption["victims"]) == (None, None)
        assert "found no ConfigMap volcano-system/volcano-scheduler-configmap" in preemption["unknown"]

    def test_a_tenants_config_map_is_not_read(self):
        assert self.possible(self.config_map(GANG_ABSTAINS)) is True
        assert self.possible(self.config_map(GANG_ABSTAINS, namespace="ml")) is None

    def test_the_config_map_is_the_one_that_the_scheduler_mounts(self):
        mounts = [{"name": "conf", "configMap": {"name": "lab-scheduler-configmap"}}]
        labels = {"app": "volcano-scheduler"}
        scheduler = pod(
            "lab-scheduler-0",
            cpu=None,
            namespace="volcano-system",
            labels=labels,
            node="gpu-a",
            volumes=mounts,
        )

        assert self.possible(scheduler, self.config_map(GANG_ABSTAINS, "lab-scheduler-configmap")) is True

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            (
                GANG_VOTES.replace("preempt", "gangPreempt"),
                "names the action 'gangPreempt', which Volcano lacks",
            ),
            ("actions: [", "is not valid YAML"),
            ("tiers: []", "is not a configuration of Volcano"),
        ],
    )
    def test_bad_ones_are_a_note_in_a_config_map_and_an_error_in_a_file(self, text, words):
        assert words in audit((self.CASE, [self.config_map(text)])).notes
        assert words in audit(self.CASE, **{"volcano.config-file": text}).complaint

    def test_the_file_may_be_the_saved_config_map(self):
        saved = json.dumps(self.config_map(GANG_ABSTAINS))

        assert job_in(self.CASE, "ml/urgent", **{"volcano.config-file": saved})["preemption"]["possible"]

    def test_a_plugin_whose_votes_are_not_modelled_leaves_it_open(self):
        assert self.possible(self.config_map(GANG_ABSTAINS.replace("predicates", "pdb"))) is None

    def test_a_capture_keeps_them(self, tmp_path):
        run("capture", tmp_path / "saved", cluster=self.CASE, **{"volcano.config-file": GANG_VOTES})

        (record,) = run("explain", "--job", "ml/urgent", "-o=json", f"--capture={tmp_path / 'saved'}").json

        assert causes(record) == ["protected"]


class TestStarvation:
    def waiter(self, message=PLUGIN_ON, name="p", **keywords):
        return meta(
            refused(pod(name, cpu=4, priority=10, **keywords), message), creationTimestamp=at("09:00:00")
        )

    def holder(self, namespace="other"):
        return meta(pod("low", cpu=4, node="n", namespace=namespace), creationTimestamp=at("11:00:00"))

    @pytest.mark.parametrize(("namespace", "level"), [("other", "error"), ("default", "warning")])
    def test_a_preemption_that_is_due_and_does_not_come(self, namespace, level):
        result = audit([NODE, self.holder(namespace), self.waiter()])

        assert result.finding("pod_starved", "level", "live") == (level, {"victims": [f"{namespace}/low"]})
        assert result.waiting == {"p": "starved"}

    @pytest.mark.parametrize(("namespace", "level"), [("other", "error"), ("default", "warning")])
    def test_a_victim_that_never_leaves(self, namespace, level):
        result = audit([NODE, terminating(self.holder(namespace)), nominated(self.waiter(), "n")])

        assert result.finding("pod_starved", "level") == (level,)

    def test_one_under_way_is_quiet_however_long_the_grace_period(self):
        leaving = meta(self.holder(), deletionTimestamp=at("23:00:00"))

        result = audit([NODE, leaving, nominated(self.waiter(), "n")])

        assert (result.findings, result.waiting) == ([], {"p": "preempting"})
        assert result.json["unschedulable"][0]["preemption"]["victims"] == ["other/low"]

    def test_none_is_due_where_refusals_show_that_the_plugin_is_off(self):
        cluster = [NODE, self.holder(), self.waiter("0/1 nodes are available: 1 Insufficient cpu.")]

        assert audit(cluster).findings == []
        assert causes(explain(cluster)) == ["off"]

    def test_one_victim_is_promised_to_one_pod(self):
        result = audit([NODE, self.holder(), self.waiter(), self.waiter(name="q")])

        assert result.findings == ["pod_starved p"]
        assert causes(result.json["unschedulable"][1]) == ["not_enough"]

    def test_a_workload_whose_victim_keeps_its_quota(self):
        victim = workloads.holding("low", "a", 4)
        told = {
            "status": "True",
            "message": "for a workload (UID: urgent)",
            "lastTransitionTime": at("09:00:00"),
        }
        victim["status"]["conditions"] += [told | {"type": "Evicted"}, told | {"type": "Preempted"}]
        urgent = meta(workloads.refused(workload("urgent", "a", cpu=4, priority=9)), uid="urgent")
        own = queues("a", workloads.FOUR_CPUS, preemption={"withinClusterQueue": "LowerPriority"})

        def findings(now):
            return audit(
                [meta(NODE, creationTimestamp=at(now)), flavor("plain"), *own, victim, urgent]
            ).findings

        assert (findings("09:04:00"), findings("09:06:00")) == ([], ["job_starved urgent"])

    @pytest.mark.parametrize(
        ("grace_end", "cpu", "findings", "reason"),
        [
            ("23:00:00", 4, [], "preempting"),
            ("09:00:00", 4, ["job_starved urgent"], "starved"),
            # The Event must be forged, since the pod's end would not make room for the gang.
            ("09:00:00", 8, [], "resources"),
        ],
    )
    def test_a_gang_of_kai_whose_victim_is_leaving(self, grace_end, cpu, findings, reason):
        group, victim = kai.gang("low", "team", cpu=4, node="n", namespace="other")
        message = "Pod other/low-0 was preempted by higher priority workload default/urgent"
        victim = meta(victim, deletionTimestamp=at(grace_end), creationTimestamp=at("11:00:00"))
        setting = [NODE, kai.queue("team"), group, event("Evict", group, message, namespace="other")]

        result = audit([*setting, victim, *kai.gang("urgent", "team", cpu=cpu)])

        assert (result.findings, result.waiting) == (findings, {"urgent-0": reason})


class TestWhoPreemptedMe:
    def preempted(self, victim, **keywords):
        return event("Preempted", victim, related={"namespace": "ml", "name": "urgent"}, **keywords)

    def test_a_pod_that_is_gone(self):
        cluster = [NODE, pod("urgent", cpu=4, node="n", namespace="ml"), self.preempted(pod("web"))]

        assert run("explain", "web", cluster=cluster).out.strip() == (
            "default/web was preempted at 2026-03-01T09:30:00Z for ml/urgent, by priority."
        )

    @pytest.mark.parametrize(("created", "victim"), [("09:30:01", "default/web-x7k2p"), ("08:00:00", None)])
    def test_a_pod_that_was_made_in_its_place(self, created, victim):
        heir = meta(pod("web-b9qz4", cpu=8), creationTimestamp=at(created))

        by = explain([NODE, heir, self.preempted(pod("web-x7k2p"))], "web-b9qz4")["preempted_by"]

        assert (by and by["victim"]) == victim

    def test_no_event_speaks_of_another_namespace(self):
        forged = self.preempted(pod("p"), namespace="rogue")

        assert explain([NODE, pod("p", cpu=8), forged])["preempted_by"] is None

    def test_volcano_names_nobody(self):
        group, *pods = gangs.admitted("low", 8)
        cluster = [*gangs.gpu_nodes(1), queue("a"), *gangs.running("r", 8, "n0"), group, *pods]

        by = job_in([*cluster, event("Evict", group, "reclaim")], "low")["preempted_by"]

        assert (by["job"], by["why"]) == (None, "reclaim")

    def test_kai_names_the_preemptor(self):
        group, waiter = kai.gang("low", "team", gpus=4)
        told = event(
            "Evict", group, "Pod default/low-0 was preempted by workload ml/big.\nIts queue is over."
        )

        by = job_in([NODE, kai.queue("team"), group, waiter, told], "low")["preempted_by"]

        assert (by["job"], by["why"]) == ("ml/big", "reclaim")


def test_every_cause_is_given_at_once():
    def queue_of(name, cpu):
        return queues(name, resource_group(plain={"cpu": cpu}), cohortName="c")

    holders = (
        workloads.holding("own", "a", 2),
        workloads.holding("lent", "b", 3),
        workloads.holding("fair", "c", 1),
    )
    setting = [NODE, flavor("plain"), *queue_of("a", 3), *queue_of("b", 2), *queue_of("c", 1)]

    record = job_in([*setting, *holders, workloads.refused(kueue.workload("w", "a", cpu=4))], "w")

    assert causes(record) == ["off", "off", "priority", "must_borrow", "within_share"]
    assert [cause["change"] for cause in record["preemption"]["causes"][:2]] == [
        "set preemption.withinClusterQueue of ClusterQueue a to LowerPriority",
        "set preemption.reclaimWithinCohort of ClusterQueue a to LowerPriority",
    ]


@pytest.mark.parametrize(
    ("plugins", "reason"),
    [(("overcommit", "proportion"), "starved"), (("proportion", "overcommit"), "unknown")],
)
def test_volcano_counts_a_job_that_overcommit_refuses_against_the_queue_whose_plugin_came_first(
    plugins, reason
):
    conf = json.dumps(
        {"actions": "enqueue, allocate", "tiers": [{"plugins": [{"name": one} for one in plugins]}]}
    )
    cluster = [*gangs.gpu_nodes(2), queue("a"), queue("b"), *gangs.running("ours", 8, "n0")]
    cluster += gangs.running("theirs", 5, "n1", queue="b")
    cluster += *gangs.queued("large", 8, since="08:00:00"), *gangs.queued("small", 2)

    assert job_in(cluster, "small", **{"volcano.config-file": conf})["reason"] == reason
