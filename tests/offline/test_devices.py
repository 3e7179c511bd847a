"""Pods that ask for devices through claims, or through an extended resource that a device class serves."""

import pytest

from tests.harness.devices import (
    DRIVER,
    allocated,
    claim,
    claim_template,
    claiming,
    device,
    device_class,
    device_slice,
    gpus,
    selectors,
)
from tests.harness.objects import GPU, node, pod, queue
from tests.offline.kit.cli import audit, explain, fit
from tests.offline.kit.gangs import submitted
from tests.offline.kit.shapes import finished, meta, recreated, refused, status, terminating, uid

ATTRIBUTES, MEMORY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"
P = pod("p", **claiming("c"))


def hosts(**devices):
    return [each for name, its in devices.items() for each in (node(name), device_slice(name, its))]


def holding(name, on, *devices, **keywords):
    """A bound pod, and its claim."""
    holder = pod(name, node=on, **claiming(name), **keywords)
    holder = meta(holder, uid=uid(holder))
    return [holder, allocated(claim(name, {"count": len(devices)}), on, *devices, to=[holder])]


def problem(cluster, on="a"):
    (ground,) = explain(cluster)["refused"][on]
    return ground["message"]


class TestRequests:
    def test_the_holders_of_the_devices_are_named_and_the_fewest_are_to_stop(self):
        cluster = [device_class(), *hosts(a=gpus(4)), claim("c", {"count": 3}), P]
        cluster += [*holding("one", "a", "gpu-0"), *holding("two", "a", "gpu-1", "gpu-2")]

        assert problem(cluster) == (
            "resource claim c needs 3 devices of class gpu, and 1 of the 4 that match here is free; "
            "held by default/one, default/two"
        )
        assert explain(cluster)["smallest_change"] == ["stop default/two"]
        assert audit(cluster).waiting == {"p": "devices"}

    def test_a_claim_that_the_pod_shares_is_not_to_be_released_for_its_other_claim(self):
        shared, both = allocated(claim("shared", {}), "a", "gpu-0"), pod("p", **claiming("c", "shared"))

        answer = explain([device_class(), *hosts(a=gpus(1)), shared, claim("c", {}), both])

        assert answer["smallest_change"] == [
            "give a devices for resource claim c, or do without resource claim c"
        ]

    def test_only_as_many_unused_claims_are_to_be_released_as_it_takes(self):
        unused = [allocated(claim(f"u{n}", {}), "a", f"gpu-{n}") for n in range(2)]

        answer = explain([device_class(), *hosts(a=gpus(2)), *unused, claim("c", {}), P])

        assert answer["smallest_change"] == ["release the resource claim default/u1"]

    def test_a_claim_that_something_else_uses_is_never_to_be_released(self):
        task = [{"apiGroup": "example.com", "resource": "tasks", "name": "t", "uid": "1"}]
        used = status(allocated(claim("used", {}), "a", "gpu-0"), reservedFor=task)

        answer = explain([device_class(), *hosts(a=gpus(1)), used, claim("c", {}), P])

        assert answer["smallest_change"] == [
            "give a devices for resource claim c, or do without resource claim c"
        ]

    def test_all_needs_at_least_one_device_and_none_taken(self):
        cluster = [*hosts(free=gpus(2), used=gpus(2)), node("bare"), *holding("one", "used", "gpu-0")]

        answers = fit(device_class(), *cluster, claim("c", {"allocationMode": "All"}), P)

        assert answers == {"free": "fits", "used": "devices", "bare": "devices"}

    def test_a_later_alternative_serves_where_the_first_cannot(self):
        large = {"selectors": selectors(f"{ATTRIBUTES}.model == 'h100'")}
        cluster = hosts(a=gpus(1, model="h100"), b=gpus(2, model="l4"), c=gpus(1, model="l4"))

        answers = fit(device_class(), *cluster, claim("c", [large, {"count": 2}]), P)

        assert answers == {"a": "fits", "b": "fits", "c": "devices"}

    def test_a_constraint_needs_devices_that_share_its_attribute(self):
        apart = [device("gpu-0", numa=0), device("gpu-1", numa=1)]
        together = claim("c", {"count": 2}, constraints=[{"matchAttribute": f"{DRIVER}/numa"}])

        answers = fit(device_class(), *hosts(a=apart, b=gpus(2, numa=1), c=gpus(2)), together, P)

        assert answers == {"a": "devices", "b": "fits", "c": "devices"}

    def test_an_allocated_claim_keeps_its_next_pod_to_its_node(self):
        cluster = [*hosts(a=gpus(1), b=gpus(1)), *holding("c", "a", "gpu-0")]

        assert fit(device_class(), *cluster, P) == {"a": "fits", "b": "devices"}

    def test_of_two_pods_for_one_device_only_one_is_starved(self):
        pods = [refused(pod(name, **claiming(name)), "") for name in ("p", "q")]

        result = audit([device_class(), *hosts(a=gpus(1)), claim("p", {}), claim("q", {}), *pods])

        assert result.waiting == {"p": "starved", "q": "devices"}

    def test_a_class_serves_an_extended_resource_where_no_device_plugin_does(self):
        cluster = [*hosts(a=gpus(3), b=gpus(2)), node("plugin", gpus=2), *holding("one", "b", "gpu-0")]

        answers = fit(device_class(extendedResourceName=GPU), *cluster, pod("p", gpus=2))

        assert answers == {"a": "fits", "b": "devices", "plugin": "fits"}

    @pytest.mark.parametrize(
        ("its", "change"),
        [
            (claim("other", {}), "create the resource claim default/c"),
            (
                claim("c", {"deviceClassName": "tpu"}),
                "provide devices of the class tpu, or do without resource claim c",
            ),
            (terminating(claim("c", {})), "recreate the resource claim default/c"),
        ],
    )
    def test_a_broken_claim_is_named(self, its, change):
        assert explain([device_class(), *hosts(a=gpus(1)), its, P])["smallest_change"] == [change]

    def test_a_pod_whose_claim_is_not_made_yet_is_not_starved(self):
        waiting = pod("p", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])
        cluster = [device_class(), *hosts(a=gpus(1)), claim("other", {}), claim_template("t", {}), waiting]

        assert problem(cluster) == "no resource claim has been made yet from the template t"
        assert audit(cluster).findings == []


