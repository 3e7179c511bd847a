"""Each folder under `captures` was saved by that release, and the file beside it is that release's replay."""

import json
from pathlib import Path

import pytest

from schedrift.audit import capture
from schedrift.framework import Registry
from schedrift.integrations import INTEGRATIONS
from tests.offline.kit.cli import run
from tests.offline.kit.recordings import read

CAPTURES = sorted(manifest.parent for manifest in Path(__file__).parent.glob("captures/*/*/capture.json"))
every_capture = pytest.mark.parametrize("old", CAPTURES, ids=lambda old: f"{old.parent.name}/{old.name}")


def stored(value):
    """Each stored value by its path. A kind that was not read may be null or absent."""
    if not isinstance(value, dict | list):
        return set() if value is None else {(value,)}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {(key, *rest) for key, part in parts for rest in stored(part)}


def contents(folder):
    return stored({file.name: [*map(json.loads, read(file).splitlines())] for file in folder.iterdir()})


def field_names(document):
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    records = ((name, record) for name in lists for record in lists[name] if isinstance(record, dict))
    return {*document, *(f"{name}.{field}" for name, record in records for field in record)}


def test_both_releases_are_there():
    assert {old.parent.name for old in CAPTURES} == {"b1f1e2e", "9b3db34"}


@every_capture
def test_opening_and_saving_it_again_loses_no_value(old, tmp_path):
    registry = Registry(INTEGRATIONS)

    capture.save(tmp_path / "new", capture.replay(old, registry), capture.load(old, registry)[1], registry)

    assert {path for path in contents(old) - contents(tmp_path / "new") if "written_by" not in path} == set()


@every_capture
def test_a_replay_has_the_findings_and_the_fields_that_the_release_gave(old):
    then = json.loads(read(old.with_name(f"{old.name}.json.gz")))

    now = run("audit", "-o=json", "--capture", old).json

    assert [found["id"] for found in now["findings"]] == [found["id"] for found in then["findings"]]
    assert field_names(then) - field_names(now) == set()
