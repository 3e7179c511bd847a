"""Cluster Autoscaler, which grows groups of like nodes for the pods that a scheduler has refused."""

from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import Configuration, SchedulerIntegration, flags
from schedrift.integrations.cluster_autoscaler import status
from schedrift.integrations.cluster_autoscaler.provisioner import NOT_TRIGGERED, TRIGGERED, Provisioner
from schedrift.model import KeptSettings, Scope
from schedrift.scheduling import Autoscaler, Roles

_NAME = "cluster-autoscaler"

CLUSTER_AUTOSCALER = SchedulerIntegration(
    name=_NAME,
    namespace="kube-system",
    conventions=Conventions(
        component_labels=(("app", _NAME), ("app.kubernetes.io/name", f"*{_NAME}")),
        component_settings=KeptSettings(flags="namespace status-config-map-name"),
        # It skips a whole loop for a young pod that asks for a GPU, unless it is told to ignore that pod.
        probe_annotations=((f"{_NAME}.kubernetes.io/pod-scale-up-delay", "1h"),),
    ),
    resources=(TRIGGERED, NOT_TRIGGERED),
    roles=Roles(Autoscaler(Provisioner)),
    scope=lambda _: (Scope(), []),
    configuration=Configuration(
        lambda command: command.last("status-config-map-name", f"{_NAME}-status"),
        "status",
        status.Status,
        status.parse,
        is_status=True,
    ),
    flags=(flags.NAMESPACE,),
)
