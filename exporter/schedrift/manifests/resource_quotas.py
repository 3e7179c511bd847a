"""Whether the ResourceQuotas of a namespace allow a job's pods."""

from collections import Counter
from collections.abc import Iterable

from schedrift.cluster.api_resources import QUOTAS
from schedrift.cluster.decode.admission import in_thousandths
from schedrift.manifests.admission import containers, summed
from schedrift.manifests.fields import Field
from schedrift.manifests.submission import Stopped, Submission
from schedrift.model import Cluster, FrozenMap, Prospect, Reason
from schedrift.model.resources import number, times

_ALWAYS_STATED = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}


def usage(template: Field) -> FrozenMap[int]:
    """What one pod counts as, in thousandths, under each name that a quota can use."""
    requests, limits = (summed(template, part) for part in ("requests", "limits"))
    named = {f"requests.{name}": amount for name, amount in requests.items()}
    named |= {f"limits.{name}": amount for name, amount in limits.items() if "/" not in name}
    return in_thousandths({**requests, **named, "pods": 1, "count/pods": 1})


def total_usage(templates: Iterable[tuple[Field, int]]) -> Counter[str]:
    return sum((Counter(times(usage(template), count)) for template, count in templates), Counter())


def require_quota(job: Submission, cluster: Cluster) -> None:
    quotas = (QUOTAS.objects(cluster) or {}).items()
    own = [
        (key, quota) for key, quota in quotas if key.startswith(f"{job.namespace}/") and not quota.is_scoped
    ]
    pod_sets = [pod_set for pod_set in job.pod_sets if own and pod_set.count and not pod_set.is_late]
    needs = total_usage((pod_set.template, job.copies * pod_set.count) for pod_set in pod_sets)
    for key, quota in sorted(own):
        for name in sorted(_ALWAYS_STATED & quota.hard.keys()):
            part, resource = "limits" if name.startswith("limits.") else "requests", name.rpartition(".")[2]
            if any(
                resource not in getattr(one, part)
                for pod_set in pod_sets
                for one in containers(pod_set.template)
            ):
                message = f"the ResourceQuota {key} demands that each container have {part} of {resource}"
                raise Stopped(Prospect.NEVER, Reason.QUOTA, message)
        for name in sorted(needs.keys() & quota.hard.keys()):
            if (used := quota.used.get(name, 0)) + needs[name] > (hard := quota.hard[name]):
                shown = [_shown(name, amount) for amount in (hard, used, needs[name])]
                message = "the ResourceQuota {} allows {} of {}, of which {} are in use; it needs {}"
                is_hopeless = (
                    needs[name] > hard
                    if job.is_gang
                    else any(usage(one.template).get(name, 0) > hard for one in pod_sets)
                )
                raise Stopped(
                    Prospect.NEVER if is_hopeless else Prospect.WAITS,
                    Reason.QUOTA,
                    message.format(key, shown[0], name, *shown[1:]),
                )


def _shown(name: str, thousandths: int) -> str:
    resource = name.removeprefix("requests.").removeprefix("limits.")
    return number(resource, thousandths if resource == "cpu" else thousandths // 1000)
