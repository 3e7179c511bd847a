"""Namespaces and cgroups in which a kubelet can run, and that leave the machine as it was."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--uts", "--ipc", "--cgroup")
HOST, HOST_ADDRESS, API_ADDRESS = "e2e-node", "10.200.0.1", "10.96.0.1"
_CGROUPS = Path("/sys/fs/cgroup")
# The kubelet would write these, and the machine's own must stay.
_KERNEL_SETTINGS = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}


def obstacle():
    """Why this machine cannot host a node, if it cannot."""
    if os.geteuid():
        return "it needs root"
    if "memory" not in _own_cgroups():
        return "it needs cgroups v1"
    trial = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", "/run"], capture_output=True, text=True)
    return f"the machine refuses a namespace or a mount: {trial.stderr.strip()}" if trial.returncode else None


@contextlib.contextmanager
def child_cgroups():
    """Yields a function that moves its caller into new children of our own cgroups."""
    children = [each / f"schedrift-e2e-{os.getpid()}" for each in _own_cgroups().values()]

    def enter():
        for each in children:
            (each / "cgroup.procs").write_text("0")

    try:
        for each in children:
            each.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems") if (each / "cpuset.cpus").exists() else ():
                (each / name).write_text((each.parent / name).read_text())
        yield enter
    finally:
        for child in filter(Path.exists, children):
            _remove(child)


def furnish(scratch):
    """Runs as the first process in the new namespaces. Every mount and address here is theirs alone."""
    assert os.getpid() == 1
    controllers = _controllers()
    _run("mount", "-t", "proc", "proc", "/proc")
    _run("mount", "-t", "sysfs", "sysfs", "/sys")
    _run("mount", "-t", "tmpfs", "none", _CGROUPS)
    for each in controllers:
        (folder := _CGROUPS / each.removeprefix("name=")).mkdir()
        _run(
            "mount",
            "-t",
            "cgroup",
            "-o",
            f"none,{each}" if each.startswith("name=") else each,
            "none",
            folder,
        )
    _run("mount", "-t", "tmpfs", "none", "/run")
    for target in ("/var/lib", "/var/log"):
        _run("mount", "--bind", _folder(scratch / Path(target).name), target)
    # The kubelet and containerd make folders in these.
    for target in map(Path, ("/etc", "/opt", "/usr/libexec")):
        upper, work = (_folder(scratch / f"{target.name}-{each}") for each in ("upper", "work"))
        _run(
            "mount",
            "-t",
            "overlay",
            "-o",
            f"lowerdir={target},upperdir={upper},workdir={work}",
            "none",
            target,
        )
    _protect_the_kernel(scratch)
    _run("mount", "--make-rshared", "/")
    _run("hostname", HOST)
    Path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{HOST_ADDRESS} {HOST}\n")
    Path("/etc/resolv.conf").write_text("")
    _run("ip", "link", "set", "lo", "up")
    # With the API server on port 443 of its Service's address, pods need no kube-proxy to reach it.
    for address in (HOST_ADDRESS, API_ADDRESS):
        _run("ip", "address", "add", f"{address}/32", "dev", "lo")


def _protect_the_kernel(scratch):
    _run("mount", "--bind", "/proc/sys/net", "/proc/sys/net")
    _run("mount", "--rbind", "/proc/sys", "/proc/sys")
    _run("mount", "-o", "remount,bind,ro", "/proc/sys")
    for name, value in _KERNEL_SETTINGS.items():
        (plain := scratch / name.replace("/", "-")).write_text(f"{value}\n")
        _run("mount", "--bind", plain, f"/proc/sys/{name}")


def _controllers():
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {name: path for _, name, path in lines if name}


def _own_cgroups():
    return {
        name: _CGROUPS / name.removeprefix("name=") / path.lstrip("/")
        for name, path in _controllers().items()
    }


def _remove(cgroup):
    """The kernel takes a moment to end the processes of a PID namespace."""
    for _ in range(100):
        with contextlib.suppress(OSError):
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()
            return
        time.sleep(0.1)
    raise RuntimeError(f"could not remove {cgroup}")


def _folder(path):
    path.mkdir()
    return path


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)
