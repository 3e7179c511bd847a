"""Whatever is done to a good file, the answer is a result or one clear line, never a traceback."""

import contextlib
import gzip
import io
import json
import re
import shutil
from decimal import Decimal, localcontext

import pytest
import yaml
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from schedrift.cli.audit import audit
from schedrift.cli.explain import explain
from schedrift.cli.options import ClusterOptions, SchedulerOptions
from schedrift.model.problem import Problem
from schedrift.model.resources import parse_quantity
from schedrift.text import json_cursor
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import YamlCursor
from tests.harness.objects import node, pod, save
from tests.offline.kit.damage import damaged_text, damaged_value
from tests.offline.kit.recordings import CAPTURE, ONE_OF_EACH, VOLCANO_JSON, read
from tests.offline.kit.samples import CONFIG, EVERY_KIND
from tests.offline.kit.shapes import as_list, beside, meta

settings.register_profile(
    "fuzz", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck
)
fuzz = settings.get_profile("fuzz")
# Hypothesis gives only the seed. Its own choices lean to the first bytes and fields of a file.
chances = st.randoms(use_true_random=True)


def assert_answers(command=audit, **options):
    """The command's function is called directly, since parsing flags would take most of the time."""
    for output in ("json", "table"):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                command(output=output, **options)
            except Problem as problem:
                complaint = str(problem)
                break
        assert printed.getvalue().encode()
        assert not re.search(r'a fault of schedrift|"failed_checks": \[\n', printed.getvalue())
        assert output == "table" or isinstance(json.loads(printed.getvalue()), dict | list)
    else:
        return
    assert 0 < len(complaint) < 1000
    assert "a fault of schedrift" not in complaint


def with_dump(recording, path):
    source = {f"{recording.system.replace('-', '_')}_source": str(path)}
    return {"cluster": ClusterOptions(files=(recording.cluster,)), "schedulers": SchedulerOptions(**source)}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("recording", ONE_OF_EACH, ids=str)
