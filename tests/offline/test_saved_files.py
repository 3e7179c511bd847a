"""Files as people save them give the same audit as the clean recording."""

import gzip
import json

import pytest
import yaml

from tests.offline.kit.dumps import klog
from tests.offline.kit.recordings import KUBE_LOG, LOGS, ONE_OF_EACH, VOLCANO_JSON, VOLCANO_LOG

STAMP = "2026-03-01T10:00:00.123456789Z"
CHATTER = klog('"Successfully bound pod to node" pod="default/x" node="node-z"', "schedule_one.go:314")

ENCODINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell's UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
}


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


def pieces(text, size=100):
    """A runtime splits long lines. Each piece says whether it ends one."""
    for line in text.splitlines():
        for start in range(0, len(line) or 1, size):
            yield line[start : start + size], start + size >= len(line)


def cri_file(text):
    return "".join(f"{STAMP} stderr {'F' if last else 'P'} {piece}\n" for piece, last in pieces(text))


def docker_file(text):
    records = (
        {"log": piece + "\n" * last, "stream": "stderr", "time": STAMP} for piece, last in pieces(text)
    )
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def interleaved(text):
    """Another goroutine can log between any two records."""
    starts = ("I1225", '{"ts"')
    return (
        "".join(CHATTER * line.startswith(starts) + line for line in text.splitlines(keepends=True)) + CHATTER
    )


WRAPPINGS = {
    "among other lines": interleaved,
    "after bytes that are not text": lambda text: CHATTER.encode() + b"\xff\xfe\x80\n" + text.encode(),
    "--timestamps": prefixed(f"{STAMP} "),
    "--prefix": prefixed("[pod/scheduler-0/scheduler] "),
    "--prefix --timestamps": prefixed(f"[pod/scheduler-0/scheduler] {STAMP} "),
    "in color": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    "journalctl": prefixed("Mar 01 10:00:00 master-1 kube-scheduler[812]: "),
    "the CRI's file": cri_file,
    "Docker's file": docker_file,
}


def assert_same_audit(recording, **replaced):
    result, clean = recording.audit(**replaced), recording.audit()
    assert (result.json["findings"], result.waiting) == (clean.json["findings"], clean.waiting)
    assert result.findings


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("recording", ONE_OF_EACH, ids=str)
def test_a_dump_in_any_encoding(recording, encode):
    assert_same_audit(recording, dump=encode(recording.text))


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
@pytest.mark.parametrize("recording", LOGS, ids=str)
def test_a_log_in_any_wrapping(recording, wrap):
    assert_same_audit(recording, dump=wrap(recording.text))


@pytest.mark.parametrize("recording", LOGS, ids=str)
def test_the_last_whole_dump_in_a_log_counts(recording):
    healthy = recording._replace(scene="healthy").text
    start, end = healthy[: len(healthy) // 3], healthy[len(healthy) // 3 :]

    assert_same_audit(recording, dump=healthy + recording.text)
    assert_same_audit(recording, dump=end + recording.text)
    assert_same_audit(recording, dump=recording.text + start)
    assert_same_audit(recording, dump=f"{start}\n{recording.text}")


def test_kube_schedulers_own_complaints_of_a_mismatch_are_ignored():
    mismatch = klog('"Cache mismatch" missedNodes=["node-x"] redundantPods=["y"]', "comparer.go:64")

    assert_same_audit(KUBE_LOG, dump=mismatch + KUBE_LOG.text)


def test_volcanos_json_after_jq():
    documents = map(json.loads, VOLCANO_JSON.text.splitlines())

    assert_same_audit(VOLCANO_JSON, dump="\n".join(json.dumps(each, indent=2) for each in documents))


def listed(objects):
    return {"apiVersion": "v1", "items": objects, "kind": "List"}


def by_kind(objects):
    kinds = sorted({each["kind"] for each in objects})
    return [[each for each in objects if each["kind"] == kind] for kind in kinds]


def raw_list(objects):
    """As the API server answers: the list has the kind, and its items have none."""
    items = [
        {key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in objects
    ]
    return {"kind": f"{objects[0]['kind']}List", "apiVersion": objects[0]["apiVersion"], "items": items}


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper)


CLUSTERS = {
    "YAML": lambda objects: as_yaml(listed(objects)),
    "a YAML document an object": lambda objects: "# saved by hand\n---\n" + as_yaml(*objects),
    "a JSON object a line": lambda objects: "".join(f"{json.dumps(each)}\n" for each in objects),
    "jq .items": json.dumps,
    "jq {items}": lambda objects: json.dumps({"items": objects}),
    "a file a kind": lambda objects: tuple(by_kind(objects)),
    "lists joined with cat": lambda objects: "".join(json.dumps(listed(each)) for each in by_kind(objects)),
    "raw lists": lambda objects: tuple(json.dumps(raw_list(each)) for each in by_kind(objects)),
    "raw lists with sorted keys": lambda objects: tuple(
        json.dumps(raw_list(each), sort_keys=True) for each in by_kind(objects)
    ),
    "raw lists as YAML": lambda objects: tuple(as_yaml(raw_list(each)) for each in by_kind(objects)),
    "files that overlap": lambda objects: (objects, objects[:7]),
    "with kinds of no interest": lambda objects: [
        *objects,
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "gpu-a"}, "spec": {"ports": []}},
        {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "disk"}, "spec": {}},
    ],
}


@pytest.mark.parametrize("save", CLUSTERS.values(), ids=CLUSTERS)
def test_a_cluster_in_any_form(save):
    assert_same_audit(VOLCANO_LOG, cluster=save(VOLCANO_LOG.objects))


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("write", [json.dumps, as_yaml])
def test_a_cluster_in_any_encoding(write, encode):
    assert_same_audit(KUBE_LOG, cluster=encode(write(listed(KUBE_LOG.objects))))
