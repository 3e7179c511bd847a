"""How KAI marks pods."""

import re
from collections.abc import Iterator

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.conventions import Conventions
from schedrift.integrations.kai.settings import KEPT_SETTINGS, NAME

SHARES_A_GPU, HUNDREDTHS_OF_GPUS = "kai-shared-gpu", "kai-gpu-hundredths="
_FRACTION, _COUNT = re.compile(r"0*\.[0-9]+|1(?:\.0*)?"), re.compile("[0-9]{1,4}")


def _marks(pod: pod_wire.Pod) -> Iterator[str]:
    if {"gpu-fraction", "gpu-memory"} & (pod.metadata.annotations or {}).keys():
        yield SHARES_A_GPU
        fraction = pod.metadata.annotation("gpu-fraction") or ""
        gpus = pod.metadata.annotation("gpu-fraction-num-devices") or "1"
        if _FRACTION.fullmatch(fraction) and _COUNT.fullmatch(gpus):
            yield f"{HUNDREDTHS_OF_GPUS}{int(100 * float(fraction) + 0.5) * int(gpus)}"


CONVENTIONS = Conventions(
    component_labels=(("app", f"{NAME}-*"),),
    component_settings=KEPT_SETTINGS,
    own_group_annotations=("pod-group-name",),
    pod_marks=(_marks,),
)
