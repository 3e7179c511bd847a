"""The frozen values that every other layer passes around. No I/O."""

from schedrift.model.cluster import Cluster, EquivalenceClass
from schedrift.model.event import Event
from schedrift.model.failed_check import FailedCheck
from schedrift.model.finding import (
    ANY_EVENT,
    DESELECTED_KINDS,
    Acceptance,
    Candidates,
    Check,
    ConfirmationRule,
    Fact,
    Finding,
    Kind,
    Level,
    Subject,
    kinds_of,
)
from schedrift.model.history import Departure, EarlierState, History, RefusedBind, RoomChange, WrittenRefusal
from schedrift.model.job import (
    BatchJob,
    FairShares,
    FlavorUsage,
    Holder,
    JobState,
    Prospect,
    QueueUsage,
    WaitingJob,
    WordedBlocker,
)
from schedrift.model.kinds import GroupKind, Ref
from schedrift.model.labels import PodLabels
from schedrift.model.launch import RELAY_CONTAINER, RELAY_LABEL, Command, ComponentInfo, KeptSettings
from schedrift.model.marks import PROBE_LABEL
from schedrift.model.node import CORDON, HOSTNAME, Node, Taint
from schedrift.model.pod import (
    ANY_ADDRESS,
    DEFAULT_SCHEDULER,
    SCHEDULER_ERROR,
    AffinityTerm,
    ClaimReference,
    HostPort,
    Pod,
    PodSpec,
    PodStatus,
    Refusal,
    Spread,
    Toleration,
    Unmodelled,
    total_requests,
)
from schedrift.model.pod_answer import PodAnswer
from schedrift.model.preemption import Cause, LostWork, Owner, PreemptedBy, Preemption, Why, WordedCause
from schedrift.model.probe import Answer, Question, Tally
from schedrift.model.problem import Problem
from schedrift.model.release import Release
from schedrift.model.report import Aspect, CachedJob, CachedNode, CachedPod, CacheReport, PackedPods, Via
from schedrift.model.scope import Scope
from schedrift.model.selectors import NodeTerm, Requirement, Selector
from schedrift.model.storage import ZONE_LABELS, PersistentVolume, PersistentVolumeClaim, StorageClass
from schedrift.model.values import LAST_TIME, FrozenMap, Labels, Value, share, shared_labels
from schedrift.model.waiting import Reason, Waiting
