"""What Kueue's Configuration says of preemption, and of the Workloads that it makes for new jobs."""

from typing import Literal

from msgspec import field

from schedrift.cluster.decode.wire import LabelSelector, Wire
from schedrift.framework import Configuration
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES
from schedrift.model import Selector, Value
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import read_yaml

FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"
# Kueue accepts no other lists. The first is its default.
STRATEGIES = ((FINAL_SHARE, INITIAL_SHARE), (FINAL_SHARE,), (INITIAL_SHARE,))
# Preemption is modelled with each of these gates at its default.
_GATES = {
    "FairSharingPreemptWithinNominal": True,
    "FlavorFungibility": True,
    "PrioritySortingWithinCohort": True,
    "SchedulerTimestampPreemptionBuffer": False,
}


class Settings(Value, frozen=True):
    # Without fair sharing there are none.
    strategies: tuple[str, ...] = ()
    changed_gates: tuple[str, ...] = ()
    # It manages these kinds of job in these namespaces, and perhaps even those that name no queue.
    frameworks: tuple[str, ...] = ()
    namespaces: Selector | None = None
    manages_all: bool = False
    # It counts no resource with one of these prefixes, and counts these others as something else.
    excluded: tuple[str, ...] = ()
    transformed: tuple[str, ...] = ()


class _Integrations(Wire):
    frameworks: tuple[str, ...] = ()


class _Transformation(Wire):
    input: str = ""


class _Resources(Wire):
    exclude_resource_prefixes: tuple[str, ...] = ()
    transformations: tuple[_Transformation, ...] = ()


class _FairSharing(Wire):
    # Only v1beta1 has this.
    enable: bool | None = None
    preemption_strategies: tuple[str, ...] = ()


class _Configuration(Wire):
    kind: Literal["Configuration"]
    api_version: str = ""
    fair_sharing: _FairSharing | None = None
    feature_gates: dict[str, bool] = field(default_factory=dict)
    integrations: _Integrations | None = None
    managed_jobs_namespace_selector: LabelSelector | None = None
    manage_jobs_without_queue_name: bool = False
    resources: _Resources | None = None


def _parse(text: Text) -> Settings:
    found = read_yaml(text, _Configuration, "a Configuration of Kueue")
    fair, selector = found.fair_sharing, found.managed_jobs_namespace_selector
    resources = found.resources or _Resources()
    is_fair = fair and (fair.enable or not found.api_version.endswith("v1beta1"))
    return Settings(
        (fair.preemption_strategies or STRATEGIES[0]) if fair and is_fair else (),
        tuple(gate for gate, usual in _GATES.items() if found.feature_gates.get(gate, usual) != usual),
        found.integrations.frameworks if found.integrations else (),
        selector.value() if selector else None,
        found.manage_jobs_without_queue_name,
        resources.exclude_resource_prefixes,
        tuple(one.input for one in resources.transformations),
    )


CONFIGURATION = Configuration(
    lambda _: "kueue-manager-config", "controller_manager_config.yaml", Settings, _parse, CLUSTER_QUEUES
)
