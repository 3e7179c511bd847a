"""Random containers, and every way in which a pod's request differs from their sum."""

from tests.differential.vocabulary import SANDBOX
from tests.harness.objects import GPU, container

# Round amounts make exact fits common; the odd ones miss them by a hair.
_AMOUNTS = {
    "cpu": ("0", "250m", "0.25", "500m", "501m", "1", "1500m", "2"),
    "memory": ("0", "256Mi", "512Mi", "1Gi", "1G", "1.5Gi", "1073741825", "2e9"),
}
_RARE_AMOUNTS = {
    GPU: ("0", "1", "2"),
    "ephemeral-storage": ("1Gi", "6Gi"),
    "hugepages-2Mi": ("128Mi", "512Mi"),
}


def containers(dice):
    spec = {"containers": [_container(dice, f"app-{n}") for n in range(dice.one_of(1, 1, 1, 2))]}
    if dice.chance(0.25):
        spec["initContainers"] = [
            _container(dice, f"init-{n}") | dice.optional(0.5, restartPolicy="Always")
            for n in range(dice.randint(1, 3))
        ]
    if dice.chance(0.1):
        spec["resources"] = _pod_level(dice, spec)
    return spec | dice.optional(0.1, runtimeClassName=SANDBOX)


def resizing(dice, spec):
    """The status of a running pod whose containers do not yet have what their spec asks."""

    def statuses(of):
        return [
            {
                "name": each["name"],
                "state": {"running": {}},
                "resources": {"requests": dice.labels(_AMOUNTS, 0.9)},
                **dice.optional(0.6, allocatedResources=dice.labels(_AMOUNTS, 0.9)),
            }
            for each in spec.get(of, ())
        ]

    condition = dice.one_of(
        {"type": "PodResizeInProgress"},
        {"type": "PodResizePending", "reason": "Deferred"},
        {"type": "PodResizePending", "reason": "Infeasible"},
    )
    return {
        "phase": "Running",
        "conditions": [condition | {"status": "True"}],
        "containerStatuses": statuses("containers"),
        "initContainerStatuses": statuses("initContainers"),
    }


def _container(dice, name):
    amounts = dice.labels(_AMOUNTS, 0.7)
    if amounts:  # Huge pages are valid only beside CPU or memory.
        amounts |= dice.labels(_RARE_AMOUNTS, 0.06)
    return container(name, amounts)


def _pod_level(dice, spec):
    """The API server wants at least the containers' total, so they are made small."""
    for each in (*spec["containers"], *spec.get("initContainers", ())):
        each.update(
            container(
                each["name"], dice.optional(0.5, cpu="100m", memory="64Mi") | dice.optional(0.1, **{GPU: 1})
            )
        )
    amounts = {"cpu": dice.one_of("500m", "2", "3"), "memory": dice.one_of("512Mi", "3Gi")}
    return {
        dice.one_of("requests", "requests", "limits"): {key: amounts[key] for key in dice.some_of(amounts)}
    }
