"""Why a pod waits, in a screenful however many nodes there are."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from schedrift.checks.explain import Explanation
from schedrift.model import Reason
from schedrift.model.words import count, some
from schedrift.outputs.terminal import say, styled


def print_explanations(explanations: Iterable[Explanation], console: Console) -> None:
    is_first = True
    for explanation in explanations:
        if not is_first:
            console.print()
        print_explanation(explanation, console)
        is_first = False
    if is_first:
        say(console, "No pod is pending.")


def print_explanation(explanation: Explanation, console: Console) -> None:
    pod = explanation.pod
    say(console, styled(pod.key, "bold"), " ", _verdict(explanation))
    groups = {"fits": explanation.fits, "unknown": explanation.unsure} | explanation.by_first_reason()
    for reason, nodes in groups.items():
        if nodes:
            say(console, f"  {reason:<18}{count(len(nodes), 'node'):>12}  ", styled(some(nodes), "dim"))
    if closest := explanation.closest():
        say(console, styled("  Closest:", "bold"))
        for node, messages in closest:
            say(console, f"    {node}: {'; '.join(each.problem for each in messages)}")
    if changes := explanation.smallest_change():
        say(console, styled("  Smallest change: ", "bold"), "; and ".join(changes))
    if pod.status.refusal and pod.status.refusal.message:
        say(console, styled(f"  {pod.spec.scheduler} said: {pod.status.refusal.message}", "dim"))


def _verdict(explanation: Explanation) -> Text:
    waiting, gates = explanation.waiting, explanation.pod.spec.gates
    fits = f"fits {count(len(explanation.fits), 'node')}"
    if gates:
        return styled(f"is gated by {some(gates)}, so no scheduler tries it.", "cyan")
    if explanation.verdict == "unschedulable":
        preempting = f", and {waiting.message}" if waiting and waiting.reason is Reason.PREEMPTING else ""
        return styled(f"is unschedulable: {explanation.reason}{preempting}.", "red")
    if explanation.verdict == "unknown":
        return styled(f"is unknown: it depends on {', '.join(explanation.unknowns)}.", "yellow")
    if waiting is None or waiting.reason is Reason.STARVED:
        return styled(f"{fits}. If it stays pending, its scheduler is wrong or silent.", "green")
    return styled(f"{fits} by itself, but waits: {waiting.reason} ({waiting.message}).", "yellow")
