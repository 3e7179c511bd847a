"""Why a pod or a job waits, in a screenful however many nodes there are."""

from collections.abc import Iterable
from itertools import chain

from rich.console import Console

from schedrift.explain.questions import Reply
from schedrift.model import PodAnswer, Prospect, WaitingJob
from schedrift.model.forecast import Forecast
from schedrift.model.words import count, first, some
from schedrift.outputs import forecast_words, job_words, pod_words, preemption_words
from schedrift.outputs.terminal import say, styled

_STYLES = {"gated": "cyan", "unschedulable": "red", "unknown": "yellow", "fits": "green", "held": "yellow"}


def print_reply(reply: Reply, console: Console) -> None:
    """The pods of a job that is shown do not repeat its answer."""
    shown = {job.job for job in reply.jobs}
    subjects: Iterable[PodAnswer | WaitingJob] = chain(reply.answers(), reply.jobs)
    for position, subject in enumerate(subjects):
        if position:
            console.print()
        if isinstance(subject, WaitingJob):
            print_job(subject, console)
        else:
            print_answer(subject, console)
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
    _print_blockers(job, console)
    _print_advice(job_words.advice(job), console)


def print_answer(answer: PodAnswer, console: Console) -> None:
    state, verdict = pod_words.verdict(answer)
    say(console, styled(answer.pod, "bold"), " ", styled(verdict, _STYLES[state]))
    for reason, nodes in answer.nodes_by_reason.items():
        say(console, f"  {reason:<18}{count(len(nodes), 'node'):>12}  ", styled(some(nodes), "dim"))
    if answer.closest:
        say(console, styled("  Closest:", "bold"))
        for node, problems in answer.closest.items():
            say(console, f"    {node}: {'; '.join(problems)}")
    _print_advice(pod_words.advice(answer), console)
    if answer.scheduler_said:
        say(console, styled(f"  {answer.scheduler} said: {answer.scheduler_said}", "dim"))


def print_forecasts(forecasts: Iterable[Forecast], console: Console) -> None:
    for position, forecast in enumerate(forecasts):
        job = forecast.record
        if position:
            console.print()
        style = "green" if job.outcome.is_good else "red" if job.outcome is Prospect.NEVER else "yellow"
        verdict = styled(f"{forecast_words.verdict(forecast)}.", style)
        say(console, f"The {job.kind} ", styled(job.job, "bold"), " ", verdict)
        say(console, styled(f"  {forecast_words.identity(forecast)}", "dim"))
        _print_blockers(job, console)
        _print_advice(forecast_words.advice(forecast), console)


def _print_blockers(job: WaitingJob, console: Console) -> None:
    for blocker in job.blockers:
        say(console, f"  {blocker.reason:<18}{blocker.message}")
        if blocker.holders:
            say(console, styled(f"  {'':<18}held by {first(blocker.holders, 8)}", "dim"))


def _print_advice(advice: Iterable[tuple[str, str]], console: Console) -> None:
    for label, words in advice:
        say(console, styled(f"  {label}: ", "bold"), words)
