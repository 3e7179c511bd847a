"""How Volcano is made to dump its cache, and what such a dump should list."""

import re
from collections import deque
from collections.abc import Sequence
from signal import SIGUSR1, SIGUSR2

from schedrift.checks.schedulers import Distrust
from schedrift.framework import Dumps, FileDump, LogDump
from schedrift.integrations.volcano import json_dump, log_dump
from schedrift.integrations.volcano.forgery import IMITATES_RECORD, IMITATES_TASK
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import Aspect, CacheReport, Cluster, Command, Finding, Kind, Pod, Unmodelled, Via
from schedrift.model.words import some
from schedrift.text.logs import unwrapped
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text

SHARED_DEVICES = "volcano.sh/"

# Volcano's peak memory rose by 407 MB for a JSON dump of 30,000 pods.
_JSON_BYTES_PER_POD = 14_000
_JSON_MOST_PODS = 10_000
_IMITATIONS = {IMITATES_RECORD, IMITATES_TASK}


def parse(text: Text, *, has_jobs: bool = True) -> CacheReport:
    if json_dump.is_one(text):
        return json_dump.parse(text)
    if last := deque(log_dump.dumps(unwrapped(text.lines()), has_jobs=has_jobs), maxlen=1):
        return last[0]
    raise WrongFormat("holds no Volcano dump")


def should_queue(pod: Pod, cluster: Cluster, report: CacheReport) -> bool:
    if pod.spec.device_claims or Unmodelled.DEVICE_CLAIMS in pod.spec.unmodelled:
        return False  # Volcano queues such a pod only once its claims exist, which it may learn late.
    if pod.group_key in report.unsure_groups:
        return False
    if report.groups is None or pod.group_key in report.groups:
        return True
    # A dump lists a group only while both the group and its queue exist.
    group = (POD_GROUPS.objects(cluster) or {}).get(pod.group_key)
    return group is not None and group.queue in (QUEUES.objects(cluster) or {})


def distrust(cluster: Cluster, report: CacheReport) -> Distrust:
    if report.via is not Via.LOG:
        return Distrust()
    pods = [pod for pod in cluster.pods.values() if pod.spec.marks and {*pod.spec.marks} & _IMITATIONS]
    groups = [key for key, group in (POD_GROUPS.objects(cluster) or {}).items() if group.imitates_dump]
    if not (authors := [*(pod.key for pod in pods), *groups]):
        return Distrust()
    # The nodes come first in a dump, and only a pod that is on one can write among them.
    among_nodes = any(pod.uses_room and IMITATES_RECORD in pod.spec.marks for pod in pods)

    def covers(finding: Finding) -> bool:
        is_about_existence = finding.kind is Kind.NODE_MISSING or finding.node not in cluster.nodes
        return finding.kind.aspect is Aspect.QUEUE or (among_nodes and is_about_existence)

    unchecked = "which nodes it holds, and its queue, are" if among_nodes else "its queue is"
    return Distrust(
        covers,
        f"Text in {some(authors)} can pass for lines of its log dump, so {unchecked} not checked. "
        "--volcano.dump json is not affected.",
    )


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
