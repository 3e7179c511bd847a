"""Some forged lines of a log dump look just like real ones, so we note the objects that hold such text."""

import re
from collections.abc import Iterable

import msgspec

from schedrift.cluster.decode import pod_wire

TASK_KEY, GROUP_KEY = "volcano.sh/task-spec", "scheduling.k8s.io/group-name"
IMITATES_TASK, IMITATES_RECORD = "imitates a task of a dump", "imitates a record of a dump"

# Volcano prints some of its own annotations in a dump, and others in warnings.
_PRINTED = (GROUP_KEY, "volcano.sh/")
# These match JSON. An escape sequence could disguise either sort of line.
_RECORD, _TASK = re.compile(rb"\.go:\d+\]|\\u001b"), re.compile(rb"\d: Task \(")


def pod_marks(pod: pod_wire.Pod) -> list[str]:
    annotations = pod.metadata.annotations or {}
    mark = imitation(text for key, text in annotations.items() if key.startswith(_PRINTED))
    return [mark] if mark else []


def imitation(texts: Iterable[msgspec.Raw | bytes]) -> str | None:
    text = b" ".join(texts)
    return IMITATES_RECORD if _RECORD.search(text) else IMITATES_TASK if _TASK.search(text) else None
