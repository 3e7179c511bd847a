"""How KAI marks pods."""

from collections.abc import Iterator

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.conventions import Conventions
from schedrift.integrations.kai.settings import KEPT_SETTINGS, NAME

SHARES_A_GPU = "kai-shared-gpu"


def _marks(pod: pod_wire.Pod) -> Iterator[str]:
    if {"gpu-fraction", "gpu-memory"} & (pod.metadata.annotations or {}).keys():
        yield SHARES_A_GPU


CONVENTIONS = Conventions(
    component_labels=(("app", f"{NAME}-*"),),
    component_settings=KEPT_SETTINGS,
    own_group_annotations=("pod-group-name",),
    pod_marks=(_marks,),
)
