"""The engine that simulates all schedulers: one world, one unit of work, one loop, and a policy each."""

from schedrift.scheduling.blocker import Blocker, Cost, covering, names
from schedrift.scheduling.holders import Jobs
from schedrift.scheduling.journal import Journal
from schedrift.scheduling.node_choices import ways_to_choose
from schedrift.scheduling.policy import AnyPolicy, Choices, Policy, Scheduling, Taken
from schedrift.scheduling.schedulers import (
    Autoscaler,
    Filters,
    Provisioning,
    Restart,
    Roles,
    Scheduler,
    SchedulersByName,
)
from schedrift.scheduling.steps import Steps
from schedrift.scheduling.unit import Gang, KnownBy, PodSet, Unit
from schedrift.scheduling.world import World
