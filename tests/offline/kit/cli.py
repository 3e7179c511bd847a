"""The command line, run in this process.

Wherever a file is wanted, give its path or its content: text, bytes, or a list of Kubernetes objects.
"""

import contextlib
import io
import itertools
import json
import tempfile
from functools import cached_property
from pathlib import Path

from schedrift.cli import main
from tests.offline.kit.shapes import as_list


class Result:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @cached_property
    def json(self):
        assert self.code in (0, 1), self.err
        assert '"failed_checks": [\n' not in self.out, json.loads(self.out)["failed_checks"]
        return json.loads(self.out)

    @property
    def findings(self):
        """Each as `kind object`, with `on node` where that is another object. Sorted."""
        return sorted(map(_headline, self.json["findings"]))

    def findings_of(self, check):
        return sorted(_headline(each) for each in self.json["findings"] if each["check"] == check)

    def finding(self, kind, *fields):
        """The only finding of that kind, or some of its fields."""
        (found,) = (each for each in self.json["findings"] if each["kind"] == kind)
        return tuple(map(found.get, fields)) if fields else found

    @property
    def blocks(self):
        return {_headline(each): each["blocks"] for each in self.json["findings"] if each.get("blocks")}

    @property
    def waiting(self):
        return {_short(each["pod"]): each["reason"] for each in self.json["unschedulable"]}

    @property
    def jobs(self):
        return {_short(each["job"]): each for each in self.json["waiting_jobs"]}

    @property
    def sources(self):
        return {each["name"]: each for each in self.json["sources"]}

    @property
    def notes(self):
        """All that it says it could not check, as one text."""
        parts = (self.json, *self.json["sources"])
        return "\n".join(note for part in parts for note in part.get("notes") or ())

    @property
    def complaint(self):
        """The one message of a command that could not do its work."""
        assert self.code == 2, self.out + self.err
        assert len(self.err.strip().splitlines()) == 1, self.err
        assert "a fault of schedrift" not in self.err, self.err
        return self.err.strip()


def run(*words, cluster=None, **files):
    """`run("audit", cluster=objects, kube_scheduler=dump)` names each file with its flag."""
    out, err = io.StringIO(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        argv = [*map(str, words), *file_flags(Path(folder), cluster=cluster, **files)]
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main(argv)
    return Result(code, *(stream.getvalue().replace(f"{folder}/", "") for stream in (out, err)))


def audit(cluster, *flags, **files):
    return run("audit", "-o", "json", *flags, cluster=cluster, **files)


def explain(cluster, name="p", *flags, **files):
    """The answer for one pod."""
    key = name if "/" in name else f"default/{name}"
    (answer,) = run("explain", key, "-o", "json", *flags, cluster=cluster, **files).json
    return answer


def fit(*cluster):
    """For the pod `p`, by node: `fits`, `unknown`, or the first rule that refuses it."""
    answer = explain(list(cluster))
    nodes = (each["metadata"]["name"] for each in cluster if each["kind"] == "Node")
    refused = {name: grounds[0]["reason"] for name, grounds in answer["refused"].items()}
    return dict.fromkeys(nodes, "unknown") | dict.fromkeys(answer["fits"], "fits") | refused


def file_flags(folder, cluster=None, **files):
    """A tuple stands for several files under one flag."""
    flags = []
    for name, contents in {"cluster_file": cluster, **files}.items():
        flag = name.replace("_", "-")
        paths = (folder / f"my-{flag}{number or ''}" for number in itertools.count())
        for content, path in zip(
            contents if isinstance(contents, tuple) else [contents], paths, strict=False
        ):
            if content is not None:
                flags.append(f"--{flag}={_saved(content, path)}")
    return flags


def _saved(content, path):
    if isinstance(content, Path):
        return content
    if isinstance(content, list):
        content = json.dumps(as_list(content))
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def _headline(finding):
    name, node = _short(finding["object"]), finding.get("node")
    return f"{finding['kind']} {name}" + (f" on {node}" if node and node != name else "")


def _short(key):
    return key.removeprefix("default/")
