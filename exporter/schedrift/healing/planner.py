"""Chooses the least write that can mend a finding, from the finding's objects as they are now."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from schedrift.audit.result import Audit, Leftover
from schedrift.checks.cache.rules import PodWatch
from schedrift.cluster.api import Refused
from schedrift.cluster.api_resources import NODES, PODS, ApiResource, CustomResource
from schedrift.framework import Registry, SchedulerIntegration
from schedrift.healing.claimed_names import claimant_of_node, claimant_of_pod
from schedrift.healing.daemon_sets import harm_of_fence
from schedrift.healing.fence import Fence, FinishFence, is_in_mid_fence
from schedrift.healing.objects import Found, Objects
from schedrift.healing.stand_ins import RemoveStandIn, StandIn, is_stand_in
from schedrift.healing.writes import NoWrite, Touch, Write
from schedrift.model import DESELECTED_KINDS, Candidates, Check, Finding, Kind, Level, Scope
from schedrift.model.marks import STAND_IN_LABEL
from schedrift.model.remedies import without_healing

_MOST_LEFTOVERS = 200
_ABOUT_A_BIND = (Kind.STALE_BIND, Kind.OUTSIDE_SCOPE)
_BOOKED_WRONGLY = (Kind.POD_GHOST, Kind.POD_WRONG_NODE)


class Planner:
    def __init__(self, audit: Audit, registry: Registry, objects: Objects) -> None:
        self._audit, self._objects = audit, objects
        self._systems = {scope.name: registry.scheduler(scope.system) for scope in audit.schedulers}
        self._exiting = {
            name for name, system in self._systems.items() if system.roles(PodWatch).exits_if_one_moves
        }
        drift = (
            finding
            for finding in audit.findings
            if finding.kind.check is Check.CACHE and finding.level is Level.ERROR
        )
        self._drifting = {finding.scheduler for finding in drift}
        self._removals: dict[Leftover, Write] = {}
        # By kind and namespace, these are the stand-ins that a finalizer holds.
        self._held: dict[tuple[str, str], str] = {}
        # Every scheduler's watch receives this update, whichever scheduler it is meant for.
        self._counted: dict[str, list[Finding]] = defaultdict(list)
        for finding in audit.findings:
            if finding.kind in _BOOKED_WRONGLY and finding.scheduler in self._exiting:
                self._counted[finding.object].append(finding)

    def concerns(self, finding: Finding) -> bool:
        if finding.kind is Kind.OUTSIDE_SCOPE:
            # Where the cache is audited, a finding of the node says whether it is still cached.
            audited = {
                source.name for source in self._audit.sources if Kind.NODE_DESELECTED_BUSY in source.checked
            }
            return any(scope.name not in audited for scope in self._audit.schedulers_of(finding))
        if finding.kind is Kind.JOB_STARVED:
            # Drift that is known by name is the likelier cause, and is mended first.
            return not any(scope.name in self._drifting for scope in self._audit.schedulers_of(finding))
        return finding.kind.check is Check.CACHE or finding.kind is Kind.STALE_BIND

    async def leftovers(self) -> list[Leftover]:
        """What earlier runs left. An audit shows only nodes and pods, and any tenant can use our label."""
        leftovers: list[Leftover] = []
        for leftover in self._audit.leftovers:
            resource = NODES if leftover.kind == NODES.kind else PODS
            if found := await self._objects.find(resource, leftover.object):
                leftovers += self._note_if_ours(resource, found)
        custom = {resource for system in self._systems.values() for resource in system.resources}
        with_stand_ins = (resource for resource in custom if resource.stand_in_spec)
        for candidate in sorted(with_stand_ins, key=lambda resource: resource.kind):
            with suppress(Refused):
                resource = await self._objects.served(candidate)
                for found in await self._objects.list(resource, Found, labelSelector=STAND_IN_LABEL):
                    leftovers += self._note_if_ours(resource, found)
        return leftovers[:_MOST_LEFTOVERS]

    async def writes(self, subject: Finding | Leftover) -> list[Write]:
        if isinstance(subject, Leftover):
            return [self._removals[subject]]
        if subject.accepted:
            raise NoWrite("it is accepted")
        if subject.id in self._audit.unconfirmed and not self._audit.is_saved:
            raise NoWrite("it rests on one saved dump, and is not confirmed")
        if subject.is_from_one_namespace:
            raise NoWrite("a tenant could have forged its evidence")
        if subject.is_fenced:
            raise NoWrite("the node is fenced already")
        if subject.kind is Kind.JOB_STARVED:
            return await self._for_job(subject)
        if subject.candidates and subject.candidates.nodes:
            return await self._for_candidate_nodes(subject, subject.candidates.nodes)
        if subject.object_kind == NODES.kind or subject.kind in _ABOUT_A_BIND:
            first = await self._for_node(subject)
        elif subject.object_kind == PODS.kind:
            first = await self._for_pod(subject)
        else:
            first = await self._for_custom_object(subject)
        return [first, *await self._for_candidates(subject)]

    def _note_if_ours(self, resource: ApiResource, found: Found) -> list[Leftover]:
        leftover = Leftover(resource.kind, found.metadata.key)
        if is_stand_in(found):
            self._removals[leftover] = RemoveStandIn(resource, leftover.object)
            if found.metadata.finalizers:
                self._held[resource.kind, found.metadata.namespace] = leftover.object
        elif resource == NODES and is_in_mid_fence(found):
            self._removals[leftover] = FinishFence(leftover.object)
        return [leftover] if leftover in self._removals else []

    def _stand_in(self, resource: ApiResource, key: str, **parts: Any) -> Write:
        if held := self._held.get((resource.kind, key.rpartition("/")[0])):
            raise NoWrite(f"the stand-in {resource.kind} {held} has not gone")
        return StandIn(resource, key, **parts)

    async def _for_node(self, finding: Finding) -> Write:
        name, schedulers = finding.node, self._audit.schedulers_of(finding)
        labels = tuple(label for scope in schedulers for label in scope.node_labels)
        scope = Scope(node_labels=labels if all(scope.node_labels for scope in schedulers) else ())
        if (found := await self._objects.find(NODES, name)) is None:
            if finding.kind is not Kind.NODE_GHOST:
                raise NoWrite("the node was deleted after the audit")
            if claimant := await claimant_of_node(name, self._objects):
                raise NoWrite(f"{claimant} may be about to register a node of that name")
            return self._stand_in(NODES, name, labels=dict(scope.node_labels[:1]))
        if is_in_mid_fence(found):
            return FinishFence(name)
        # A node that only the findings describe has no labels.
        is_deselected = not scope.selects(found.labels) if found.labels else finding.kind in DESELECTED_KINDS
        if not (is_deselected and scope.node_labels):
            return Touch(NODES, name, found)
        for fence in (Fence(found, label) for label in scope.node_labels):
            if not (harm := await harm_of_fence(found, fence.labels, self._objects)):
                return fence
        raise NoWrite(f"{harm}. {without_healing(finding.remedy)}")

    async def _for_pod(self, finding: Finding) -> Write:
        found = await self._objects.find(PODS, finding.object)
        is_missing = finding.kind in (Kind.POD_MISSING, Kind.QUEUE_MISSING)
        if is_missing and not (found and found.metadata.uid == finding.uid):
            raise NoWrite("the pod was deleted after the audit")
        if found and self._exiting and self._audit.omitted.findings:
            raise NoWrite("the exporter left out findings, which could show that a touch is unsafe")
        return await self._for_pod_named(finding.object, found, finding)

    async def _for_pod_named(self, key: str, found: Found | None, finding: Finding) -> Write:
        if found is None:
            if claimant := await claimant_of_pod(key, finding.node, self._objects):
                raise NoWrite(f"{claimant} may be about to create a pod of that name")
            return self._stand_in(PODS, key)
        system = self._systems.get(finding.scheduler)
        if found.is_finished and system and system.roles(PodWatch).ignores_finished:
            raise NoWrite(f"{finding.scheduler} does not watch finished pods: delete it, then heal again")
        for cached in self._counted.get(key, ()):
            if found.spec.node_name not in ("", cached.node):
                raise NoWrite(
                    f"{cached.scheduler} has cached that name on {cached.node}, "
                    f"and would exit on an update that puts it on {found.spec.node_name}"
                )
        return Touch(PODS, key, found)

    async def _for_job(self, finding: Finding) -> list[Write]:
        """No report shows cached jobs and queues, so either may be what the scheduler has wrong."""
        writes, system = [await self._for_custom_object(finding)], self._system_of(finding)
        name = finding.live.get("queue") if isinstance(finding.live, dict) else None
        if system and system.queues and name:
            queues = await self._objects.served(system.queues)
            if found := await self._objects.find(queues, name):
                writes.append(Touch(queues, name, found))
        return writes

    def _system_of(self, finding: Finding) -> SchedulerIntegration | None:
        return next((self._systems[scope.name] for scope in self._audit.schedulers_of(finding)), None)

    async def _resource_of(self, kind: str, finding: Finding) -> CustomResource[Any] | None:
        system = self._system_of(finding)
        for resource in system.resources if system else ():
            if resource.kind == kind:
                return await self._objects.served(resource)
        return None

    async def _for_custom_object(self, finding: Finding) -> Write:
        if not (resource := await self._resource_of(finding.object_kind, finding)):
            raise NoWrite("it names no object")
        if (found := await self._objects.find(resource, finding.object)) is None:
            if finding.kind is Kind.JOB_GHOST and resource.stand_in_spec:
                return self._stand_in(resource, finding.object, spec=resource.stand_in_spec)
            raise NoWrite(f"the {resource.kind} was deleted after the audit")
        return Touch(resource, finding.object, found)

    async def _for_candidates(self, finding: Finding) -> list[Write]:
        candidates, writes = finding.candidates or Candidates(), []
        for key in (*candidates.departed, *candidates.bound):
            if (found := await self._objects.find(PODS, key)) is None:
                is_worthwhile = key in candidates.departed
            else:
                # A total does not show whether an earlier pod of this name is cached on another node.
                is_safe = finding.scheduler not in self._exiting or _has_unique_name(found)
                is_worthwhile = is_safe and key in candidates.bound
            with suppress(NoWrite):
                writes += [await self._for_pod_named(key, found, finding)] if is_worthwhile else []
        for kind, key in candidates.objects:
            writes += await self._for_candidate_object(kind, key, finding)
        return writes

    async def _for_candidate_nodes(self, finding: Finding, names: Sequence[str]) -> list[Write]:
        writes = await self._for_candidates(finding)
        for name in names:
            with suppress(NoWrite):
                writes.append(await self._for_node(replace(finding, kind=Kind.NODE_GHOST, node=name)))
        if not writes:
            raise NoWrite("none of its candidates can be written")
        return writes

    async def _for_candidate_object(self, kind: str, key: str, finding: Finding) -> list[Write]:
        if kind == PODS.kind:
            is_gone = await self._objects.find(PODS, key) is None
            return [await self._for_pod_named(key, None, finding)] if is_gone else []
        if (resource := await self._resource_of(kind, finding)) is None:
            return []
        if found := await self._objects.find(resource, key):
            return [Touch(resource, key, found)]
        if not resource.stand_in_spec:
            return []
        spec, queues = dict(resource.stand_in_spec), (finding.candidates or Candidates()).queues
        for namespace, _, name in (queue.partition("/") for queue in queues):
            if resource.stand_in_queue_field and key.startswith(f"{namespace}/"):
                spec[resource.stand_in_queue_field] = name
        return [self._stand_in(resource, key, spec=spec)]


def _has_unique_name(pod: Found) -> bool:
    return bool(pod.metadata.generate_name) and pod.metadata.controller.kind != "StatefulSet"
