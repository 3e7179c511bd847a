"""Plays scenes on a real scheduler, and records the cluster before each thing that the scheduler is shown."""

import re
import time
from contextlib import suppress

from tests.harness.api import ApiError
from tests.harness.objects import resource

PRIORITIES = (0, 10, 20, 30)
_JOB = re.compile(r"s\d+-w\d+")


class NeverSettles(Exception):  # noqa: N818
    """Jobs go on evicting each other."""


def job_of(name):
    """The names of a job's pods, and of the groups that controllers make for it, begin with its own."""
    return found[0] if (found := _JOB.search(name)) else name


def name_of(obj):
    return obj["metadata"]["name"]


def priority_class(value, *, never=False):
    policy = "Never" if never else "PreemptLowerPriority"
    name = f"p{value}{'-never' * never}"
    return resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, preemptionPolicy=policy)


def config_map(namespace, name, **data):
    return resource("v1", "ConfigMap", name, namespace=namespace, data=data)


def of_scene(seed, cluster, stage):
    """The objects of one scene, and those that are of none."""
    for obj in cluster:
        obj["metadata"].pop("managedFields", None)
    scene = lambda obj: name_of(obj).removeprefix("job-").split("-")[0]  # noqa: E731
    own = (obj for obj in cluster if scene(obj) == f"s{seed}" or not scene(obj).removeprefix("s").isdecimal())
    return [*own, *stage.settings]


class Stage:
    """A system adds `scene`, `tick`, and the `changes` that it can follow. A job is a list of objects."""

    kinds = ()
    scenes_at_once, scenes_on_a_plane, quiet_seconds, longest_seconds = 25, 25, 3, 60
    changes = ()
    # The scheduler reads these from files, so they are added to each saved cluster.
    settings = ()

    def __init__(self, plane):
        self.api, self.jobs = plane.api, {}
        # Each pair is a victim and its preemptor.
        self.evictions = []

    def prepare(self, setting):
        self.api.create_all(*setting)

    def submit(self, jobs):
        for name, objects in jobs.items():
            self.jobs[name] = objects
            self.api.create_all(*objects)

    def with_arrivals(self, jobs):
        """The cluster with these jobs in it, before the scheduler has tried them. They are then submitted."""
        collection = lambda obj: self.api.path(obj).rpartition("/")[0]  # noqa: E731
        objects = (obj for job in jobs.values() for obj in job)
        cluster = self.saved() + [
            self.api.request("POST", collection(obj), obj, dryRun="All") for obj in objects
        ]
        self.submit(jobs)
        return cluster

    def end(self, names):
        self.delete([obj for name in names for obj in reversed(self.jobs.pop(name))])

    def delete(self, objects):
        for obj in objects:
            with suppress(ApiError):
                self.api.delete(obj)

    def clear(self, setting):
        self.end(list(self.jobs))
        self.delete(reversed(setting))

    def follow(self, name, change):
        for pattern, method in self.changes:
            if found := re.fullmatch(pattern, change):
                return getattr(self, method)(name, *found.groups())
        raise AssertionError(f"cannot follow: {change}")

    def settle(self):
        """Returns the jobs that run, once neither they nor the evictions have changed for a while."""
        began = since = time.monotonic()
        last = None
        while time.monotonic() - since < self.quiet_seconds:
            if (state := (self.tick(), len(self.evictions))) != last:
                last, since = state, time.monotonic()
            if since - began > self.longest_seconds:
                raise NeverSettles
            time.sleep(0.05)
        return last[0]

    def saved(self):
        return [obj for kind in self.kinds for obj in self.api.list(*kind)]
