"""One request to the exporter, answered from the cluster that it already holds."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from schedrift.audit.auditor import Peek
from schedrift.audit.result import Audit
from schedrift.explain.holdings import Holdings, QueueReport
from schedrift.explain.questions import Reply, ask, ask_about
from schedrift.explain.sight import Sight
from schedrift.explain.waiting_work import WaitingWork, look_at
from schedrift.explain.wanted import Wanted
from schedrift.manifests.documents import documents, whole
from schedrift.manifests.forecast import Forecaster
from schedrift.model import Cluster, GroupKind, Pod, Problem
from schedrift.model.forecast import Forecast
from schedrift.outputs.tenant_audit import as_seen, sight_of
from schedrift.scheduling import Scheduling
from schedrift.text.stream import Text

# A fresh look at a cluster with more pods than this would keep the caller waiting.
_MANY_PODS = 20_000


@dataclass(frozen=True)
class Question:
    # These are from the path, the query and a form.
    parameters: Mapping[str, str]
    body: bytes
    # None means that the asker sees every namespace.
    namespaces: frozenset[str] | None
    whole_audit: Audit
    peek: Peek

    @cached_property
    def sight(self) -> Sight:
        return sight_of(self.namespaces, self.whole_audit, self.peek.cluster, self.cluster)

    @cached_property
    def audit(self) -> Audit:
        return as_seen(self.whole_audit, self.sight)

    @property
    def cluster(self) -> Cluster:
        return self._audited.cluster if self._audited else self.peek.cluster

    @cached_property
    def job_kinds(self) -> set[GroupKind]:
        return {kind for scheduler in self.peek.schedulers for kind in scheduler.role(Scheduling).jobs.kinds}

    def age(self, cluster: Cluster) -> int:
        """For how many seconds the cluster has moved on since that instant."""
        return max((self.peek.cluster.now or 0) - (cluster.now or 0), 0)

    def reply(self, wanted: Wanted) -> Reply:
        """In a large cluster the last audit answers, unless the subject is new or has changed since."""
        wanted, now = wanted._replace(namespaces=self.namespaces), self.peek.cluster
        if self._audited:
            with contextlib.suppress(Problem):
                reply = ask_about(wanted, self._audited)
                if not wanted.name or all(_still_waits(pod, now) for pod in reply.pods):
                    return reply.shown(self.sight)
        return ask(wanted, now, self.peek.schedulers, is_budgeted=True).shown(self.sight)

    def queues(self, name: str | None) -> list[QueueReport]:
        work = self._audited or look_at(self.cluster, self.peek.schedulers)
        return [*Holdings(work.cluster, work.schedulers).queues(name, work, self.sight)]

    def forecasts(self) -> list[Forecast]:
        """A tenant with one namespace need not name it."""
        own = sorted(self.namespaces or ())
        namespace = self.parameters.get("namespace") or (own[0] if len(own) == 1 else "default")
        try:
            manifest = documents(whole(Text([self.body], is_saved=True)), namespace)
            forecaster = Forecaster(
                manifest, self.cluster, self.peek.schedulers, self.peek.decoder, self.sight
            )
            return [*map(self.sight, forecaster.forecasts())]
        except UnicodeError:
            raise Problem("the manifest is damaged or cut off") from None
        except Problem as problem:
            raise Problem(f"the manifest {self.sight(str(problem))}") from None

    @property
    def _audited(self) -> WaitingWork | None:
        return self.peek.audited if len(self.peek.cluster.pods) > _MANY_PODS else None


def _still_waits(pod: Pod, cluster: Cluster) -> bool:
    now = cluster.pods.get(pod.key)
    return bool(now and now.is_pending and (now.uid, now.spec) == (pod.uid, pod.spec))
