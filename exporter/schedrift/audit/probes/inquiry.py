"""What probes have shown of one cache so far, and what they must ask next. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from schedrift.audit.confirmer import ChangedSince
from schedrift.audit.probes.queue import Batch, Queue
from schedrift.audit.probes.schedule import Schedule
from schedrift.checks.probes.expectations import Expectation, Expectations, Topic
from schedrift.checks.probes.findings import KINDS_BY_TOPIC, ProbeFindings
from schedrift.model import ANY_EVENT, Answer, Cluster, Fact, Finding, Kind, Pod, Question, Subject
from schedrift.scheduling import Scheduler

# A finding of probes is known by its kind and its node.
About = tuple[Kind, str]
_COUNT = Expectation(Topic.COUNT)
# The server gives its time in whole seconds.
_CLOCK_ERROR = 2


class Inquiry:
    def __init__(self, now: Expectations, changed_since: ChangedSince) -> None:
        self.schedule = Schedule()
        self.unmet: dict[Expectation, None] = {}
        # By the server's clock, a node's room was last right at this time.
        self._room_last_met: dict[Expectation, float] = {}
        self._now, self._changed_since = now, changed_since
        names = sorted(now.cluster.nodes.keys() | now.cluster.pods_by_node.keys())
        # Until we know whether a node is cached, any other answer about it could mean just that it is not.
        self._unverified = set(names)
        self._never_asked = set(names)
        self._count: tuple[int, int] = (0, 0)
        self._voided: set[About] = set()
        # These are unmet, but their node has had an event since.
        self._perhaps_mended: set[Expectation] = set()
        self.schedule.unasked_nodes.add([*(Expectation(Topic.CACHED, name) for name in names), _COUNT])

    def advance(self, now: Expectations, since: float) -> None:
        """Takes a later instant of the cluster, and queues what has changed since that time."""
        before, self._now = self._now.cluster.nodes, now
        nodes, changed = now.cluster.nodes, partial(self._has_changed, since)
        for name in before.keys() | nodes.keys():
            if changed(Fact(Subject.NODE, name, "identity")) or (name in nodes) != (name in before):
                self._unverified.add(name)
                self.ask_again([Expectation(Topic.CACHED, name), _COUNT])
            elif changed(Fact(Subject.NODE, name)):
                self.ask_again(self._about_node(name))
            is_resized = changed(Fact(Subject.NODE, name, "allocatable"))
            if is_resized or changed(Fact(Subject.PODS_ON_NODE, name)):
                self.ask_again(now.about_room(name, in_full=is_resized))
        if before.keys() - nodes.keys():
            self._room_last_met = {
                expectation: at
                for expectation, at in self._room_last_met.items()
                if expectation.node in nodes
            }
        self._unverified -= now.cluster.unreadable.get("Node", {}).keys()
        for expectation in list(self.unmet):
            if now.shape(expectation) is None:
                self._forget(expectation)
            elif changed(Fact(Subject.NODE, expectation.node, ANY_EVENT)):
                self._perhaps_mended.add(expectation)
                self.schedule.urgent.add([expectation])
            elif expectation.topic.is_about_room and changed(*self._pod_events(expectation.node)):
                # One of these events may have mended the cache, but most are of other pods.
                self.schedule.unmet.add([expectation])

    def next(self, settled_since: float, is_due: Mapping[About, bool], *, may_sweep: bool) -> Batch | None:
        """Only what has not changed since that time is asked, since the scheduler may not have it yet.

        `is_due` has the suspects that await another answer, and says whether its time has come.
        """
        awaiting = {
            expectation: is_due[about]
            for expectation in self.unmet
            for about in _about(expectation)
            if about in is_due
        }
        self.schedule.urgent.add(filter(awaiting.get, awaiting))

        def is_ready(expectation: Expectation) -> bool:
            if (expectation.topic is Topic.COUNT and self._unverified) or not awaiting.get(expectation, True):
                return False
            is_premature = expectation.topic is not Topic.CACHED and expectation.node in self._unverified
            return not (is_premature or self._has_changed(settled_since, *self._now.facts(expectation)))

        if may_sweep:
            if not self.schedule.sweep:
                self.schedule.sweep.add(self._everything())
            if batch := self.schedule.sweep.take(self._now, is_ready):
                # A node that is known to be stale would only make the answer a mixed one.
                stale = {expectation.node for expectation in self.unmet}
                if others := [one for one in batch.expectations if one.node not in stale]:
                    return batch._replace(expectations=others)
        return self.schedule.next(self._now, is_ready)

    def ask_first(self, nodes: Iterable[str]) -> None:
        """Room takes a probe for each node, and must not hold up the findings that await a second answer."""
        for name in nodes:
            self.schedule.urgent.add([Expectation(Topic.CACHED, name), *self._about_node(name)])
            self.schedule.changed_room.add_first(self._now.about_room(name, in_full=False))

    def question(self, batch: Batch) -> Question:
        return self._now.question(*batch)

    def judge(self, batch: Batch, answer: Answer, settled_since: float) -> set[About]:
        """Returns the kinds and nodes whose findings this answer has shown anew, or cleared."""
        shape, asked = batch
        steady = [
            expectation
            for expectation in asked
            if not self._has_changed(settled_since, *self._now.facts(expectation))
        ]
        accepting = answer.accepting + (0 if shape.topic.is_about_room else answer.full)
        wrong = len(asked) - accepting if shape.is_accepted else accepting
        if shape.topic is Topic.COUNT:
            wrong = self._unnamed_nodes(answer)
        elif answer.is_cut_short and shape.topic is not Topic.CACHED:
            # One of these nodes is not cached after all.
            self._unverified.update(
                expectation.node
                for expectation in asked
                if Expectation(Topic.CACHED, expectation.node) not in self.unmet
            )
            self.ask_again(Expectation(Topic.CACHED, expectation.node) for expectation in asked)
            self._ask_yet(self.schedule.note(asked, 0))
            return set()
        elif answer.is_cut_short and len(asked) > 1:
            # The scheduler stopped at the first name that it lacks, and there may be more.
            wrong = 1
        self._ask_yet(self.schedule.note(asked, wrong))
        if 0 < wrong < len(asked):
            return set()
        self.ask_again(expectation for expectation in asked if expectation not in steady)
        self._perhaps_mended = self._perhaps_mended.intersection(self.unmet).difference(steady)
        settled = [
            expectation
            for expectation in steady
            if (self._note_unmet(expectation) if wrong else self._note_met(expectation))
        ]
        return _about(*settled)

    def ask_again(self, expectations: Iterable[Expectation]) -> None:
        self._queue(expectations, self.schedule.changed_nodes, self.schedule.changed_room)

    def take_voided(self) -> set[About]:
        """The kinds and nodes whose expectations have ceased to apply."""
        voided, self._voided = self._voided, set()
        return voided - _about(*self.unmet)

    def findings(
        self, about: set[About], scheduler: Scheduler, copied: float, later: Cluster | None
    ) -> dict[About, Finding | None]:
        """The cluster was copied at that time. `later` is a copy from after the answer."""

        def still_waits(pod: Pod) -> bool:
            return not self._has_changed(copied, Fact(Subject.POD, pod.key))

        findings, groups = (
            ProbeFindings(self._now, scheduler, still_waits, later or self._now.cluster),
            defaultdict(list),
        )
        for expectation in self.unmet:
            if (key := (KINDS_BY_TOPIC[expectation.topic][0], expectation.node)) in about:
                groups[key].append(expectation)
        return {
            key: findings.of_count(*self._count)
            if group == [_COUNT]
            else findings.of(group, min(self._room_last_met.get(expectation, 0) for expectation in group))
            for key, group in groups.items()
        }

    def _pod_events(self, node: str) -> Iterator[Fact]:
        """The events of the pods on the node, and of those that have left it."""
        cluster = self._now.cluster
        yield from (Fact(Subject.POD, one.key) for one in cluster.history.departures_by_node.get(node, ()))
        yield from (Fact(Subject.POD, pod.key, ANY_EVENT) for pod in cluster.pods_by_node.get(node, ()))

    def _ask_yet(self, expectations: Iterable[Expectation]) -> None:
        self._queue(expectations, self.schedule.unasked_nodes, self.schedule.unasked_room)

    def _queue(self, expectations: Iterable[Expectation], about_nodes: Queue, about_room: Queue) -> None:
        """Those known to be unmet are kept apart, or they would make every answer a mixed one."""
        for expectation in expectations:
            usual = about_room if expectation.topic.is_about_room else about_nodes
            apart = self.schedule.urgent if expectation in self._perhaps_mended else self.schedule.unmet
            (apart if expectation in self.unmet else usual).add([expectation])

    def _about_node(self, name: str) -> Iterator[Expectation]:
        """The labels that are known to be stale are left out, since they would hide the others."""
        for expectation in self._now.about_node(name):
            keys = self._now.label_keys(expectation)
            others = tuple(key for key in keys if Expectation(Topic.LABELS, name, (key,)) not in self.unmet)
            if others == keys or others:
                yield expectation if others == keys else expectation._replace(details=others)

    def _note_unmet(self, expectation: Expectation) -> bool:
        topic, name, _ = expectation
        if topic is not Topic.CACHED and Expectation(Topic.CACHED, name) in self.unmet:
            return False
        is_about_labels = topic is Topic.LABELS
        if is_about_labels and len(keys := self._now.label_keys(expectation)) != len(expectation.details[:1]):
            # A label that was seen to change is the likeliest to be stale.
            changed = tuple(key for key in keys if key in self._now.cluster.history.relabels.get(name, ()))
            first = changed if 0 < len(changed) < len(keys) else keys[: len(keys) // 2]
            halves = first, tuple(key for key in keys if key not in first)
            narrower = [Expectation(topic, name, half) for half in halves if half]
            self._ask_yet(self.schedule.note(narrower, 1) if len(narrower) > 1 else narrower)
            return False
        if topic is Topic.CACHED:
            self._unverified.discard(name)
            for other in [other for other in self.unmet if other.node == name and other != expectation]:
                self._forget(other)
        self.unmet[expectation] = None
        return True

    def _note_met(self, expectation: Expectation) -> bool:
        topic, name, _ = expectation
        was_unmet = expectation in self.unmet
        self.unmet.pop(expectation, None)
        if topic.is_about_room:
            self._room_last_met[expectation] = (self._now.cluster.now or 0) - _CLOCK_ERROR
        if topic is Topic.CACHED and (was_unmet or name in self._unverified):
            is_first = name in self._never_asked
            self._unverified.discard(name)
            self._never_asked.discard(name)
            schedule = self.schedule
            (schedule.unasked_nodes if is_first else schedule.changed_nodes).add(self._about_node(name))
            (schedule.unasked_room if is_first else schedule.changed_room).add(self._now.about_room(name))
        return was_unmet

    def _unnamed_nodes(self, answer: Answer) -> int:
        live = self._now.cluster.nodes
        named = sum(
            -1 if expectation.node in live else 1
            for expectation in self.unmet
            if expectation.topic is Topic.CACHED
        )
        cached = len(live) + named if answer.cached_nodes is None else answer.cached_nodes
        self._count = cached, cached - len(live) - named
        return self._count[1]

    def _forget(self, expectation: Expectation) -> None:
        del self.unmet[expectation]
        self._voided |= _about(expectation)

    def _everything(self) -> Iterator[Expectation]:
        names = self._now.cluster.nodes
        yield from (Expectation(Topic.CACHED, name) for name in names)
        yield _COUNT
        for about in (self._about_node, self._now.about_room):
            yield from (expectation for name in names for expectation in about(name))

    def _has_changed(self, since: float, *facts: Fact) -> bool:
        return any(self._changed_since(fact, since) for fact in facts)


def _about(*expectations: Expectation) -> set[About]:
    return {(kind, one.node) for one in expectations for kind in KINDS_BY_TOPIC[one.topic]}