def test_replicas_share_a_verdict_only_while_their_claims_equal_their_template():
    def replica(name, count):
        made = pod(name, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])
        made = meta(made, uid=uid(made))
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid(made), "controller": True}
        statuses = [{"name": "gpu", "resourceClaimName": name}]
        its = meta(claim(name, {"count": count}), ownerReferences=[owner])
        return status(refused(made), resourceClaimStatuses=statuses), its

    cluster = [device_class(), *hosts(a=gpus(1)), claim_template("t", {"count": 2})]

    result = audit([*cluster, *replica("p0", 2), *replica("p1", 1), *replica("p2", 2)])

    assert result.waiting == {"p0": "devices", "p1": "starved", "p2": "devices"}


class TestSelectors:
    def answer(self, expression):
        gpu = device("gpu-0", memory="40Gi", model="a100", numa=1, shared=False)
        gpu["attributes"]["version"] = {"version": "550.1.0-rc.1"}
        its = claim("c", {"selectors": selectors(expression)})
        return fit(device_class(), *hosts(a=[gpu]), its, P)["a"]

    @pytest.mark.parametrize(
        ("expression", "holds"),
        [
            (f"{MEMORY} == quantity('40960Mi')", True),
            (f"{MEMORY}.isGreaterThan(quantity('43G'))", False),
            (f"{MEMORY}.add(quantity('1Ki')).asInteger() == 42949673984", True),
            (f"{MEMORY}.sub(42949672959).asApproximateFloat() == 1.0", True),
            (f"{ATTRIBUTES}.version.major() + {ATTRIBUTES}.version.minor() == 551", True),
            (f"isSemver('1.2') || isQuantity('1x') || {ATTRIBUTES}.version.patch() > 0", False),
            (f"{ATTRIBUTES}.version.isLessThan(semver('550.1.0'))", True),
            (f"{ATTRIBUTES}.version.compareTo(semver('550.1.0-rc.10')) >= 0", False),
            (f"cel.bind(own, {ATTRIBUTES}, own.numa == 1 && !own.shared)", True),
            (f"{ATTRIBUTES}.?fabric.orValue('none') == 'none'", True),
            (f"{ATTRIBUTES}['mo' + 'del'] == 'a100'", True),
            ("has(device.attributes['other.example.com'].model)", False),
        ],
    )
    def test_kubernetes_extensions(self, expression, holds):
        assert self.answer(expression) == ("fits" if holds else "devices")

    @pytest.mark.parametrize(
        "expression",
        [
            f"{ATTRIBUTES}.absent == 1",
            "url('https://example.com').getHost() == ''",
            "[1,2,3,4,5,6,7,8].all(a, " * 9 + "true" + ")" * 9,
        ],
        ids=["fails", "not modelled", "too costly"],
    )
    def test_what_cannot_be_evaluated_is_unknown(self, expression):
        assert self.answer(expression) == "unknown"

    def test_a_costly_claim_leaves_other_namespaces_their_answers(self):
        def asking(name, namespace, expression):
            its = claim(name, {"selectors": selectors(expression)}, namespace=namespace)
            return its, refused(pod(name, namespace=namespace, **claiming(name)), "")

        loops = f"{ATTRIBUTES}.all(a, {ATTRIBUTES}.all(b, {ATTRIBUTES}.all(c, a != b + c + '%d')))"
        noisy = [each for n in range(60) for each in asking(f"n{n}", "noisy", loops % n)]
        quiet = asking("p", "default", f"{ATTRIBUTES}.serial == 7")
        cards = [device(f"gpu-{n}", serial=n) for n in range(8)]

        waiting = audit([device_class(), *hosts(a=cards), *noisy, *quiet]).waiting

        assert waiting.pop("p") == "starved"
        assert "unknown" in waiting.values()


