"""What Volcano's scheduler configuration says of its actions and its plugins."""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from schedrift.cluster.decode.wire import Wire
from schedrift.framework import Configuration
from schedrift.integrations.volcano.resources import QUEUES
from schedrift.model import Problem, Value
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import read_yaml

PREEMPT, RECLAIM = "preempt", "reclaim"
_GANG_ACTIONS = ("gangpreempt", "gangreclaim")
_ACTIONS = ("enqueue", "allocate", "backfill", "shuffle", PREEMPT, RECLAIM, *_GANG_ACTIONS)
_OTHER_VOTERS = ("cdp", "extender", "pdb", "tdm")
_DEFAULT_FACTOR = 1.2


class Plugin(Value, frozen=True):
    name: str
    # It has no vote on the victims of these actions.
    abstains_in: tuple[str, ...] = ()


class SchedulerConf(Value, frozen=True):
    actions: tuple[str, ...]
    tiers: tuple[tuple[Plugin, ...], ...]
    # This is the name of the plugin that divides the cluster among queues, if there is exactly one.
    queue_plugin: str = ""
    overcommit: float | None = None
    # Evictions depend on this, which we do not follow.
    unmodelled: str = ""

    @property
    def evicting_actions(self) -> list[str]:
        return [action for action in self.actions if action in (PREEMPT, RECLAIM)]

    @property
    def counts_refused_jobs(self) -> bool:
        """A queue's plugin books what it permits at once, even if overcommit then refuses that job."""
        tiers = ([plugin.name for plugin in tier] for tier in self.tiers)
        earlier = (names[: names.index("overcommit")] for names in tiers if "overcommit" in names)
        return any("proportion" in names or "capacity" in names for names in earlier)

    def has(self, name: str) -> bool:
        return any(plugin.name == name for tier in self.tiers for plugin in tier)


# These are the plugins of Volcano's chart that have votes. Whichever divides the cluster has the last.
_CHART = (
    (Plugin("priority"), Plugin("gang", (PREEMPT,)), Plugin("conformance")),
    (Plugin("drf", (PREEMPT,)), Plugin("proportion")),
)
# Where the configuration cannot be read, advice must hold under each of these.
LIKELY = SchedulerConf(("allocate",), _CHART), SchedulerConf(("allocate", PREEMPT, RECLAIM), _CHART)


class _Plugin(Wire):
    name: str = ""
    enable_preemptable: bool = True
    enable_reclaimable: bool = True
    enable_preemptive: bool = True
    enable_job_starving: bool = True
    enable_job_pipelined: bool = True
    enable_hierarchy: bool = False
    arguments: dict[str, Any] | None = None


class _Tier(Wire):
    plugins: list[_Plugin] | None = None


class _Conf(Wire):
    actions: str
    tiers: list[_Tier] = field(default_factory=list)
    configurations: list[_Plugin] | None = None


def _parse(text: Text) -> SchedulerConf:
    found = read_yaml(text, _Conf, "a configuration of Volcano")
    actions = tuple(action.strip() for action in found.actions.split(","))
    if wrong := [action for action in actions if action not in _ACTIONS]:
        raise Problem(
            f"names the action {wrong[0]!r}, which Volcano lacks, so Volcano keeps its former settings"
        )
    tiers = [tier.plugins or [] for tier in found.tiers]
    plugins = {plugin.name: plugin for tier in tiers for plugin in tier}
    dividing = [plugins[name] for name in ("proportion", "capacity") if name in plugins]
    is_nested = dividing[-1:] and dividing[-1].name == "capacity" and dividing[-1].enable_hierarchy
    return SchedulerConf(
        actions,
        tuple(tuple(map(_plugin, tier)) for tier in tiers),
        f"{'hierarchical ' * bool(is_nested)}{dividing[0].name}" if len(dividing) == 1 else "",
        _factor(plugins["overcommit"]) if "overcommit" in plugins else None,
        next(_unmodelled(found, actions, tiers, len(dividing)), ""),
    )


def _plugin(stated: _Plugin) -> Plugin:
    votes = {PREEMPT: stated.enable_preemptable, RECLAIM: stated.enable_reclaimable}
    return Plugin(stated.name, tuple(action for action, has_vote in votes.items() if not has_vote))


def _factor(overcommit: _Plugin) -> float:
    factor = (overcommit.arguments or {}).get("overcommit-factor")
    return float(factor) if isinstance(factor, int | float) and 1 <= factor < 10_000 else _DEFAULT_FACTOR


def _unmodelled(
    conf: _Conf, actions: tuple[str, ...], tiers: list[list[_Plugin]], dividing: int
) -> Iterator[str]:
    yield from (f"the action {action}" for action in actions if action in _GANG_ACTIONS)
    if PREEMPT not in actions and RECLAIM not in actions:
        return
    plugins = [plugin for tier in tiers for plugin in tier]
    yield from (
        f"the votes of the plugin {plugin.name}" for plugin in plugins if plugin.name in _OTHER_VOTERS
    )
    yield from (
        "the hierarchy of drf" for plugin in plugins if plugin.name == "drf" and plugin.enable_hierarchy
    )
    for stated in (*plugins, *(conf.configurations or ())):
        settings = ("ancestorReclaimLevel", "enableTopologyAwarePreemption")
        yield from (f"the setting {name}" for name in settings if (stated.arguments or {}).get(name))
        if not (stated.enable_preemptive and stated.enable_job_starving and stated.enable_job_pipelined):
            yield f"what is turned off in the plugin {stated.name}"
    names = ({plugin.name for plugin in tier} for tier in tiers)
    if dividing != 1 or "gang" not in next((tier for tier in names if tier & {"gang", "priority"}), ()):
        yield "a set of plugins without gang in the lead, or without one of proportion and capacity"


CONFIGURATION = Configuration(
    lambda _: "volcano-scheduler-configmap", "volcano-scheduler.conf", SchedulerConf, _parse, QUEUES
)
