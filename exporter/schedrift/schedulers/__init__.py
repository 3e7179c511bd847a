"""One entry for each scheduler: its bytes as a `CacheReport`, its scope, and how to find it."""

from schedrift.schedulers.karpenter import KARPENTER
from schedrift.schedulers.kube_scheduler import KUBE_SCHEDULER
from schedrift.schedulers.volcano import VOLCANO

SYSTEMS = {system.name: system for system in (KARPENTER, KUBE_SCHEDULER, VOLCANO)}
