"""The images of the test's node. None comes from a container registry."""

import hashlib
import io
import json
import os
import shlex
import subprocess
import tarfile
from pathlib import Path

from tests.e2e.manual import ROOT, commands
from tests.harness import programs

PAUSE = "localhost/pause:test"
_BASE = "localhost/python:trixie"
_BASE_PACKAGES = "python3,python3-pip,python3-venv,python-is-python3,ca-certificates"
# The build reaches the package index as its caller does. A mount leaves none of this in the image.
_PIP_FILES = ("/etc/ssl/certs", "/etc/pip.conf")


def build_schedrift(scratch, archive, root=ROOT):
    """Runs the manual's commands. buildah stands in for Docker, and an archive for the registry."""
    buildah = [programs.system("buildah"), f"--root={scratch}/storage", f"--runroot={scratch}/run"]
    buildah = shlex.join(map(str, [*buildah, "--storage-driver=overlay"]))
    mounts = [f"--volume={each}:{each}:ro" for each in _PIP_FILES if Path(each).exists()]
    if index := os.environ.get("PIP_INDEX_URL"):
        (scratch / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
        mounts.append(f"--volume={scratch}/pip.conf:/root/.pip/pip.conf:ro")
    options = shlex.join(["--pull-never", "--isolation=chroot", f"--build-arg=PYTHON_IMAGE={_BASE}", *mounts])
    script = f"""
    docker() {{
        case $1 in
            build) {buildah} build {options} "${{@:2}}" ;;
            push) {buildah} push --quiet "$2" "docker-archive:{archive}:$2" ;;
        esac
    }}
    base=$({buildah} from scratch)
    {buildah} add --quiet "$base" {_base_files()} /
    {buildah} config --env PATH=/usr/local/bin:/usr/bin:/bin "$base"
    {buildah} commit --quiet --rm "$base" {_BASE}
    """
    # Its mounts end with this namespace.
    command = ["unshare", "--mount", "bash", "-ec", script + commands("Build the image", root=root)]
    subprocess.run(command, cwd=root, check=True)


def _base_files():
    path = programs.CACHE / "python-trixie.tar"
    if not path.exists():
        draft = path.with_name("python-trixie.draft.tar")
        debootstrap = [
            programs.system("mmdebstrap"),
            "--quiet",
            "--variant=essential",
            f"--include={_BASE_PACKAGES}",
        ]
        subprocess.run(["unshare", "--mount", *debootstrap, "trixie", draft], check=True)
        draft.rename(path)
    return path


def write_archive(path, name, program, *, entrypoint, arguments=()):
    """An image of one static program, and of busybox with the tools that the exec relay runs."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as files:
        files.add(programs.system("busybox"), "bin/busybox")
        if program:
            files.add(program, entrypoint.lstrip("/"))
        # A position-independent program needs the loader, though no library.
        for loader in Path("/").glob("lib*/ld-linux-*"):
            files.add(loader)
        for tool in ("sh", "sleep", "kill", "ls", "cat", "rm", "pidof"):
            files.addfile(_entry(f"bin/{tool}", type=tarfile.SYMTYPE, linkname="busybox"))
        files.addfile(_entry("tmp", type=tarfile.DIRTYPE, mode=0o1777))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": {"Entrypoint": [entrypoint, *arguments], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    contents = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as archive:
        for member, content in contents.items():
            archive.addfile(_entry(member, size=len(content)), io.BytesIO(content))
    return path


def _entry(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry
