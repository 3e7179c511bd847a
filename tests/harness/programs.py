"""Where the real programs are. A test that cannot have one is skipped."""

import asyncio
import fcntl
import functools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rattler

KUBERNETES = "1.34.3"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "schedrift-tests"

_DEBIAN_PACKAGES = {
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "promtool": "prometheus",
    "ip": "iproute2",
    "ctr": "containerd",
    "busybox": "busybox-static",
}


def minor(version):
    return int(version.split(".")[1])


def etcd():
    return _from_conda_forge("etcd") / "etcd"


def kube_apiserver(version=KUBERNETES):
    return _from_conda_forge("kubernetes-server", version) / "kube-apiserver"


def kube_scheduler(version=KUBERNETES):
    return _from_conda_forge("kubernetes-server", version) / "kube-scheduler"


def kube_controller_manager(version=KUBERNETES):
    return _from_conda_forge("kubernetes-server", version) / "kube-controller-manager"


def kubelet(version=KUBERNETES):
    return _from_conda_forge("kubernetes-server", version) / "kubelet"


def kubectl(version=KUBERNETES):
    return _from_conda_forge("kubernetes-client", version) / "kubectl"


def helm():
    return _from_conda_forge("kubernetes-helm") / "helm"


def system(name):
    """A program on PATH, such as prometheus, promtool or chromium."""
    found = shutil.which(name)
    if not found:
        unavailable(f"needs {name}, from the package {_DEBIAN_PACKAGES.get(name, name)}")
    return Path(found)


def external(variable):
    """The path that a variable names. No package holds these, so they are never required."""
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}")
    return Path(os.environ[variable]).resolve()


def unavailable(reason):
    if os.environ.get("REQUIRE_PROGRAMS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def _from_conda_forge(package, version=None):
    prefix = CACHE / f"{package}-{version or 'any'}"
    spec = f"{package}=={version}" if version else package
    if failure := _install_once(spec, prefix):
        unavailable(f"needs the conda-forge package {spec}: {failure}")
    return prefix / "bin"


@functools.cache
def _install_once(spec, prefix):
    """Returns what went wrong, if anything, so that an offline run does not retry for each test."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    installed = prefix / ".installed"
    with Path(f"{prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            try:
                # An async test may be the first to ask, and its thread already runs a loop.
                with ThreadPoolExecutor() as thread:
                    thread.submit(asyncio.run, _install(spec, prefix)).result()
            except Exception as error:  # rattler's errors share no base class
                return str(error)
            installed.touch()
    return None


async def _install(spec, prefix):
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
