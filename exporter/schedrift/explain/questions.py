"""Answers a question about a pod, a job, or all that waits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schedrift.explain.explanation import explain
from schedrift.explain.job_records import Depth
from schedrift.explain.preemptions import CUT_SHORT, WITHOUT_CAUSES
from schedrift.explain.sight import EVERYTHING, Sight
from schedrift.explain.subjects import subjects
from schedrift.explain.waiting_work import WaitingWork, look_at
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster, Pod, PodAnswer, PreemptedBy, Waiting, WaitingJob
from schedrift.scheduling import Scheduler

# A person who asks can wait longer than an audit can.
_FOR_ONE, _FOR_ALL = Depth(4_000_000, 12_000_000), Depth(1_000_000, 10_000_000)
_NO_SEARCH = Depth(0, 0)
# Any number of jobs can have one owner.
_MOST_SEARCHED = 10


class Reply(NamedTuple):
    wanted: Wanted
    pods: list[Pod]
    jobs: list[WaitingJob]
    preempted: tuple[PreemptedBy, ...]
    work: WaitingWork
    is_budgeted: bool
    sight: Sight = EVERYTHING

    def shown(self, sight: Sight) -> "Reply":
        return self._replace(jobs=[*map(sight, self.jobs)], preempted=sight(self.preempted), sight=sight)

    @property
    def is_about_jobs(self) -> bool:
        return self.wanted.is_job or bool(self.wanted.name and self.jobs)

    def answers(self, *, with_every_node: bool = False) -> Iterator[PodAnswer]:
        explanations = explain(self.pods, self.work, is_budgeted=self.is_budgeted) if self.pods else ()
        return (self.sight(one.answer(with_every_node=with_every_node)) for one in explanations)


def ask(
    wanted: Wanted, cluster: Cluster, schedulers: Sequence[Scheduler], *, is_budgeted: bool = False
) -> Reply:
    depth = _NO_SEARCH if wanted.name else None if is_budgeted else _FOR_ALL
    return ask_about(wanted, look_at(cluster, schedulers, depth), is_budgeted=is_budgeted)


def ask_about(wanted: Wanted, work: WaitingWork, *, is_budgeted: bool = True) -> Reply:
    """A named job, or the job of a named pod, gets a search of its own if it has no set yet."""
    found = subjects(wanted, work)
    named = [*found.jobs, *map(work.job_of, found.pods)] if wanted.name else []
    keys = {job.job for job in named if job and (_may_have_a_set(job) or _is_cut_short(job))}
    refs = [ref for ref in work.jobs if ref.key in keys]
    refs += (pod.ref for pod in found.pods if wanted.name and _is_cut_short(work.pods.get(pod.key)))
    if refs:
        work = work.with_answers(tuple(refs[:_MOST_SEARCHED]), _FOR_ONE)
        found = subjects(wanted, work)
    return Reply(wanted, *found, work, is_budgeted)


def _may_have_a_set(job: WaitingJob) -> bool:
    has_a_time = job.starts_by or job.without_deadline
    return bool(job.blockers) and job.can_ever_start is not False and not (job.ending and has_a_time)


def _is_cut_short(record: Waiting | WaitingJob | None) -> bool:
    return record is not None and record.preemption in (CUT_SHORT, WITHOUT_CAUSES)