def test_a_pool_that_lacks_a_slice_is_unknown():
    cluster = [node("a"), device_slice("a", gpus(1), slices=2), *hosts(b=gpus(1))]

    assert fit(device_class(), *cluster, claim("c", {}), P) == {"a": "unknown", "b": "fits"}


class TestOrphanedClaims:
    HOLDER, HELD = holding("old", "a", "gpu-0")
    CLUSTER = device_class(), *hosts(a=gpus(1)), claim("c", {}), refused(P), HELD

    @pytest.mark.parametrize(
        "holder", [[], [finished(HOLDER)], [recreated(pod("old", node="a"))]], ids=["gone", "done", "new"]
    )
    def test_a_claim_that_outlives_its_pod_blocks_the_next(self, holder):
        result = audit([*self.CLUSTER, *holder])

        assert result.blocks == {"claim_orphan old on a": ["default/p"]}
        assert result.finding("claim_orphan", "level") == ("warning",)

    @pytest.mark.parametrize("holder", [HOLDER, terminating(HOLDER)], ids=["running", "terminating"])
    def test_a_claim_in_use_is_no_finding(self, holder):
        assert audit([*self.CLUSTER, holder]).findings == []

    def test_a_claim_reserved_for_another_kind_of_object_is_no_finding(self):
        other = [{"apiGroup": "example.com", "resource": "tasks", "name": "old", "uid": "1"}]

        assert audit([*self.CLUSTER[:-1], status(self.HELD, reservedFor=other)]).findings == []


def test_a_job_waits_for_the_devices_of_its_template():
    template = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "t"}]}
    cluster = [device_class(), *hosts(a=gpus(4)), *holding("one", "a", "gpu-0"), queue("a")]
    cluster += [claim_template("t", {"count": 2}), *submitted("train", 0, size=2, **template)]

    (job,) = audit(cluster).jobs.values()

    assert (job["reason"], job["can_ever_start"], job["starts_if_ended"]) == (
        "devices",
        True,
        ["default/one"],
    )
    assert job["requests"]["deviceclass.resource.kubernetes.io/gpu"] == 4
