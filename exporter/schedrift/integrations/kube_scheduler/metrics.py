"""`/metrics` gives counts. `/metrics/resources` names the pods of its informer. Either or both will do."""

from collections import Counter, defaultdict
from functools import lru_cache

from schedrift.model import Aspect, CachedNode, CachedPod, CacheReport, Problem, Via
from schedrift.model.resources import Resources, from_base_units, resources
from schedrift.text.samples import samples
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text, check_count

_REQUEST = "kube_pod_resource_request"
_SIZES = ("scheduler_cache_size", "scheduler_scheduler_cache_size")
_MOST_RESOURCES = 32
_PENDING = "scheduler_pending_pods"
_LEADING = "leader_election_master_status"
_STARTED = "process_start_time_seconds"


def parse(text: Text) -> CacheReport:
    pods: dict[str, dict[str, CachedPod]] = defaultdict(dict)
    sizes: Counter[str] = Counter()
    run, listed, leads = "", 0, dict[str, bool]()
    for name, labels, value in samples(text, (_REQUEST, *_SIZES, _PENDING, _LEADING, _STARTED)):
        if name == _REQUEST:
            on_node, key = pods[labels.get("node", "")], f"{labels.get('namespace')}/{labels.get('pod')}"
            so_far = on_node[key].requests if key in on_node else None
            if len(so_far or ()) < _MOST_RESOURCES:
                on_node[key] = CachedPod(key, requests=_adding(so_far, labels.get("resource", ""), value))
            check_count(listed := listed + (so_far is None))
        elif name in _SIZES:
            sizes[labels.get("type", "")] += int(value)
        elif name == _PENDING:
            sizes["waiting_pods"] += int(value)
        elif name == _STARTED:
            run = str(value)
        elif name == _LEADING:
            leads[labels.get("name", "")] = bool(value)

    # k3s serves the metrics of all its components together.
    if not leads.get("kube-scheduler", any(leads.values()) or not leads):
        raise Problem("comes from a standby, not from the leader")
    counts = {what: sizes[what] for what in ("nodes", "pods", "waiting_pods") if what in sizes}
    if "pods" in counts:
        counts["pods"] -= sizes["assumed_pods"]
    if not (counts or pods):
        raise WrongFormat("holds none of kube-scheduler's cache metrics")
    aspects = ({Aspect.PODS, Aspect.QUEUE} if pods else set()) | ({Aspect.COUNTS} if counts else set())
    queue = tuple(pods.pop("", {}).values())
    nodes = {
        node: CachedNode(node, placeholder=True, pods=tuple(pods.pop(node).values())) for node in list(pods)
    }
    return CacheReport(Via.METRICS, frozenset(aspects), nodes, queue, counts, by_name=True, run=run)


@lru_cache(maxsize=4096)
def _adding(so_far: Resources | None, resource: str, amount: float) -> Resources:
    return resources({**(so_far or {"pods": 1}), resource: from_base_units(resource, amount)})
