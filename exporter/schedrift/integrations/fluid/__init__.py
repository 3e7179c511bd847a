"""Fluid, which steers pods to cached datasets by labelling nodes."""

import contextlib
from collections.abc import Sequence

from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import ClusterCheck, Graces, Integration
from schedrift.integrations.fluid.labels import NAME, check_labels
from schedrift.integrations.fluid.resources import DATASETS, RUNTIMES
from schedrift.model import Check, Cluster, Finding, KeptSettings, Pod, Problem, Selector, kinds_of


def _check(cluster: Cluster, controllers: Sequence[Pod], _: object) -> list[Finding] | None:
    return None if DATASETS.objects(cluster) is None else check_labels(cluster, _excluded_nodes(controllers))


def _excluded_nodes(controllers: Sequence[Pod]) -> Selector | None:
    """Fluid can be told to put no label on the nodes that match a selector."""
    for pod in controllers:
        with contextlib.suppress(Problem):
            if text := pod.command.last("fluid-schedule-info-exclude-node-selector"):
                return Selector.parse(text)
    return None


FLUID = Integration(
    name=NAME,
    namespace="fluid-system",
    conventions=Conventions(
        component_labels=(("control-plane", "*runtime-controller"),),
        component_settings=KeptSettings(variables="FLUID_SCHEDULE_INFO_EXCLUDE_NODE_SELECTOR"),
    ),
    resources=(DATASETS, *RUNTIMES),
    # Fluid labels nodes every 90 s.
    cluster_check=ClusterCheck(kinds_of(Check.DATASET), Graces(200), _check),
)
