"""Why a pod or a job waits, in a screenful however many nodes there are."""

from collections.abc import Iterable
from itertools import chain

from rich.console import Console

from schedrift.explain.explanation import Explanation
from schedrift.explain.questions import Reply
from schedrift.model import WaitingJob
from schedrift.model.words import count, first, some
from schedrift.outputs import job_words, pod_words, preemption_words
from schedrift.outputs.terminal import say, styled

_STYLES = {"gated": "cyan", "unschedulable": "red", "unknown": "yellow", "fits": "green", "held": "yellow"}


def print_reply(reply: Reply, console: Console) -> None:
    """The pods of a job that is shown do not repeat its answer."""
    shown = {job.job for job in reply.jobs}
    subjects: Iterable[Explanation | WaitingJob] = chain(reply.explanations(), reply.jobs)
    for position, subject in enumerate(subjects):
        if position:
            console.print()
        if isinstance(subject, WaitingJob):
            print_job(subject, console)
        else:
            print_explanation(subject, console)
            if subject.job and subject.job.job not in shown:
                console.print()
                print_job(subject.job, console)
    for preempted_by in reply.preempted:
        say(console, f"{preemption_words.preempted(preempted_by)}.")
    if not (reply.pods or reply.jobs or reply.preempted):
        say(console, "No job waits." if reply.wanted.is_job else "No pod is pending.")


def print_job(job: WaitingJob, console: Console) -> None:
    style = "red" if job.can_ever_start is False else "yellow" if job.blockers else "green"
    say(console, "The job ", styled(job.job, "bold"), " ", styled(f"{job_words.verdict(job)}.", style))
    say(console, styled(f"  {job_words.identity(job)}", "dim"))
    for blocker in job.blockers:
        say(console, f"  {blocker.reason:<18}{blocker.message}")
        if blocker.holders:
            say(console, styled(f"  {'':<18}held by {first(blocker.holders, 8)}", "dim"))
    for label, words in job_words.advice(job):
        say(console, styled(f"  {label}: ", "bold"), words)


def print_explanation(explanation: Explanation, console: Console) -> None:
    pod = explanation.pod
    state, verdict = pod_words.verdict(explanation)
    say(console, styled(pod.key, "bold"), " ", styled(verdict, _STYLES[state]))
    groups = {"fits": explanation.fits, "unknown": explanation.unsure} | explanation.by_first_reason()
    for reason, nodes in groups.items():
        if nodes:
            say(console, f"  {reason:<18}{count(len(nodes), 'node'):>12}  ", styled(some(nodes), "dim"))
    if closest := explanation.closest():
        say(console, styled("  Closest:", "bold"))
        for node, problems in closest:
            say(console, f"    {node}: {'; '.join(problems)}")
    for label, words in pod_words.advice(explanation):
        say(console, styled(f"  {label}: ", "bold"), words)
    if pod.status.refusal and pod.status.refusal.message:
        say(console, styled(f"  {pod.spec.scheduler} said: {pod.status.refusal.message}", "dim"))
