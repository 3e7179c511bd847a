"""Which resource claims a waiting pod depends on."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from schedrift.model import ClaimReference, Cluster, Pod, kinds
from schedrift.model.devices import CLASS_RESOURCE, ClaimSpec, ResourceClaim

_MOST_CONSUMERS = 256


class Claim(NamedTuple):
    """`key` is empty for a claim that is yet to be made, from a template or for an extended resource."""

    key: str
    spec: ClaimSpec
    description: str
    # This is the name that the pod's spec gives to the claim or the resource.
    asked_as: str = ""


class Fault(NamedTuple):
    """What keeps the pod off every node. With no `change`, this names what we cannot evaluate."""

    problem: str
    change: str = ""
    asked_as: str = ""


def claims_of(pod: Pod, cluster: Cluster) -> Iterator[Claim | Fault]:
    made = dict(pod.status.made_claims)
    for reference in pod.spec.device_claims:
        name = reference.claim or made.get(reference.name)
        if name:
            yield _existing(name, reference, pod, cluster)._replace(asked_as=reference.name)
        elif name is None:
            yield _from_template(reference, pod, cluster)._replace(asked_as=reference.name)


def templates_stand_for_claims(pod: Pod, cluster: Cluster) -> bool:
    """Whether each claim that was made for the pod is still no more than a copy of its template."""
    made = dict(pod.status.made_claims)
    for reference in pod.spec.device_claims:
        if reference.template:
            key = f"{pod.namespace}/{made.get(reference.name)}"
            template = f"{pod.namespace}/{reference.template}"
            spec = cluster.custom_objects.get(kinds.CLAIM_TEMPLATE, {}).get(template)
            if not spec or (cluster.resource_claims or {}).get(key) != ResourceClaim(spec, owner_uid=pod.uid):
                return False
    return True


def faults_of(claim: Claim, cluster: Cluster) -> Iterator[Fault]:
    """What keeps a claim from being allocated anywhere."""
    yield from map(Fault, claim.spec.unmodelled)
    classes = cluster.device_classes
    for name in sorted({option.device_class for request in claim.spec.requests for option in request}):
        if classes is None or cluster.is_unreadable(kinds.DEVICE_CLASS, name):
            yield Fault("device classes, which could not be read")
        elif name not in classes:
            problem = f"{claim.description} names the device class {name}, which does not exist"
            remedy = f"provide devices of the class {name}, or do without {claim.description}"
            yield Fault(problem, remedy, claim.asked_as)


def is_gone(consumer: tuple[str, str], namespace: str, cluster: Cluster) -> bool:
    """We cannot tell that of a consumer that is no pod."""
    name, uid = consumer
    pod = cluster.pods.get(f"{namespace}/{name}")
    return bool(name) and not (pod and pod.uid in ("", uid) and not pod.status.finished)


def _existing(name: str, reference: ClaimReference, pod: Pod, cluster: Cluster) -> Claim | Fault:
    key, description = f"{pod.namespace}/{name}", f"resource claim {name}"
    if cluster.resource_claims is None or cluster.is_unreadable(kinds.RESOURCE_CLAIM, key):
        return Fault("device claims, which could not be read")
    if (claim := cluster.resource_claims.get(key)) is None:
        return Fault(f"{description} does not exist", f"create the resource claim {key}")
    if claim.deleting:
        return Fault(f"{description} is being deleted", f"recreate the resource claim {key}")
    if reference.template and claim.owner_uid != pod.uid:
        return Fault(f"{description} was not made for this pod", f"delete the resource claim {key}")
    if len(claim.reserved_for) >= _MOST_CONSUMERS and (pod.name, pod.uid) not in claim.reserved_for:
        return Fault(f"{description} has its limit of {_MOST_CONSUMERS} pods", "use another resource claim")
    return Claim(key, claim.spec, description)


def _from_template(reference: ClaimReference, pod: Pod, cluster: Cluster) -> Claim | Fault:
    key, templates = f"{pod.namespace}/{reference.template}", cluster.custom_objects.get(kinds.CLAIM_TEMPLATE)
    if templates is None or cluster.is_unreadable(kinds.CLAIM_TEMPLATE, key):
        return Fault("templates of device claims, which could not be read")
    if key not in templates:
        problem = f"the resource claim template {reference.template} does not exist"
        return Fault(problem, f"create the resource claim template {key}")
    # A pod with no UID stands for one that a job will create.
    if pod.uid:
        problem = f"no resource claim has been made yet from the template {reference.template}"
        return Fault(problem, "see the pod's events for why kube-controller-manager makes no claim")
    return Claim("", templates[key], f"resource claim {reference.name}")


def devices_asked(pod: Pod, cluster: Cluster) -> Counter[str]:
    """What the pod's unallocated claims ask for first, by each class's resource name. "All" counts as one."""
    asked = Counter[str]()
    for claim in claims_of(pod, cluster):
        if isinstance(claim, Claim) and not (
            claim.key and (cluster.resource_claims or {})[claim.key].allocation
        ):
            for request, *_ in filter(None, claim.spec.requests):
                asked[CLASS_RESOURCE + request.device_class] += request.count or 1
    return asked
