"""Objects that the API server accepts, and whose cost would otherwise be far beyond their size."""

import tracemalloc
from pathlib import Path

import pytest

from tests.harness.devices import DRIVER, claim, claiming, device, device_class, device_slice, selectors
from tests.harness.objects import container, node, pod
from tests.offline.kit.cli import audit, explain, fit
from tests.offline.kit.shapes import expression, meta, on_nodes, refused
from tests.offline.test_volumes import claim as volume_claim
from tests.offline.test_volumes import local_volume, storage_class

CASES = Path(__file__).parents[1] / "cases"
MODEL = f"device.attributes['{DRIVER}'].model"
GPU_NODE = [device_class(), node("a"), device_slice("a", [device("gpu-0", model="NVIDIA A100-80GB")])]
TOO_COSTLY = "would take too long"
HUNDRED = str(list(range(100)))


def asking(namespace, selector):
    its = claim("c", {"selectors": selectors(selector)}, namespace=namespace)
    return its, refused(pod("p", namespace=namespace, **claiming("c")), "")


def doubled(start, times, twice):
    """Each `bind` makes twice as much of the last value."""
    return f"cel.bind(v, {start}, " + f"cel.bind(v, {twice}, " * times + "size(v) > 0" + ")" * (times + 1)


COSTLY = {
    "a class of Unicode, repeated": rf"{HUNDRED}.exists(i, {MODEL}.matches(r'\pL{{300}}'))",
    "optional repetitions": f"{MODEL}.matches('{'a{0,1000}' * 100}')",
    "repeated groups": f"{MODEL}.matches('{'((a?){30}){30}' * 100}')",
    "a regular expression from a list": f"['a', '{'a{0,1000}' * 100}'].all(r, {MODEL}.matches(r))",
    "a regular expression that is put together": f"matches({MODEL}, '{'a{0,X' * 100}'.replace('X', '999}}'))",
    "a string that doubles": doubled(f"'{'a' * 5000}'", 14, "v + v"),
    "a string that is squared": doubled(f"'{'a' * 1000}'", 2, "v.replace('', v)"),
    "a string that is joined with itself": doubled(f"'{'a' * 1000}'", 2, "v.split('').join(v)"),
    "a list that doubles": doubled(HUNDRED, 13, "v + v + v + v"),
    "a type that doubles": "[]" + ".map(a, {a: a})" * 18 + ".size() > 0",
    "lists of no type": "size([" + "[]," * 3300 + "]) > 0",
    "a loop over characters": f"cel.bind(s, '{'a' * 9000}', s.split('').all(c, s.split('').size() > 0))",
    "a time zone that names a file": "timestamp(0).getHours('/no/such/zone') == 0",
}


class TestDeviceSelectors:
    def test_a_costly_regular_expression_in_two_loops(self):
        assert audit(CASES / "regex-selector.json.gz").waiting == {"t0/w0": "unknown"}

    @pytest.mark.parametrize("selector", COSTLY.values(), ids=COSTLY)
    def test_a_costly_one_spoils_only_its_own_answer(self, selector):
        result = audit([*GPU_NODE, *asking("costly", selector), *asking("default", f"{MODEL} == 'L4'")])

        assert result.waiting == {"costly/p": "unknown", "p": "devices"}
        assert TOO_COSTLY in result.out

    @pytest.mark.parametrize(
        "selector",
        [
            f"{HUNDRED}.all(a, {HUNDRED}.all(b, true))",
            "dyn(b'quantity 1e999999999').asInteger() > 0",
            "quantity('1e999').add(quantity('1e-999')).isLessThan(quantity('1'))",
            "+".join(["1"] * 4000) + " > 0",
        ],
        ids=["past the library's limit on loops", "a forged quantity", "a huge quantity", "too deep"],
    )
    def test_one_that_the_library_gives_up_on_is_unknown(self, selector):
        assert audit([*GPU_NODE, *asking("default", selector)]).waiting == {"p": "unknown"}

    @pytest.mark.parametrize(
        ("selector", "holds"),
        [
            (f"{MODEL}.lowerAscii().matches('^.*a100.*$')", True),
            (f"{MODEL}.matches('(?i)^nvidia (h100|l4)')", False),
            (f"{MODEL}.matches('[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}')", False),
            (rf"{MODEL}.matches(r'^\pL+ ')", True),
            (f"['H100', 'A100'].exists(name, {MODEL}.matches(name))", True),
            (f"{MODEL}.replace(' ', '-').split('-').filter(part, part == 'A100').size() == 1", True),
            (f"'%s/%d'.format([{MODEL}, 1]).endsWith('GB/1')", True),
            (f"{MODEL} in {[f'GPU-{n:036}' for n in range(200)]}", False),
        ],
        ids=range(8),
    )
    def test_a_usual_one_is_answered(self, selector, holds):
        waiting = audit([*GPU_NODE, *asking("default", selector)]).waiting

        assert waiting == {"p": "starved" if holds else "devices"}


