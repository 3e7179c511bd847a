"""Input past a stated limit is refused in one line, by a process that may use little memory."""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from tests.harness.objects import node, pod
from tests.offline.kit.cli import audit, file_flags, run
from tests.offline.kit.recordings import CAPTURE, KUBE_LOG, VOLCANO_LOG
from tests.offline.kit.shapes import as_list, meta

MIB = 2**20
MEMORY = 768 * MIB
# Starting Python takes longer than any refusal, so one process runs all the commands that it is sent.
SERVANT = """
import json, sys
from schedrift.cli import main
for line in sys.stdin:
    print("exit", main(json.loads(line)), flush=True)
"""


@pytest.fixture(scope="module")
def complaint_under_cap():
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # Each arena of glibc's reserves 64 MiB of address space that it may never use.
    env = os.environ | {"MALLOC_ARENA_MAX": "1"}
    with subprocess.Popen(
        [sys.executable, "-c", SERVANT], text=True, preexec_fn=cap, env=env, **pipes
    ) as child:

        def complaint(*words):
            print(json.dumps([*map(str, words)]), file=child.stdin, flush=True)
            said = []
            for line in child.stdout:
                said.append(line)
                if line.startswith("exit "):
                    break
            assert said[1:] == ["exit 2\n"], "".join(said)[-2000:]
            return said[0]

        yield complaint


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)  # pytest would keep these large files


