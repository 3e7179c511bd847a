"""The one command that changes users' objects, and only with --apply."""

import contextlib
import sys
import time
from pathlib import Path
from typing import Annotated

from schedrift.audit import capture as captures
from schedrift.audit.result import Audit
from schedrift.cli import options
from schedrift.cli.assembly import progress, run
from schedrift.cli.audit_source import audit_source
from schedrift.cli.criteria import Criteria
from schedrift.cli.options import (
    ClusterOptions,
    RemoteOptions,
    SchedulerFlags,
    SchedulerOptions,
    TimingOptions,
)
from schedrift.clock import REAL_CLOCK
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES
from schedrift.cluster.credentials import Credentials
from schedrift.cluster.decode.wire import seconds
from schedrift.healing import lease
from schedrift.healing.healer import Healer, plan
from schedrift.healing.objects import AuditedObjects, LiveObjects
from schedrift.healing.outcome import judged, look_again
from schedrift.healing.planner import Planner
from schedrift.healing.step import Step
from schedrift.healing.writes import Action
from schedrift.model import Finding, Problem
from schedrift.outputs import document
from schedrift.outputs.audit_table import print_notes
from schedrift.outputs.heal_report import print_not_undone, print_outcome, print_plan, steps_document
from schedrift.outputs.terminal import new_console, say

Apply = Annotated[
    bool, options.flag("apply", "Carry the plan out, with your own credentials.", from_variable=False)
]
Resume = Annotated[
    bool, options.flag("resume", "End the pause of an exporter that heals by itself.", from_variable=False)
]
CaptureDir = Annotated[
    Path, options.flag("capture-dir", "Where --apply first saves the evidence. Default here.")
]


def heal(
    *,
    apply: Apply = False,
    resume: Resume = False,
    capture_dir: CaptureDir = Path(),
    output: options.Output = "table",
    counted: options.FindingOptions = options.FindingOptions(),
    capture: options.CaptureFolder = None,
    server: RemoteOptions = RemoteOptions(),
    cluster: ClusterOptions = ClusterOptions(),
    schedulers: SchedulerFlags = SchedulerOptions(),
    timing: TimingOptions = TimingOptions(),
) -> int:
    """Plan how to mend drift without a restart. With --apply, exits with 0 if all is healed and 1 if not."""
    if resume:
        return run(_resume(cluster, counted.namespace or ""))
    criteria = Criteria(counted)
    options.refuse_mixed_sources(capture, server, cluster, schedulers)
    is_saved = bool(capture or cluster.files)
    if apply and is_saved:
        raise Problem("--apply needs a live cluster, and not saved files")
    # Beside JSON, the plan goes to the standard error, so that it is still seen before any write.
    console = new_console(for_errors=output == "json")

    async def work() -> tuple[list[Step], Audit]:
        async with contextlib.AsyncExitStack() as stack:
            if capture:
                audit = captures.replay(capture, schedulers.registry)
            else:
                source = await stack.enter_async_context(audit_source(server, cluster, schedulers, timing))
                with progress() as report:
                    audit = await source.first(report)
            chosen = criteria.applied(audit)
            if not audit.schedulers:
                raise Problem(f"{server.address} is too old to say what `heal` needs: upgrade it")
            if apply and audit.is_saved:
                raise Problem(f"{server.address} audits saved files, so there is nothing to write to")
            is_offline = audit.is_saved or is_saved
            api = None if is_offline else await _connect(stack, cluster, audit, is_needed=apply)
            planner = Planner(audit, schedulers.registry, LiveObjects(api) if api else AuditedObjects(audit))
            steps = await plan(chosen, planner)
            if apply or output == "table":
                print_notes(chosen, console)
                print_plan(steps, chosen, console)
            if not (api and apply):
                return steps, chosen
            if any(step.action is not Action.NONE for step in steps):
                folder = capture_dir / time.strftime("heal-%Y%m%dT%H%M%SZ", time.gmtime())
                source.save(folder, audit)
                say(console, f"Saved the evidence in {folder}.")
                await Healer(planner, api, print_not_undone).carry_out(steps)

            async def audit_again() -> Audit:
                return criteria.applied(await source.again())

            with progress() as report:
                report("Looking again")
                latest = await look_again(steps, chosen, audit_again, REAL_CLOCK)
            return judged(steps, latest), latest

    steps, latest = run(work())
    if output == "json":
        sys.stdout.write(document.dumps(steps_document(steps)).decode())
    elif apply and steps:
        print_outcome(steps, console)
    elif any(step.action is not Action.NONE for step in steps):
        say(console, "This is only a plan. --apply checks it against a live cluster, and carries it out.")
    left = (step for step in steps if step.healed is False)
    counts = any(not isinstance(step.subject, Finding) or criteria.fails(step.subject) for step in left)
    return int(apply and (counts or bool(latest.failed_checks)))


async def _resume(cluster: ClusterOptions, namespace: str) -> int:
    async with Api.connect(Credentials(cluster.kubeconfig, cluster.context)) as api:
        if not (leases := await lease.resume(api, namespace)):
            raise Problem(f"no exporter heals by itself here: there is no Lease {lease.NAME}")
    say(new_console(), f"Healing goes on after the next audit, for the Lease {', '.join(leases)}.")
    return 0


async def _connect(
    stack: contextlib.AsyncExitStack, cluster: ClusterOptions, audit: Audit, *, is_needed: bool
) -> Api | None:
    """Someone with only an exporter's URL still gets a plan."""
    try:
        api = await stack.enter_async_context(Api.connect(Credentials(cluster.kubeconfig, cluster.context)))
    except Problem:
        if is_needed:
            raise
        return None
    if audit.oldest_node:
        name, created = audit.oldest_node
        found = await LiveObjects(api).find(NODES, name)
        if not (found and seconds(found.metadata.creation_timestamp) == created):
            raise Problem(
                f"your kubeconfig may lead to another cluster than the audited one, since it lacks "
                f"the audit's oldest node, {name}: check --context, or try again"
            )
    return api