def test_a_pod_with_a_thousand_requests_for_devices_is_unknown():
    slices = (
        device_slice("a", [device(f"gpu-{part}-{n}") for n in range(128)], name=f"a{part}", slices=9)
        for part in range(9)
    )
    claims = [claim(f"c{n}", *[{}] * 32) for n in range(35)]
    asker = pod("p", **claiming(*(f"c{n}" for n in range(35))))

    assert "more than 256 requests" in str(explain([device_class(), node("a"), *slices, *claims, asker]))


def test_a_long_selector_of_a_volume_claim_is_paid_for():
    volumes = [meta(local_volume("a", "10Gi"), name=f"v{n}", labels={"n": str(n)}) for n in range(500)]
    selector = {"matchExpressions": [expression(f"key-{n}", "DoesNotExist") for n in range(500)]}
    user = pod("p", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])

    result = audit([node("a"), storage_class(), *volumes, volume_claim(selector=selector), user])

    assert (result.waiting, TOO_COSTLY in result.out) == ({"p": "unknown"}, True)


def test_replicas_with_many_host_ports_share_their_memory():
    def with_ports(name, ports, **keywords):
        listed = [{"hostPort": port} for port in ports]
        return pod(name, containers=[container(ports=listed)], **keywords)

    cluster = [node(f"n{n}") for n in range(40)]
    cluster += [with_ports(f"r{n}", range(1, 1001), node=f"n{n}") for n in range(40)]
    audit([node("a"), pod("p")])  # Modules that are loaded late must not count.
    tracemalloc.start()
    try:
        waiting = audit([*cluster, with_ports("p", [1000])]).waiting
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert waiting == {"p": "host_port"}
    assert peak < 12 << 20


def test_a_thousand_init_containers_after_a_sidecar_with_a_thousand_resources():
    asked = {f"a/{n}": 1 for n in range(1000)}
    sidecar = {"name": "s", "restartPolicy": "Always", "resources": {"requests": asked}}
    last = container("last", {"a/0": 1})
    asker = pod("p", initContainers=[sidecar, *({"name": str(n)} for n in range(1000)), last])
    nodes = node("small", allocatable=asked), node("large", allocatable=asked | {"a/0": 2})

    assert fit(*nodes, asker) == {"small": "resources", "large": "fits"}


@pytest.mark.parametrize(
    ("operator", "bound", "fitting"),
    [("Gt", "2", {"10", "+11"}), ("Lt", "10", {"-3", "2", "02"}), ("Gt", "11", set()), ("Lt", "x", set())],
)
def test_numeric_labels_are_compared_as_numbers(operator, bound, fitting):
    ranks = ["-3", "2", "02", "10", "+11", "many"]
    nodes = [node(f"n{at}", labels={"rank": rank}) for at, rank in enumerate(ranks)]

    verdicts = fit(*nodes, node("bare"), pod("p", affinity=on_nodes([expression("rank", operator, bound)])))

    assert {ranks[int(name[1:])] for name, verdict in verdicts.items() if verdict == "fits"} == fitting