def gzip_bomb(start, filler):
    """Four gibibytes in about four mebibytes."""
    return gzip.compress(start) + gzip.compress(filler * (4 * MIB // len(filler))) * 1024


def alias_bomb(levels):
    """Each level is ten of the one before."""
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(levels))


def alias_chain(length):
    return "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(length))


DEEP = "[" * 100_000
VOLCANO_NODE = '{"n":{"Name":'
QUEUE = 'Dump of cached NodeInfo\n"Dump of scheduling queue" pods=<\n'
TOO_MUCH = {
    "gzip of spaces": ("cluster", lambda: gzip_bomb(b"", b" "), "400 times its size"),
    "gzip of objects": ("cluster", lambda: gzip_bomb(b"[", b'{"kind":"%s"},' % (b"x" * 19)), "limit of"),
    "gzip of one string": ("volcano", lambda: gzip_bomb(b'{"n":{"Name":"', b"x"), "400 times its size"),
    "gzip of one line": ("kube_scheduler", lambda: gzip_bomb(b"", b"x"), "400 times its size"),
    "gzip of comments": ("karpenter", lambda: gzip_bomb(b"", b"# HELP x\n"), "400 times"),
    "aliases in a cluster": ("cluster", lambda: alias_bomb(30), "limit of"),
    "aliases in a configuration": ("config", lambda: alias_bomb(30), "limit of"),
    "one large alias for every item": (
        "cluster",
        lambda: alias_bomb(5) + "items:\n" + "- {kind: X, x: *a5}\n" * 9999,
        "100 times its size",
    ),
    "nesting by aliases": ("cluster", lambda: alias_chain(5000), "100 levels"),
    "nested YAML": ("cluster", lambda: f"items: {DEEP[:500]}", "100 levels"),
    "YAML nested past its scanner": ("cluster", lambda: f"items: {DEEP}", "nest"),
    "a nested configuration": ("config", lambda: f"schedulers: {DEEP[:500]}", "100 levels"),
    "nested JSON": ("cluster", lambda: DEEP, "1,000 levels"),
    "a nested Volcano node": ("volcano", lambda: VOLCANO_NODE + DEEP, "1,000 levels"),
    "a nested Volcano job": ("volcano", lambda: "{}\n" + DEEP, "1,000 levels"),
    "a long JSON string": ("cluster", lambda: '["' + "x" * 40 * MIB, "32 MiB"),
    "a long YAML string": ("cluster", lambda: "kind: " + "x" * 40 * MIB, "32 MiB"),
    "many empty objects in one": ("cluster", lambda: "[[" + "{}," * 10 * MIB, "2,000,000 parts"),
    "a long line": ("kube_scheduler", lambda: "x" * 70 * MIB, "64 MiB"),
    "a long line in pieces": (
        "volcano",
        lambda: f"2026-03-01T10:00:00Z stderr P {'x' * MIB}\n" * 70,
        "64 MiB",
    ),
    "many pods": (
        "kube_scheduler",
        lambda: QUEUE + "name: p, namespace: n, uid: u, phase: , nominated node:\n" * 1_000_002,
        "1,000,000 objects",
    ),
    "a number without end": ("cluster", lambda: f"[{'9' * 100_000}]", "too many digits"),
}
# A careless pattern takes time in the square of these lines' length, and would run into the CPU limit.
BAIT = {
    "taints": (
        "volcano",
        "Dump of nodes info in scheduler cache\nNode (n): allocatable<> idle <>, used <>, releasing <>",
        "taints <[",
    ),
    "tasks": (
        "volcano",
        "Dump of nodes info in scheduler cache\n0: Task (u:n/p): ",
        "status X, pri 0, resreq ",
    ),
    "quotes": ("kube_scheduler", "Dump of cached NodeInfo", ' nodes="x'),
    "lists": ("kube_scheduler", '{"msg":"Dump of cached NodeInfo","x":[', "[],"),
}


@pytest.mark.parametrize(("flag", "content", "limit"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_the_file_and_the_limit_are_named(flag, content, limit, complaint_under_cap, folder):
    flags = file_flags(folder, **{"cluster": KUBE_LOG.cluster, flag: content()})

    complaint = complaint_under_cap("audit", *flags)

    assert str(folder) in complaint
    assert limit in complaint


@pytest.mark.parametrize(("flag", "start", "repeated"), BAIT.values(), ids=BAIT)
def test_a_line_that_never_comes_to_its_end(flag, start, repeated, complaint_under_cap, folder):
    flags = file_flags(folder, cluster=KUBE_LOG.cluster, **{flag: f"{start}{repeated * 500_000}\n"})

    assert str(folder) in complaint_under_cap("audit", *flags)


def test_a_file_too_large_to_start_on(complaint_under_cap, folder):
    with (folder / "sparse").open("wb") as file:
        file.truncate(8 * 2**30 + 1)

    assert "limit of 8 GiB" in complaint_under_cap("audit", "--cluster-file", folder / "sparse")


@pytest.mark.parametrize("part", ["capture.json", "pods.jsonl.gz"])
def test_a_gzip_bomb_in_a_capture(part, complaint_under_cap, folder):
    capture = shutil.copytree(CAPTURE, folder / "capture")
    (capture / part).write_bytes(gzip_bomb(b"{", b" "))

    assert f"{part} inflates past the limit" in complaint_under_cap("audit", "--capture", capture)


def test_the_largest_object_that_etcd_stores_is_read():
    fields = {f"f:{number}": {} for number in range(100_000)}
    large = meta(pod("p", cpu=5), managedFields=[{"fieldsV1": fields}])
    assert len(json.dumps(large)) > 1.4 * MIB

    assert audit([node("n"), large]).waiting == {"p": "resources"}


def test_aliases_in_moderation_are_read():
    first, _ = as_list([node("n"), pod("p")])["items"]
    spec = "{containers: [{name: main, resources: {requests: {cpu: 5}}}]}"
    pods = "".join(
        f"- {{kind: Pod, metadata: {{name: p{n}, namespace: default}}, spec: *big}}\n" for n in range(50)
    )

    result = audit(f"big: &big {spec}\nitems:\n- {json.dumps(first)}\n{pods}kind: List\n")

    assert list(result.waiting.values()) == ["resources"] * 50


def test_a_log_that_compresses_very_well_is_read():
    log = gzip.compress(("the same line again\n" * 20_000 + VOLCANO_LOG.text).encode())

    assert run("audit", *VOLCANO_LOG.flags, **VOLCANO_LOG.inputs(dump=log)).code == 1
