"""The names that clusters are made of. They are few, so that rules and objects often meet."""

from tests.harness.objects import HOSTNAME, ZONE

OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
ZONES = ("a", "b", "c")

NODE_LABELS = {
    ZONE: ZONES,
    REGION: ("east", "west"),
    "rack": ("r1", "r2", "r3", "r4", ""),
    "disk": ("ssd", "hdd"),
    "size": ("2", "8", "08", "16", "8.5", "large"),
}
TOPOLOGY_KEYS = (HOSTNAME, ZONE, "rack")

POD_LABELS = {"app": ("web", "db", "cache", "batch", "mail"), "tier": ("front", "back")}
# Kept out of selectors, since a key may not be both there and in matchLabelKeys.
REVISION = "revision"

NAMESPACES = ("default", "shop", "lab")
NAMESPACE_LABELS = {"team": ("red", "blue"), "stage": ("live", "test")}

TAINTS = {"dedicated": ("gpu", "db", ""), "spot": ("true",), "repair": ("",)}
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
CORDON = "node.kubernetes.io/unschedulable"

PRIORITIES = {"low": -10, "high": 1000, "top": 2000}
SANDBOX = "sandbox"
DRIVER = "disk.example.com"
