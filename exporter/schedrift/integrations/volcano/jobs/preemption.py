"""Whether Volcano evicts for a job, and what it says that it has evicted."""

from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.cluster.api_resources import EVICT
from schedrift.fit.anonymous_pods import is_independent
from schedrift.integrations.volcano.configuration import PREEMPT, RECLAIM
from schedrift.integrations.volcano.jobs.actions import Actions
from schedrift.integrations.volcano.jobs.groups import GroupUnit, PodGroups
from schedrift.integrations.volcano.jobs.instance import Instance
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES
from schedrift.model import Preemption, Reason, Ref, Why, kinds
from schedrift.model.resources import without_pod_slots
from schedrift.model.words import quoted
from schedrift.scheduling import ways_to_choose
from schedrift.scheduling.preemption import (
    NO_PREEMPTION,
    Eviction,
    evicts,
    unknown,
)


def verdict(job: GroupUnit, instance: Instance, groups: PodGroups) -> Preemption:
    conf, rules = instance.conf, instance.likely_rules[0]
    actions = Actions(rules, conf or instance.likely_confs[-1], groups)
    if not (job.is_admitted and actions.is_starving(job)) or job.never_preempts:
        # It may be admitted in the next cycle.
        is_next = (
            not job.is_admitted
            and conf
            and conf.evicting_actions
            and rules.admits(job)
            and not job.lacks_pods
        )
        return unknown("it is not admitted yet, though it could be") if is_next else NO_PREEMPTION
    if conf is None:
        unread = unknown(
            f"its scheduler's settings could not be read: {quoted(instance.scheduler.config_problem)}"
        )
        # It has no victims if even the settings that evict most would find none.
        attempts = (_by(action, job, actions) for action in (PREEMPT, RECLAIM) if rules.blockers(job))
        return unread if any(map(NO_PREEMPTION.__ne__, attempts)) else replace(unread, victims=())
    if conf.unmodelled:
        return unknown(f"it depends on {conf.unmodelled}")
    if not conf.evicting_actions:
        return NO_PREEMPTION
    if doubt := next(_doubts(job, instance), None):
        return unknown(doubt)
    if not rules.blockers(job):
        is_early = "allocate" in conf.actions[conf.actions.index(conf.evicting_actions[0]) :]
        return unknown("it fits, but Volcano evicts before it allocates") if is_early else NO_PREEMPTION
    return next(
        filter(NO_PREEMPTION.__ne__, (_by(action, job, actions) for action in conf.evicting_actions)),
        NO_PREEMPTION,
    )


def _by(action: str, job: GroupUnit, actions: Actions) -> Preemption:
    """Preempt takes the nodes by their scores. Reclaim takes them at random, anew in each cycle."""
    world, outcomes = actions.rules.gang_fit.world, set[frozenset[Ref] | None]()
    for choose in ways_to_choose(thorough=True):
        with world.journal.trial():
            rooms = actions.attempt(action, job, choose) or ()
            outcomes.add(frozenset(victim.job for room in rooms for victim in room.victims))
            outcomes.update(None for room in rooms if room.is_by_chance)
    if outcomes == {frozenset()}:
        return NO_PREEMPTION
    if frozenset() in outcomes and action == PREEMPT:
        return unknown("it depends on which nodes Volcano gives to its first pods")
    victims, *others = outcomes - {frozenset()}
    return evicts(None if others else victims)


def _doubts(job: GroupUnit, instance: Instance) -> Iterator[str]:
    scope, cluster = instance.scheduler.scope, instance.world.cluster
    yield from (blocker.message for blocker in job.own_blockers if blocker.reason is Reason.UNKNOWN)
    if scope.sharded or scope.shares_by_hash:
        yield "it depends on which nodes and jobs its scheduler's shard holds"
    if not (cluster.has_all(POD_GROUPS.group_kind) and cluster.has_all(QUEUES.group_kind)):
        yield "it depends on a PodGroup or a Queue that could not be read"
    if job.group.prefers_topology or any(pod.spec.gates for pod in job.pods):
        yield "it depends on its network topology, or on the gates of its pods"
    for pod, _, _ in job.gang.pod_sets:
        if not is_independent(pod) or pod.spec.unmodelled or not without_pod_slots(pod.spec.requests):
            yield "Volcano evicts by requests alone, and its pods have other needs"
    if len({pod.spec.priority for pod in (*job.pods, *job.running)}) > 1 and job.running:
        yield "its own pods may preempt each other"


def evictions(groups: PodGroups) -> Iterator[Eviction]:
    """Volcano writes to the pod and to its PodGroup, and names no preemptor."""
    cluster = groups.cluster
    events = [*EVICT.about(POD_GROUPS.group_kind, cluster), *EVICT.about(kinds.POD, cluster)]
    departed = {departure.key: departure.group for departure in cluster.history.departures} if events else {}
    for event in (event for event in events if event.message.endswith((PREEMPT, RECLAIM))):
        pod, is_of_a_pod = cluster.pods.get(event.key), event.about.kind == kinds.POD
        key = (departed.get(event.key) or (pod and pod.group_key)) if is_of_a_pod else event.key
        if key and key in groups.by_key:
            why = Why.RECLAIM if event.message.endswith(RECLAIM) else Why.PRIORITY
            yield Eviction(
                POD_GROUPS.ref(key), event.key * is_of_a_pod, groups.by_key[key].queue, why, event.at
            )
