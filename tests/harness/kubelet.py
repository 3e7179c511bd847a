"""A stand-in kubelet, so that exec, logs and forwarded ports work through the real API server."""

import asyncio
import contextlib
import json
import math
import os
from pathlib import Path

from aiohttp import web

from tests.harness import objects, programs
from tests.harness.network import LOOPBACK, ThreadedServer

_STDOUT, _STDERR, _STATUS = b"\x01", b"\x02", b"\x03"
_CHUNK = 32 << 10


class Kubelet:
    """Registers a cordoned node, and serves the pods that `host` puts on it."""

    def __init__(self, plane, node_name="control-plane"):
        self.node_name = node_name
        self.commands = []  # (pod name, argument list) of every exec that ran
        self.refuse_exec = False
        self.cut_after = math.inf  # bytes of output after which each stream breaks off
        self._api = plane.api
        self._children = {}
        app = web.Application()
        app.router.add_route("*", "/exec/{namespace}/{pod}/{container}", self._exec)
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._logs)
        app.router.add_route("*", "/portForward/{namespace}/{pod}", self._forward)
        server = ThreadedServer(app, plane.serving.server_context())
        plane.cleanup.callback(server.stop)
        node = objects.node(node_name, unschedulable=True)
        node["status"]["addresses"] = [{"type": "InternalIP", "address": LOOPBACK}]
        node["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": server.port}}
        self._api.create(node)

    def host(self, child, name, *, namespace, labels, args=None, container="scheduler", sidecars=(), **spec):
        """Posts a Running pod that stands for `child`, with the child's own flags unless `args` is given."""
        self._children[namespace, name] = child
        main = objects.container(container, args=child.command[1:] if args is None else list(args))
        containers = [main, *sidecars]
        self._api.ensure(objects.namespace(namespace))
        return self._api.create(
            objects.pod(
                name,
                namespace=namespace,
                labels=labels,
                node=self.node_name,
                containers=containers,
                status=_running(containers),
                **spec,
            )
        )

    def host_volcano(self, child, name="volcano-scheduler-0", *, namespace="volcano-system", **options):
        return self.host(child, name, namespace=namespace, labels={"app": "volcano-scheduler"}, **options)

    def host_kube_scheduler(self, child, name=None, **options):
        name = name or f"kube-scheduler-{self.node_name}"
        labels = {"component": "kube-scheduler"}
        return self.host(child, name, namespace="kube-system", labels=labels, hostNetwork=True, **options)

    def host_karpenter(self, child, name="karpenter-0", *, namespace="karpenter", **options):
        labels = {"app.kubernetes.io/name": "karpenter"}
        return self.host(child, name, namespace=namespace, labels=labels, **options)

    def host_kai(self, child, name="kai-scheduler-default-0", *, shard="default", **options):
        labels = {"app": f"kai-scheduler-{shard}"}
        return self.host(child, name, namespace="kai-scheduler", labels=labels, **options)

    def elect(self, pod, lease_name):
        """Gives the pod the Lease, under its host name: the node's, for a pod on the host's network."""
        holder = self.node_name if pod["spec"].get("hostNetwork") else pod["metadata"]["name"]
        lease = objects.lease(lease_name, pod["metadata"]["namespace"], holder)
        return self._api.patch(self._api.ensure(lease), {"spec": lease["spec"]})

    def _child_for(self, request):
        try:
            return self._children[request.match_info["namespace"], request.match_info["pod"]]
        except KeyError:
            raise web.HTTPNotFound(text="container not found") from None

    async def _exec(self, request):
        if self.refuse_exec:
            raise web.HTTPForbidden(text="exec is refused on this node")
        with _entering(self._child_for(request)) as nsenter:
            socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
            await socket.prepare(request)
            command = request.query.getall("command")
            self.commands.append((request.match_info["pod"], command))
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                *nsenter, *command, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
            )
            try:
                if await self._send_output(process, socket):
                    await socket.send_bytes(_STATUS + _exit_status(await process.wait()))
                    await socket.close()
                else:
                    request.transport.close()
            finally:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
        return socket

    async def _send_output(self, process, socket):
        """Returns whether all of it was sent."""
        sent = 0
        while chunk := await process.stdout.read(_CHUNK):
            if sent + len(chunk) > self.cut_after:
                await socket.send_bytes(_STDOUT + chunk[: max(0, self.cut_after - sent)])
                return False
            await socket.send_bytes(_STDOUT + chunk)
            sent += len(chunk)
        if errors := await process.stderr.read():
            await socket.send_bytes(_STDERR + errors)
        return True

    async def _forward(self, request):
        """Only the port of the child that the pod stands for is reached."""
        port = int(request.query["port"])
        if port != self._child_for(request).port:
            raise web.HTTPBadRequest(text="the pod does not listen there")
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        for channel in (b"\x00", b"\x01"):
            await socket.send_bytes(channel + port.to_bytes(2, "little"))
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        with contextlib.closing(writer):
            writer.write((await socket.receive_bytes())[1:])
            while chunk := await reader.read(_CHUNK):
                await socket.send_bytes(b"\x00" + chunk)
        await socket.close()
        return socket

    async def _logs(self, request):
        child = self._child_for(request)
        with child.log_file.open("rb") as log:
            if "tailLines" in request.query:
                lines = log.readlines()
                log.seek(sum(map(len, lines[: max(0, len(lines) - int(request.query["tailLines"]))])))
            # The headers go out at once: a reader waits for them before it signals.
            response = web.StreamResponse(headers={"Content-Type": "text/plain"})
            await response.prepare(request)
            sent = 0
            while sent < self.cut_after:
                if chunk := log.read(min(_CHUNK, self.cut_after - sent)):
                    await response.write(chunk)
                    sent += len(chunk)
                elif request.query.get("follow") == "true" and child.running:
                    await asyncio.sleep(0.02)
                else:
                    break
        return response


@contextlib.contextmanager
def _entering(child):
    """The nsenter prefix for the child's namespaces. Commands signal PID 1, so they never run on the host.

    The namespaces are held open, so the one that was checked is the one that is entered.
    """
    if not (child.isolated and child.running):
        raise web.HTTPInternalServerError(text="the container has no PID namespace of its own")
    kinds = {"pid": "pid", "mount": "mnt"} | ({"user": "user"} if os.geteuid() else {})
    with contextlib.ExitStack() as stack:
        held = {
            flag: stack.enter_context(Path(f"/proc/{child.pid}/ns/{kind}").open("rb")).fileno()
            for flag, kind in kinds.items()
        }
        if os.path.samestat(os.fstat(held["pid"]), Path("/proc/self/ns/pid").stat()):
            raise web.HTTPInternalServerError(text="the container shares the host's PID namespace")
        flags = [f"--{flag}=/proc/{os.getpid()}/fd/{descriptor}" for flag, descriptor in held.items()]
        yield [programs.system("nsenter"), *flags, "--preserve-credentials", "--"]


def _exit_status(code):
    failure = {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }
    return json.dumps({"metadata": {}} | (failure if code else {"status": "Success"})).encode()


def _running(containers):
    started = objects.now()
    state = {"ready": True, "restartCount": 0, "imageID": "", "state": {"running": {"startedAt": started}}}
    return {
        "phase": "Running",
        "podIP": LOOPBACK,
        "startTime": started,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": started}],
        "containerStatuses": [{"name": each["name"], "image": each["image"], **state} for each in containers],
    }
