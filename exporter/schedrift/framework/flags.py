"""The flags that an integration can offer, each as --SYSTEM.NAME and as a key in --config."""

from typing import Any, Literal, NamedTuple


class Flag(NamedTuple):
    """A flag that is not listed below takes text, and reaches the checks in `Scheduler.options`."""

    name: str
    help: str
    type: Any = str
    default: Any = ""
    # Text that is given must match this regular expression.
    pattern: str = "(?s).*"


NODE_SELECTOR = Flag(
    "node-selector",
    "The scheduler's scope as key:value, if its flags cannot be read. Commas mean or.",
    tuple[str, ...],
    (),
)
SCHEDULER_NAME = Flag(
    "scheduler-name", "A schedulerName that the scheduler serves. Repeatable.", tuple[str, ...], ()
)
NAMESPACE = Flag("namespace", "The namespace of the scheduler's pods.")
DUMP = Flag(
    "dump",
    "Which dump to take. The default is JSON, if that cannot endanger the scheduler.",
    Literal["json", "log"] | None,
    None,
)
DUMP_DIR = Flag("dump-dir", "The scheduler's dump folder as schedrift sees it, for process:.")
LOG = Flag("log", "The scheduler's log file or a glob, for process:.")
URL_FLAGS = (
    Flag("ca-file", "The certificate authority of the source's URL."),
    Flag("token-file", "A file with the bearer token for the source's URL."),
    Flag("insecure", "Do not verify the certificate of the source's URL.", bool, False),
)
COMMON_FLAGS = (NODE_SELECTOR, SCHEDULER_NAME, NAMESPACE, DUMP, DUMP_DIR, LOG, *URL_FLAGS)
METRICS = Flag("metrics", "Where to read its queues' fair shares: auto (the default), off, a URL or a file.")
PROBE = Flag("probe", "Ask the scheduler with short-lived pods in this namespace. They can never be bound.")
POD_SELECTOR = Flag("pod-selector", "The labels of this instance's pods, as for `kubectl -l`.")
CONFIG_FILE = Flag(
    "config-file", "The file behind the scheduler's --config as schedrift sees it, for process:."
)
SETTINGS_FILE = Flag(CONFIG_FILE.name, "A file to read in place of its ConfigMap.")
