import gzip
import json
from pathlib import Path
from typing import NamedTuple

from tests.offline.kit.cli import run

RECORDINGS = Path(__file__).parents[2] / "recordings"
CAPTURE = RECORDINGS / "capture-1"
TRAIN = "--volcano.node-selector=train:true"


class Recording(NamedTuple):
    """One dump, and the cluster that it was taken of."""

    system: str
    version: str
    scene: str
    file: str

    @property
    def dump(self):
        return RECORDINGS.joinpath(*self)

    @property
    def cluster(self):
        return self.dump.with_name("cluster.json")

    @property
    def text(self):
        return read(self.dump)

    @property
    def objects(self):
        return json.loads(read(self.cluster))["items"]

    def inputs(self, cluster=None, dump=None):
        """Keywords for `run` and `audit`, with either side replaced."""
        return {
            "cluster": self.cluster if cluster is None else cluster,
            self.system: self.dump if dump is None else dump,
        }

    @property
    def flags(self):
        return [TRAIN] if self.system == "volcano" else []

    @property
    def argv(self):
        return [f"--cluster-file={self.cluster}", f"--{self.system}={self.dump}", *self.flags]

    def audit(self, *flags, cluster=None, dump=None):
        return run("audit", "-o", "json", *self.flags, *flags, **self.inputs(cluster, dump))

    def __str__(self):
        return "/".join(self)


def read(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


KUBE_RECORDS = Recording("kube-scheduler", "1.20", "drifted", "scheduler.log")
KUBE_LOG = Recording("kube-scheduler", "1.34", "drifted", "scheduler.log")
KUBE_JSON_LOG = Recording("kube-scheduler", "1.34-json", "drifted", "scheduler.log")
KUBE_RESOURCES = Recording("kube-scheduler", "1.34", "drifted", "metrics-resources.txt")
KUBE_COUNTS = Recording("kube-scheduler", "1.34", "drifted", "metrics.txt")
VOLCANO_LOG = Recording("volcano", "1.15", "drifted", "scheduler.log")
VOLCANO_JSON = Recording("volcano", "1.15", "drifted", "snapshot.json.gz")
KARPENTER = Recording("karpenter", "1.14", "drifted", "metrics.txt")

LOGS = [KUBE_RECORDS, KUBE_LOG, KUBE_JSON_LOG, VOLCANO_LOG]
ONE_OF_EACH = [*LOGS, VOLCANO_JSON, KUBE_RESOURCES, KUBE_COUNTS, KARPENTER]
