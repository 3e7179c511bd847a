"""How Volcano is made to dump its cache, and what such a dump should list."""

import re
from collections import deque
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


def parse(text: Text) -> CacheReport:
    if json_dump.is_one(text):
        return json_dump.parse(text)
    if last := deque(log_dump.dumps(unwrapped(text.lines())), maxlen=1):
        return last[0]
    raise WrongFormat("holds no Volcano dump")


def should_queue(pod: Pod, cluster: Cluster, report: CacheReport) -> bool:
    if Unmodelled.DEVICE_CLAIMS in pod.spec.unmodelled:
        return False  # Volcano queues such a pod only once its claims exist, and we do not read those.
    if report.groups is None or pod.group_key in report.groups:
        return True
    # A dump lists a group only while both the group and its queue exist.
    group = (POD_GROUPS.objects(cluster) or {}).get(pod.group_key)
    return group is not None and group.queue in (QUEUES.objects(cluster) or {})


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
    log=LogDump(SIGUSR2, b"Dump of ", log_dump.dumps),
    file=FileDump(SIGUSR1, re.compile(r"snapshot-\d+\.json"), _dump_folder, _is_json_safe),
    supports_exec=True,
    enabled_by="cache-dumper",
)