@settings(fuzz, max_examples=fuzz.max_examples // 2)
@given(chance=chances)
def test_a_damaged_dump(recording, file, chance):
    file.write_bytes(damaged_text(recording.text, chance))

    assert_answers(**with_dump(recording, file))


@settings(fuzz, max_examples=fuzz.max_examples // 2)
@given(chance=chances)
def test_odd_values_in_volcanos_json(file, chance):
    documents = damaged_value([*map(json.loads, VOLCANO_JSON.text.splitlines())], chance)
    file.write_text("".join(f"{json.dumps(each)}\n" for each in documents))

    assert_answers(**with_dump(VOLCANO_JSON, file))


@pytest.mark.parametrize(
    "text", [json.dumps(as_list(EVERY_KIND)), yaml.dump(as_list(EVERY_KIND))], ids=["json", "yaml"]
)
@fuzz
@given(chance=chances)
def test_a_damaged_cluster(text, file, chance):
    file.write_bytes(damaged_text(text, chance))

    assert_answers(cluster=ClusterOptions(files=(file,)))


ONCE_FATAL = {
    "room below zero": [node("n", cpu=-1), node("m", memory="-1"), pod("p", node="m")],
    "an empty topology key": [
        node("n"),
        pod("p", affinity=beside("db", "")),
        pod("q", node="n", affinity=beside("db", "")),
    ],
    "a time before the year 1": [node("n"), meta(pod("p"), creationTimestamp="0001-01-01T00:00:00+23:00")],
    "a time after the year 9999": [node("n"), meta(pod("p"), creationTimestamp="9999-12-31T23:59:59-23:00")],
}


@pytest.mark.parametrize("cluster", ONCE_FATAL.values(), ids=ONCE_FATAL)
def test_what_longer_runs_have_found(cluster, file):
    assert_answers(cluster=ClusterOptions(files=(save(file, cluster),)))


def test_half_a_surrogate_pair_in_a_name(file):
    file.write_text(VOLCANO_JSON.text.replace("batch-0", "\\ud800"))

    assert_answers(**with_dump(VOLCANO_JSON, file))


@pytest.mark.parametrize("command", [audit, explain])
@fuzz
@given(chance=chances)
def test_odd_values_in_a_cluster(command, file, chance):
    file.write_text(json.dumps(damaged_value(as_list(EVERY_KIND), chance)))

    assert_answers(command, cluster=ClusterOptions(files=(file,)))


@fuzz
@given(chance=chances)
def test_a_damaged_configuration(file, chance):
    """`explain` reads the file but none of its sources, so no damaged source is ever contacted."""
    odd = json.dumps(damaged_value(yaml.safe_load(CONFIG), chance))
    file.write_bytes(chance.choice([damaged_text(CONFIG, chance), odd.encode()]))

    assert_answers(
        explain,
        cluster=ClusterOptions(files=(VOLCANO_JSON.cluster,)),
        schedulers=SchedulerOptions(config=file),
    )


@pytest.mark.parametrize("command", [audit, explain])
@fuzz
@given(chance=chances)
def test_a_damaged_capture(command, tmp_path, chance):
    folder = shutil.copytree(CAPTURE, tmp_path / "capture", dirs_exist_ok=True)
    part = chance.choice(sorted(folder.iterdir()))
    lines = damaged_value([*map(json.loads, read(part).splitlines())], chance)
    odd = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    part.write_bytes(gzip.compress(damaged_text(read(part), chance) if chance.random() < 0.2 else odd))

    assert_answers(command, capture=folder)


KEYS = st.text(max_size=4).filter("<<".__ne__)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


def in_pieces(text, size):
    """The first piece is as long as a real one, as far as telling the encoding goes."""
    data = text.encode()
    return Text([data[:4], *(data[start : start + size] for start in range(4, len(data), size))])


def walked(cursor):
    match cursor.peek():
        case "{":
            return {key: walked(cursor) for key in cursor.members()}
        case "[":
            return [walked(cursor) for _ in cursor.elements()]
    return cursor.value()


@fuzz
@given(st.lists(VALUES), st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
def test_the_json_cursor_reads_what_was_written_however_it_arrives(value, size, indent, escaped):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)

    assert walked(json_cursor.JsonCursor(in_pieces(text, size))) == value
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_cursor, "CHUNK", size)
        assert json_cursor.JsonCursor(in_pieces(text, size)).value() == value


@fuzz
@given(st.lists(VALUES), st.integers(1, 9), st.booleans())
def test_the_yaml_cursor_reads_what_was_written_however_it_arrives(value, size, flow):
    text = yaml.dump([value, value], default_flow_style=flow)  # The second is an alias.

    assert YamlCursor(in_pieces(text, size)).value() == [value, value]


SUFFIXES = {"": 1, "n": "1e-9", "u": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6", "G": "1e9", "E": "1e18"}
SUFFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ei": 2**60, "e3": "1e3", "E-2": "1e-2", "e+0": 1}


@fuzz
@given(
    st.from_regex(r"[+-]?([0-9]{1,9}\.?[0-9]{0,9}|\.[0-9]{1,9})", fullmatch=True),
    st.sampled_from([*SUFFIXES]),
)
def test_a_quantity_is_its_number_times_its_suffix(number, suffix):
    with localcontext(prec=100):
        assert parse_quantity(number + suffix) == Decimal(number) * Decimal(SUFFIXES[suffix])


@fuzz
@given(st.text("0123456789.+-eEKMimn _/", max_size=6))
@example("1e999999999")
@example("9" * 5000)
@example("1/2")
def test_any_other_text_is_called_no_quantity(text):
    assume(not re.fullmatch(r" *[+-]?(\d{1,6}(\.\d*)?|\.\d+)([KME]i|[mnME]|[eE][+-]?\d\d?)? *", text))

    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)
