"""What a shard's configuration says of evictions. KAI's operator writes it from a SchedulingShard."""

import re
from typing import Any

from msgspec import field

from schedrift.cluster.decode.wire import Wire
from schedrift.framework import Configuration
from schedrift.integrations.kai.resources import QUEUES, go_duration
from schedrift.integrations.kai.settings import NAME
from schedrift.model import Value
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import read_yaml

CONSOLIDATION, RECLAIM, PREEMPT = EVICTING_ACTIONS = "consolidation", "reclaim", "preempt"


class Settings(Value, frozen=True):
    # These are the actions that evict, in their order.
    actions: tuple[str, ...] = EVICTING_ACTIONS
    # These are in seconds, for queues that state none.
    preempt_min_runtime: float = 0
    reclaim_min_runtime: float = 0
    # Reclaim depends on this, which we do not follow.
    unmodelled: str = ""


class _Plugin(Wire):
    name: str = ""
    arguments: dict[str, Any] | None = None


class _Tier(Wire):
    plugins: list[_Plugin] | None = None


class _Configuration(Wire):
    actions: str = ""
    tiers: list[_Tier] | None = None
    usage: dict[str, Any] | None = field(default=None, name="usageDBConfig")


def _parse(text: Text) -> Settings:
    found = read_yaml(text, _Configuration, "a configuration of KAI")
    plugins = (plugin for tier in found.tiers or () for plugin in tier.plugins or ())
    stated = {name: str(value) for plugin in plugins for name, value in (plugin.arguments or {}).items()}
    rules = {
        "the queues' past usage": found.usage,
        "the setting reclaimResolveMethod": stated.get("reclaimResolveMethod", "lca") != "lca",
    }
    return Settings(
        tuple(filter(EVICTING_ACTIONS.__contains__, re.findall(r"\w+", found.actions) or EVICTING_ACTIONS)),
        go_duration(stated.get("defaultPreemptMinRuntime")) or 0,
        go_duration(stated.get("defaultReclaimMinRuntime")) or 0,
        next((rule for rule, applies in rules.items() if applies), ""),
    )


CONFIGURATION = Configuration(lambda _: f"{NAME}-default", "config.yaml", Settings, _parse, QUEUES)
