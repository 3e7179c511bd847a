"""`schedrift queues`, and a job's place and start time. The live tests wait for real deadlines."""

from tests.harness.kueue import flavor, queues, resource_group, workload
from tests.harness.objects import GPU, pod, queue, resource
from tests.offline.kit import gangs, workloads
from tests.offline.kit.cli import audit, run
from tests.offline.kit.shapes import at, meta, status


def holding(name, cpu, seconds=None, queue="a"):
    found = workloads.holding(name, queue, cpu)
    found["spec"]["maximumExecutionTimeSeconds"] = seconds
    for condition in found["status"]["conditions"]:
        condition["lastTransitionTime"] = at("09:00:00")
    return found


def waiting(name, cpu, seconds=None, *, since="09:01:00", priority=0):
    found = workloads.refused(workload(name, "a", cpu=cpu, priority=priority))
    found["spec"]["maximumExecutionTimeSeconds"] = seconds
    return meta(found, creationTimestamp=at(since))


def in_kueue(*work):
    lender = queues("b", resource_group(plain={"cpu": 4}), cohortName="all")
    borrower = queues("a", resource_group(plain={"cpu": 4}), cohortName="all")
    return [*gangs.gpu_nodes(1), flavor("plain"), *lender, *borrower, *work]


def times(cluster):
    return {name: (job["starts_by"], job["without_deadline"]) for name, job in audit(cluster).jobs.items()}


class TestStartTimes:
    """Each time has the grace period of 30 s in it, and 10 s for the controllers to act."""

    def test_only_the_holders_that_it_needs_count(self):
        cluster = in_kueue(holding("short", 2, 600), holding("long", 2, 3600), holding("endless", 4))

        assert times([*cluster, waiting("mine", 2)]) == {"mine": (at("09:10:40"), [])}
        assert times([*cluster, waiting("mine", 4)]) == {"mine": (at("10:00:40"), [])}
        assert times([*cluster, waiting("mine", 6)]) == {"mine": (None, ["default/endless"])}

    def test_a_job_that_is_ahead_runs_first(self):
        def mine(seconds):
            first, second = waiting("first", 8, seconds), waiting("mine", 8, since="09:02:00")
            return times(in_kueue(holding("all", 8, 600), first, second))["mine"]

        assert mine(300) == (at("09:16:20"), [])
        assert mine(None) == (None, ["default/first"])

    def test_the_deadline_of_a_job_bounds_its_pods(self):
        job = resource("batch/v1", "Job", "sweep", namespace="default", spec={"activeDeadlineSeconds": 7200})
        job = status(meta(job, uid="u1"), startTime=at("08:00:00"))
        held = pod("sweep-0", gpus=8, node="n0", labels={"job-name": "sweep", "controller-uid": "u1"})
        cluster = [*gangs.gpu_nodes(1), queue("a"), job, held, *gangs.admitted("mine", 8)]

        assert times(cluster) == {"mine": (at("10:00:40"), [])}


def test_a_place_follows_priority_and_then_age():
    line = (
        waiting("old", 1),
        waiting("new", 1, since="09:05:00"),
        waiting("urgent", 1, since="09:09:00", priority=5),
    )

    jobs = audit(in_kueue(holding("all", 8), *line)).jobs

    assert {name: job["position"] for name, job in jobs.items()} == {"urgent": 1, "old": 2, "new": 3}


class TestQueues:
    CLUSTER = (*in_kueue(holding("big", 6, 600), holding("small", 1, queue="b"), waiting("mine", 2)),)

    def test_the_json_has_each_flavor_holder_and_waiter(self):
        a, b = run("queues", "-o=json", cluster=[*self.CLUSTER]).json

        assert [one["flavors"] for one in (a, b)] == [
            [
                {
                    "flavor": "plain",
                    "quota": {"cpu": 4},
                    "used": {"cpu": 6},
                    "borrowed": {"cpu": 2},
                    "lent": {},
                }
            ],
            [
                {
                    "flavor": "plain",
                    "quota": {"cpu": 4},
                    "used": {"cpu": 1},
                    "borrowed": {},
                    "lent": {"cpu": 2},
                }
            ],
        ]
        assert [(one["job"], one["ends_by"]) for one in a["holders"]] == [("default/big", at("09:10:30"))]
        assert [(one["position"], one["job"]) for one in a["waiting_jobs"]] == [(1, "default/mine")]

    def test_the_text_of_one(self):
        assert run("queues", "a", cluster=[*self.CLUSTER]).out.splitlines() == [
            "a (kueue, in all)",
            "FLAVOR  RESOURCE  QUOTA  USED  BORROWED  LENT",
            "plain   cpu       4      6     2         0   ",
            "Held by:",
            f"  default/big: 6 CPUs, at priority 0, until {at('09:10:30')}",
            "Waiting:",
            f"  1. default/mine: 2 CPUs, waits for quota, starts by {at('09:10:40')}",
        ]

    def test_volcano_lends_what_a_queue_deserves_and_does_not_use(self):
        shares = queue("a", deserved={GPU: "4"}), queue("b", deserved={GPU: "12"})
        cluster = [*gangs.gpu_nodes(2), *shares, *gangs.running("train", 6, "n0")]

        a, b = (one["flavors"][0] for one in run("queues", "-o=json", cluster=cluster).json)

        assert (a["borrowed"].get(GPU), b["lent"].get(GPU)) == (2, 2)

    def test_a_misspelt_name_gets_the_nearest(self):
        cluster = [*self.CLUSTER, *queues("research", resource_group(plain={"cpu": 4}))]

        assert run("queues", "reserch", cluster=cluster).complaint.endswith("the nearest is research")
