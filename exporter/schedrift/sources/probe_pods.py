"""Creates a probe, reads the scheduler's refusal of it, and deletes it."""

import asyncio
import secrets
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import msgspec

from schedrift.clock import Clock
from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import PODS
from schedrift.cluster.cancellation import run_to_end
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.inert_pod import inert_pod
from schedrift.framework import Probes
from schedrift.model import PROBE_LABEL, Answer, Pod, Problem, Question, Refusal
from schedrift.model.resources import in_scheduler_units
from schedrift.model.words import bounded, some
from schedrift.text.nesting import decode_json

_ANSWER_SECONDS = _GOING_SECONDS = 5
# Admission may add any of these fields, and each can change the answer.
_DECIDING = (
    "affinity", "initContainers", "nodeName", "nodeSelector", "overhead", "resourceClaims", "resources",
    "schedulerName", "schedulingGates", "topologySpreadConstraints",
)  # fmt: skip


class ProbeBound(Problem):
    """The scheduler does not run the filters that keep a probe off a node."""


class ProbeUnanswered(Problem):
    """The scheduler may only be busy."""


class ProbeLeft(Problem):
    """An earlier probe has not gone, and more would pile up beside it."""


class ProbePods:
    def __init__(
        self, api: Api, namespace: str, probes: Probes, clock: Clock, annotations: Mapping[str, str]
    ) -> None:
        self._annotations = annotations
        self._api, self._namespace, self._probes, self._clock = api, namespace, probes, clock
        # These are the keys of the probes that outlived their deletion, each with the cause.
        self._left: dict[str, str] = {}

    async def ask(self, scheduler: str, question: Question) -> Answer | None:
        """Returns None if someone else deleted the probe, as another replica does at its start."""
        sent = self._manifest(scheduler, question)
        path = PODS.path(key := f"{self._namespace}/{sent['metadata']['name']}")
        creation = asyncio.ensure_future(self._api.write("create", path.rpartition("/")[0], sent))
        try:
            # If we are stopped in mid-request, the pod may still be created, and must then be deleted.
            created = await asyncio.shield(creation)
            if fields := _rewritten(sent["spec"], created["spec"], question):
                raise Problem(
                    f"admission rewrote {some(fields)} of a probe, so exempt {self._namespace} from it"
                )
            refusal = await self._refusal(path)
        finally:
            await run_to_end(self._delete_once_created(key, creation))
        if refusal and (answer := self._probes.answer(refusal)) is None:
            raise Problem(
                f"{scheduler} refused a probe in words that we do not know: {bounded(refusal.message)}"
            )
        return answer if refusal else None

    async def require_none_left(self) -> None:
        deadline = self._clock.monotonic() + _GOING_SECONDS
        for key, cause in [*self._left.items()]:
            while await self._api.find(PODS.path(key)):
                if self._clock.monotonic() > deadline:
                    raise ProbeLeft(f"no probe is sent until {some(self._left)} has gone: {cause}")
                await self._clock.sleep(1)
            del self._left[key]

    async def remove_leftovers(self, pods: Iterable[Pod], created_before: float) -> None:
        for pod in pods:
            is_probe = pod.namespace == self._namespace and PROBE_LABEL in pod.labels
            is_old = (pod.created or 0) < created_before
            is_due = is_old and not (pod.status.terminating and pod.key in self._left)
            if is_probe and pod.name.startswith("schedrift-probe-") and is_due:
                await self._delete(pod.key, pod.uid)

    async def _delete_once_created(self, key: str, creation: asyncio.Future[Any]) -> None:
        await asyncio.wait([creation])
        if not creation.exception():
            last = await self._delete(key, creation.result()["metadata"]["uid"])
            if node := last.get("spec", {}).get("nodeName"):
                raise ProbeBound(f"a probe was bound to {node}, so none is sent until schedrift is restarted")

    async def _delete(self, key: str, uid: str) -> Any:
        """Returns the pod as it last was, if the API server tells."""
        try:
            last = await self._api.delete(PODS.path(key), uid) or {}
        except Problem as problem:
            self._left[key], last = str(problem), {}
        if finalizers := last.get("metadata", {}).get("finalizers"):
            self._left[key] = (
                f"the finalizer {some(finalizers)} holds it, so exempt {self._namespace} from that"
            )
        return last

    async def _refusal(self, path: str) -> Refusal | None:
        deadline, pause = self._clock.monotonic() + _ANSWER_SECONDS, 0.05
        while self._clock.monotonic() < deadline:
            await self._clock.sleep(pause)
            pause = min(2 * pause, 1)
            try:
                pod = decode_json(await self._api.read(path), dict[str, Any])
            except Refused as refused:
                if refused.status == HTTPStatus.NOT_FOUND:
                    return None
                raise
            if pod["spec"].get("nodeName"):
                return None
            for condition in pod["status"].get("conditions", ()):
                if condition["type"] == "PodScheduled":
                    return Refusal(condition.get("reason", ""), condition.get("message", ""))
        raise ProbeUnanswered(f"no scheduler answered a probe in {_ANSWER_SECONDS} s")

    def _manifest(self, scheduler: str, question: Question) -> dict[str, Any]:
        name = f"schedrift-probe-{secrets.token_hex(6)}"
        marks = {"labels": {PROBE_LABEL: "true"}, "annotations": self._annotations}
        amounts = {
            name: f"{amount}m" if name == "cpu" else str(amount) for name, amount in question.requests.items()
        }
        pod = inert_pod({"name": name, "namespace": self._namespace} | marks, scheduler, amounts)
        tolerations = (
            {key: value for key, value in msgspec.structs.asdict(toleration).items() if value}
            for toleration in question.tolerations
        )
        pod["spec"] |= self._probes.spec(question) | {"tolerations": list(tolerations)}
        return pod


def _rewritten(sent: Mapping[str, Any], stored: Mapping[str, Any], question: Question) -> list[str]:
    fields = [name for name in _DECIDING if sent.get(name) != stored.get(name)]
    everything = {"operator": "Exists"}
    tolerations = stored.get("tolerations", [])
    has_changed = tolerations != sent["tolerations"]
    if has_changed and not (everything in tolerations and everything in sent["tolerations"]):
        fields.append("tolerations")
    requests = [container.get("resources", {}).get("requests") for container in stored["containers"]]
    if [in_scheduler_units(exact(request)) for request in requests] != [question.requests]:
        fields.append("requests")
    return fields
