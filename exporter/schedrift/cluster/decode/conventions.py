from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import chain
from typing import NamedTuple

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.wire import Metadata
from schedrift.model import KeptSettings


class Conventions(NamedTuple):
    """How systems mark pods and nodes. No annotation, flag or variable is kept unless it is named here."""

    # A pod with one of these labels is a component of the system. The value may be a glob.
    component_labels: tuple[tuple[str, str], ...] = ()
    component_settings: KeptSettings = KeptSettings()
    # These pod annotations name a pod's gang, and its role in that gang.
    group_annotations: tuple[str, ...] = ()
    task_annotations: tuple[str, ...] = ()
    # Each of these may derive marks from an annotated pod or node. Those are kept, and not the annotations.
    pod_marks: tuple[Callable[[pod_wire.Pod], Iterable[str]], ...] = ()
    node_marks: tuple[Callable[[Metadata], Iterable[str]], ...] = ()
    # Each pair is a resource, and the node annotation that lets pods request more of it than is allocatable.
    oversubscription_annotations: tuple[tuple[str, str], ...] = ()
    # Each pair is the prefix of resources that the system counts by its own rules, and a name for them.
    shared_devices: tuple[tuple[str, str], ...] = ()
    # These pod annotations name a gang that no other system knows of.
    own_group_annotations: tuple[str, ...] = ()
    # These name the pod's job in a system that admits jobs and places no pods.
    workload_annotations: tuple[str, ...] = ()
    # Each probe pod gets these annotations, so that the system ignores it.
    probe_annotations: tuple[tuple[str, str], ...] = ()

    @classmethod
    def merged(cls, parts: Iterable["Conventions"]) -> "Conventions":
        labels, settings, *rest = zip(*parts, strict=True)
        kept = KeptSettings._make(map(" ".join, zip(*settings, strict=True)))
        return cls._make((tuple(chain(*labels)), kept, *(tuple(chain(*field)) for field in rest)))

    def is_component(self, labels: Mapping[str, str]) -> bool:
        return any(fnmatchcase(labels[key], value) for key, value in self.component_labels if key in labels)
