"""How Volcano is made to dump its cache, and what such a dump should list."""

import re
from collections.abc import Sequence
from signal import SIGUSR1, SIGUSR2

from schedrift.framework import Dumps, FileDump, LogDump
from schedrift.integrations.volcano import json_dump, log_dump
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import CacheReport, Cluster, Command, Pod, Unmodelled
from schedrift.text.logs import unwrapped
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text

SHARED_DEVICES = "volcano.sh/"

# Volcano's peak memory rose by 407 MB for a JSON dump of 30,000 pods.
_JSON_BYTES_PER_POD = 14_000
_JSON_MOST_PODS = 10_000


def parse(text: Text, *, has_jobs: bool = True) -> CacheReport:
    if json_dump.is_one(text):
        return json_dump.parse(text)
    if report := log_dump.last(unwrapped(text.lines()), has_jobs=has_jobs):
        return report
    raise WrongFormat("holds no Volcano dump")


def should_queue(pod: Pod, cluster: Cluster, report: CacheReport) -> bool:
    if pod.spec.device_claims or Unmodelled.DEVICE_CLAIMS in pod.spec.unmodelled:
        return False  # Volcano queues such a pod only once its claims exist, which it may learn late.
    if pod.group_key in report.unsure_groups or pod.uid in report.unsure_pods:
        return False
    if report.groups is None or pod.group_key in report.groups:
        return True
    # A dump lists a group only while both the group and its queue exist.
    group = (POD_GROUPS.objects(cluster) or {}).get(pod.group_key)
    return group is not None and group.queue in (QUEUES.objects(cluster) or {})


def queue_of_group(key: str, cluster: Cluster) -> str | None:
    group = (POD_GROUPS.objects(cluster) or {}).get(key)
    return group.queue if group else None


def _is_json_safe(cluster: Cluster, replicas: Sequence[Pod]) -> bool:
    limits = filter(None, (pod.command.memory_limit for pod in replicas))
    pods = len(cluster.pods)
    if pods > _JSON_MOST_PODS or any(pods * _JSON_BYTES_PER_POD > limit / 10 for limit in limits):
        return False
    # Before v1.15 the dump reads the maps of shared devices unlocked, which can end the process.
    offers = {node.allocatable for node in cluster.nodes.values()}
    return not any(name.startswith(SHARED_DEVICES) for amounts in offers for name in amounts)


def _dump_folder(command: Command) -> str:
    return command.last("cache-dump-dir", "/tmp")


DUMPS = Dumps(
    programs=("vc-scheduler", "vc-agent-scheduler"),
    log=LogDump(SIGUSR2, log_dump.MARKER, log_dump.answer, log_dump.CLOSING),
    file=FileDump(SIGUSR1, re.compile(r"snapshot-\d+\.json"), _dump_folder, _is_json_safe),
    supports_exec=True,
    enabled_by="cache-dumper",
)
