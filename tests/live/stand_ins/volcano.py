"""A process that passes for Volcano 1.15: its name, its flags, its signals and the shape of both dumps."""

import json
import sys
from pathlib import Path

from tests.live.sandbox import Guest
from tests.live.stand_ins import cache

_BOUND = 16


class FakeVolcano(Guest):
    """`scope` is one `key:value` selector. `options` say where it runs: `isolated` or `within`."""

    def __init__(self, plane, *, scope=None, flags=(), name="vc-scheduler", **options):
        self._api = plane.api
        self._scope = scope
        self._home = plane.new_path("volcano")
        self.dump_dir = self._home / "dumps"
        self.dump_dir.mkdir(parents=True)
        (self._home / "events").touch()
        (self._home / name).symlink_to(Path(sys.executable).resolve())
        self.args = [
            f"--cache-dump-dir={self.dump_dir}",
            *([f"--node-selector={scope}"] if scope else []),
            *flags,
        ]
        self.on_signal("dump")
        self.catch_up()
        command = [self._home / name, Path(__file__).with_name("vc_scheduler.py"), *self.args]
        super().__init__(command, self._home / "out.log", env={"VOLCANO_HOME": self._home}, **options)
        plane.cleanup.callback(self.kill)

    def start(self):
        starts = len(self.times_of("ready"))
        super().start()
        self.wait_for(lambda: len(self.times_of("ready")) > starts, "its signal handlers")

    def on_signal(self, does, takes=0):
        """`dump`, `only log`, `stand by`, or in mid-dump `crash` or `hang` (until told otherwise)."""
        self._replace("manner", json.dumps({"does": does, "takes": takes}))

    def catch_up(self):
        self.remember([each for each in cache.read(self._api) if self._selects(each.node)])

    def remember(self, nodes):
        documents = [{each.name: _node_info(each) for each in nodes}, {}, {}, {}, {}, {}]
        self._replace("json", "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in documents))
        records = [
            "Dump of nodes info in scheduler cache",
            *map(_node_record, nodes),
            "Dump of jobs info in scheduler cache",
            "Dump of hyperNodes info in scheduler cache",
            "volcano scheduler memory stat: {Alloc:8425384 TotalAlloc:14083152 Sys:22911240}",
        ]
        self._replace("log", json.dumps(records))

    @property
    def signals(self):
        return [event for event, _ in self._events() if event.startswith("SIG")]

    @property
    def dump_files(self):
        return sorted(file.name for file in self.dump_dir.iterdir())

    def times_of(self, wanted):
        """When it was `ready`, got a signal, `hung`, or was `done` with a dump, on the monotonic clock."""
        return [float(when) for event, when in self._events() if event == wanted]

    def _events(self):
        return [line.split() for line in (self._home / "events").read_text().split("\n")[:-1]]

    def _selects(self, node):
        return not self._scope or self._scope in map(":".join, node["metadata"]["labels"].items())

    def _replace(self, name, text):
        draft = self._home / "draft"
        draft.write_text(text)
        draft.replace(self._home / name)


def _idle(cached):
    return [room - used for room, used in zip(cached.allocatable, cached.used, strict=True)]


def _key(pod):
    return "{namespace}/{name}".format(**pod["metadata"])


def _resource(cpu, memory, pods, most=0):
    scalars = {"pods": pods} if pods else None
    return {"MilliCPU": cpu, "Memory": memory, "ScalarResources": scalars, "MaxTaskNum": most}


def _node_info(cached):
    room = _resource(*cached.allocatable, most=cached.allocatable[2])
    return {
        "Name": cached.name,
        "Node": cached.node,
        "State": {"Phase": 1, "Reason": ""},
        "Releasing": _resource(0, 0, 0),
        "Pipelined": _resource(0, 0, 0),
        "Idle": _resource(*_idle(cached)),
        "Used": _resource(*cached.used),
        "Allocatable": room,
        "Capacity": room,
        "Tasks": {_key(pod): _task_info(pod) for pod in cached.pods},
        "OversubscriptionResource": _resource(0, 0, 0),
    }


def _task_info(pod):
    return {
        "UID": pod["metadata"]["uid"],
        "Job": "",
        "Name": pod["metadata"]["name"],
        "Namespace": pod["metadata"]["namespace"],
        "Resreq": _resource(cache.request(pod), 0, 1),
        "InitResreq": _resource(cache.request(pod), 0, 1),
        "NodeName": pod["spec"]["nodeName"],
        "Status": _BOUND,
        "Pod": pod,
    }


def _amounts(cpu, memory, pods):
    return f"cpu {cpu:.2f}, memory {memory:.2f}" + (f", pods {pods:.2f}" if pods else "")


def _node_record(cached):
    nothing = _amounts(0, 0, 0)
    head = (
        f"\nNode ({cached.name}): allocatable<{_amounts(*cached.allocatable)}> "
        f"idle <{_amounts(*_idle(cached))}>, used <{_amounts(*cached.used)}>, releasing <{nothing}>, "
        f"oversubscribution <{nothing}>, state <phase Ready, reaseon >, oversubscributionNode <false>, "
        "offlineJobEvicting <false>,taints <[]>"
    )
    tasks = (
        f"\n\t {index}: Task ({pod['metadata']['uid']}:{_key(pod)}): taskSpec , job , "
        f"nodeName {cached.name}, status Bound, pri 0, resreq {_amounts(cache.request(pod), 0, 1)}, "
        "preemptable true, revocableZone , numaInfo { map[]}"
        for index, pod in enumerate(cached.pods)
    )
    return f"{head}{''.join(tasks)}, imageStates map[]"
