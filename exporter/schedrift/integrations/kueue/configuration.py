"""What Kueue's Configuration says of preemption. All else about that is in its ClusterQueues."""

from typing import Literal

from msgspec import field

from schedrift.cluster.decode.wire import Wire
from schedrift.framework import Configuration
from schedrift.integrations.kueue.queues import CLUSTER_QUEUES
from schedrift.model import Value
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


class _FairSharing(Wire):
    # Only v1beta1 has this.
    enable: bool | None = None
    preemption_strategies: tuple[str, ...] = ()


class _Configuration(Wire):
    kind: Literal["Configuration"]
    api_version: str = ""
    fair_sharing: _FairSharing | None = None
    feature_gates: dict[str, bool] = field(default_factory=dict)


def _parse(text: Text) -> Settings:
    found = read_yaml(text, _Configuration, "a Configuration of Kueue")
    fair = found.fair_sharing
    is_fair = fair and (fair.enable or not found.api_version.endswith("v1beta1"))
    return Settings(
        (fair.preemption_strategies or STRATEGIES[0]) if fair and is_fair else (),
        tuple(gate for gate, usual in _GATES.items() if found.feature_gates.get(gate, usual) != usual),
    )


CONFIGURATION = Configuration(
    lambda _: "kueue-manager-config", "controller_manager_config.yaml", Settings, _parse, CLUSTER_QUEUES
)
