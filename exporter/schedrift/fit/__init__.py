"""Whether a pod fits a node, and if not why, by Kubernetes' default filter plugins. No I/O."""

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.fit.rejection import Change, Effort, FailedFilter, Rejection
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.verdict import OwnFilters, Verdict, run_filters
