"""Flags and steps that several topics share."""

import contextlib
import json
import time

from tests.harness.exporter import run
from tests.harness.objects import rule
from tests.live.observer import until

READ_NODES_AND_PODS = rule("get list watch", "nodes pods")


def signalling_kube_scheduler(scheduler):
    return f"--kube-scheduler=process:{scheduler.pid}", f"--kube-scheduler.log={scheduler.log_file}"


def scraping_kube_scheduler(scheduler):
    token_file = scheduler.plane.new_path("token")
    token_file.write_text(scheduler.plane.tokens["admin"])
    return (
        f"--kube-scheduler={scheduler.url}",
        f"--kube-scheduler.ca-file={scheduler.plane.authority.file}",
        f"--kube-scheduler.token-file={token_file}",
    )


def signalling_volcano(volcano, dump="json"):
    return (
        f"--volcano=process:{volcano.pid}",
        f"--volcano.dump={dump}",
        f"--volcano.dump-dir={volcano.dump_dir}" if dump == "json" else f"--volcano.log={volcano.log_file}",
    )


def delete_unseen(api, proxy, obj):
    """Deletes the object so that those behind the proxy never hear of it. Other events pass."""
    uid = obj["metadata"]["uid"]
    until(lambda: proxy.requests["watch", f"{obj['kind'].lower()}s"])
    lost = proxy.lost
    proxy.lose_events(about=lambda each: each["metadata"].get("uid") == uid)
    api.delete(obj)
    until(lambda: proxy.lost > lost)


@contextlib.contextmanager
def unseen(proxy, *names):
    """Those behind the proxy miss one event of each object with such a name, and hear all that follows."""
    until(lambda: proxy.requests["watch", "pods"] and proxy.requests["watch", "nodes"])
    missed = set()

    def is_lost(obj):
        if (name := obj["metadata"]["name"]) in names:
            missed.add(name)
        return name in names

    proxy.lose_events(about=is_lost)
    yield
    until(lambda: missed, set(names))
    # A deletion is two events, which come together.
    time.sleep(0.3)
    proxy.pass_events()


def heal(plane, *flags, env=None):
    """Runs `schedrift heal`, and returns its exit code and its steps by kind and object."""
    env = {"SCHEDRIFT_CAPTURE_DIR": plane.new_path("captures")} | (env or {})
    done = run("heal", "-o=json", f"--kubeconfig={plane.kubeconfig}", *flags, env=env)
    print(done.stderr)
    steps = json.loads(done.stdout)
    return done.returncode, {(each["kind"], each["object"]): each for each in steps}


def outcomes(steps):
    return {subject: (step["action"], step["healed"]) for subject, step in steps.items()}


def marked_objects(api):
    """The names of the nodes and pods that carry anything of schedrift's."""
    found = (each["metadata"] for kind in ("Node", "Pod") for each in api.list(kind))
    return [
        each["name"]
        for each in found
        if any("schedrift" in key for part in ("labels", "annotations") for key in each.get(part, {}))
    ]


def make_a_pod_starve(api, proxy, batch, waiting):
    """Leaves a ghost of `batch` in the scheduler's cache, and has it refuse `waiting` for lack of room."""
    delete_unseen(api, proxy, batch)
    api.create(waiting)
    until(lambda: api.refusal_of(waiting))


def host_karpenter(kubelet, api, endpoint, name="karpenter-0", namespace="karpenter"):
    """Posts a Karpenter pod whose metrics port is that endpoint."""
    hosted = kubelet.host_karpenter(None, name, namespace=namespace, args=[f"--metrics-port={endpoint.port}"])
    return api.set_status(hosted, {"podIP": endpoint.address, "podIPs": [{"ip": endpoint.address}]})


def host_relay(kubelet, port, namespace="volcano-system"):
    """Posts the pod of a Volcano relay that listens on that port."""
    return kubelet.host(
        None,
        "relay",
        namespace=namespace,
        labels={"schedrift/relay": "volcano"},
        container="schedrift-relay",
        args=["relay", "--volcano=exec", f"--web.listen-address=:{port}"],
    )
