"""A capture that the release wrote opens whole."""

import json

import pytest

from schedrift.audit import capture
from schedrift.framework import Registry
from schedrift.integrations import INTEGRATIONS
from tests.harness.exporter import run
from tests.offline.kit.cli import file_flags
from tests.offline.kit.recordings import KARPENTER, KUBE_LOG, VOLCANO_JSON, read
from tests.offline.kit.samples import EVERY_KIND

INPUTS = {"every kind": {"cluster": EVERY_KIND}} | {
    each.system: each.inputs() for each in (VOLCANO_JSON, KUBE_LOG, KARPENTER)
}
WORDS = ("message", "remedy")


@pytest.fixture(params=INPUTS)
def old(request, released_code, tmp_path):
    saved = run(
        "capture", tmp_path / "old", *file_flags(tmp_path, **INPUTS[request.param]), env=released_code
    )
    assert saved.returncode == 0, saved.stderr
    return tmp_path / "old"


def stored(value):
    """Each stored value by its path. A kind that was not read may be null or absent."""
    if not isinstance(value, dict | list):
        return set() if value is None else {(value,)}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {(key, *rest) for key, part in parts for rest in stored(part)}


def contents(folder):
    return stored({file.name: [*map(json.loads, read(file).splitlines())] for file in folder.iterdir()})


def test_opening_and_saving_it_again_loses_no_value(old, tmp_path):
    registry = Registry(INTEGRATIONS)

    capture.save(tmp_path / "new", capture.replay(old, registry), capture.load(old, registry)[1], registry)

    assert {path for path in contents(old) - contents(tmp_path / "new") if "written_by" not in path} == set()


def test_it_replays_as_the_release_replays_it(old, released_code):
    then, now = (
        json.loads(run("audit", "-o", "json", "--capture", old, env=env).stdout)
        for env in (released_code, {})
    )

    assert {path for path in stored(then) - stored(now) if path[-2] not in WORDS} == set()
    assert len(now["findings"]) == len(then["findings"])
