"""Who waits for what, in which queue, and how much free room is of no use to them?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.source.board import board, scheduler_variable, variable
from dashboards.source.panels import Column, graph, listing, number
from dashboards.source.queries import SCHEDULER, series, total

_QUEUE, _RESOURCE = 'queue=~"$queue"', 'resource=~"$resource"'
_BY_REASON, _BY_NAMESPACE = "scheduler, queue, reason", "scheduler, queue, object_namespace, resource"
_BY_JOB = "scheduler, queue, problem, object_namespace, object_name"
_JOBS = series("schedrift_waiting_jobs", SCHEDULER, _QUEUE)
_OLDEST = series("schedrift_waiting_job_oldest_timestamp_seconds", SCHEDULER, _QUEUE)
_WANTED = series("schedrift_waiting_resource", SCHEDULER, _QUEUE, _RESOURCE)
_STRANDED = series("schedrift_stranded_resource", _RESOURCE)


def build() -> Dashboard:
    rows = {
        "Waiting jobs": [(4, _headlines()), (9, _jobs()), (9, _problems())],
        "Resources": [(9, _resources())],
        "Preemption": [(9, _preemption())],
    }
    resource = variable("resource", series("schedrift_stranded_resource"), selected="nvidia.com/gpu")
    variables = [scheduler_variable(), variable("queue", series("schedrift_waiting_jobs")), resource]
    return board("queues", "Jobs and queues", __doc__, rows, variables)


def _with_problem(problem):
    jobs = series("schedrift_problem_job_timestamp_seconds", SCHEDULER, _QUEUE, f'problem="{problem}"')
    return f"count(group by (cluster, {_BY_JOB}) ({jobs})) or 0 * sum({_JOBS})"


def _headlines():
    return [
        number("Waiting", "Jobs that have not started, with or without pods.", total(_JOBS, _BY_REASON)),
        number("Starved", "Nothing explains their wait.", _with_problem("starved"), color="red"),
        number(
            "Can never start",
            "They would not start with every other job gone.",
            _with_problem("never_starts"),
            color="orange",
        ),
        number(
            "Longest wait",
            "The age of the oldest waiting job.",
            f"time() - min({_OLDEST}) or 0 * sum({_JOBS})",
            unit="s",
        ),
    ]


def _jobs():
    return [
        graph(
            "Jobs by queue", "Waiting jobs in each queue.", {"{{queue}}": total(_JOBS, _BY_REASON, "queue")}
        ),
        graph(
            "Jobs by reason",
            "Each job counts under its first blocker. schedrift explain gives them all.",
            {"{{reason}}": total(_JOBS, _BY_REASON, "reason")},
        ),
        graph(
            "Longest wait by queue",
            "A line that keeps climbing is a job that is passed over.",
            {"{{queue}}": f"time() - min by (queue) ({_OLDEST})"},
            "s",
        ).no_value("No job waits"),
    ]


def _problems():
    job, waiter = f"cluster, {_BY_JOB}", f"cluster, {_BY_NAMESPACE}"
    problems = series("schedrift_problem_job_timestamp_seconds", SCHEDULER, _QUEUE)
    return [
        listing(
            "Jobs that somebody must see to",
            "Each is starved, can never start, or blocks others with what it reserves.",
            job,
            {"Age": Column(f"time() - min by ({job}) ({problems})", "s")},
        ),
        listing(
            "Who waits for what",
            "In cores, bytes or units. Pods that are in no queue count too.",
            waiter,
            {"Amount": Column(f"max by ({waiter}) ({_WANTED}) > 0")},
        ),
    ]


def _resources():
    return [
        graph(
            "Wanted, by queue",
            "What waiting work asks for, in cores, bytes or units.",
            {"{{queue}} {{resource}}": total(_WANTED, _BY_NAMESPACE, "queue, resource")},
        ).no_value("Nothing waits"),
        graph(
            "Wanted, by namespace",
            "What waiting work asks for, in cores, bytes or units.",
            {
                "{{object_namespace}} {{resource}}": total(
                    _WANTED, _BY_NAMESPACE, "object_namespace, resource"
                )
            },
        ).no_value("Nothing waits"),
        graph(
            "Stranded",
            "Free and wanted, but in pieces too small for any work that waits.",
            {"{{resource}}": total(_STRANDED, "resource", "resource")},
        ),
    ]


def _preemption():
    def per_second(metric, labels, *matchers):
        rate = f"rate({series(metric, SCHEDULER, _QUEUE, *matchers)}[$__rate_interval])"
        return f"sum by (queue, {labels}) (max by (cluster, scheduler, queue, {labels}) ({rate}))"

    job = "cluster, scheduler, queue, object_namespace, object_name"
    repeated = series("schedrift_job_recent_preemptions", SCHEDULER, _QUEUE)
    lost = per_second("schedrift_preempted_resource_seconds_total", "resource", _RESOURCE)
    return [
        graph(
            "Preemptions an hour",
            "By the queue of the victim. A gang counts once.",
            {"{{queue}} {{why}}": f"3600 * {per_second('schedrift_preemptions_total', 'why')}"},
        ).no_value("None"),
        graph(
            "Work lost",
            "What the victims had run, as cores, bytes or units kept busy. Checkpoints are not seen.",
            {"{{queue}} {{resource}}": lost},
        ).no_value("None"),
        listing(
            "Preempted more than once",
            "In the last 6 hours.",
            job,
            {"Times": Column(f"max by ({job}) ({repeated})")},
        ),
    ]
