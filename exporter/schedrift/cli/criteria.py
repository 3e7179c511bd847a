"""Says which findings count for `audit` and `heal`."""

import dataclasses
import time

from schedrift.audit.accept_list import AcceptList
from schedrift.audit.result import Audit
from schedrift.cli.options import FindingOptions
from schedrift.model import Finding, Kind, Level, Problem, Via
from schedrift.model.words import some


class Criteria:
    def __init__(self, flags: FindingOptions) -> None:
        self._fail_on, self._accept_list = Level(flags.fail_on), AcceptList(flags.accept)
        self._namespace = None if flags.all_namespaces else flags.namespace
        self._required = [name for names in flags.require for name in names.split(",")]

    def applied(self, audit: Audit) -> Audit:
        """Raises if a required cache was not audited."""
        for name in self._required:
            _require(name, audit)
        audit = self._accept_list.applied(audit, time.time())
        return _within(audit, self._namespace) if self._namespace else audit

    def fails(self, finding: Finding) -> bool:
        return not finding.accepted and finding.level.rank <= self._fail_on.rank


def _require(name: str, audit: Audit) -> None:
    schedulers = [source for source in audit.sources if not source.is_cluster]
    named = [source for source in schedulers if source.name == name]
    if not (named := named or [source for source in schedulers if source.system == name]):
        found = some([source.name for source in schedulers], 10) or "none"
        raise Problem(f"the cache of {name} was not audited: no such scheduler was found (found: {found})")
    for source in named:
        if source.via is Via.REFUSALS or not (source.up and source.checked - {Kind.QUOTA_USAGE}):
            why = source.error or " ".join(source.notes) or "it has given no report yet"
            raise Problem(f"the cache of {source.name} was not audited: {why}")


def _within(audit: Audit, namespace: str) -> Audit:
    """A node belongs to no namespace, and its drift concerns them all."""
    prefix = f"{namespace}/"

    def concerns(finding: Finding) -> bool:
        is_cluster_wide = "/" not in finding.object
        return is_cluster_wide or any(key.startswith(prefix) for key in (finding.object, *finding.blocks))

    return dataclasses.replace(
        audit,
        findings=tuple(filter(concerns, audit.findings)),
        waiting=tuple(pod for pod in audit.waiting if pod.pod.startswith(prefix)),
        waiting_jobs=tuple(job for job in audit.waiting_jobs if job.namespace == namespace),
        cleared=tuple(cleared for cleared in audit.cleared if concerns(cleared.finding)),
    )
