"""Would the pod `p` fit? One class a rule, with the cases that other tools have got wrong."""

import pytest

from tests.harness.objects import GPU, HOSTNAME, ZONE, container, namespace, node, pod, resource
from tests.offline.kit.cli import explain, fit
from tests.offline.kit.shapes import (
    app,
    away_from,
    beside,
    expression,
    finished,
    init,
    meta,
    nominated,
    on_nodes,
    owned_by,
    pinned_to,
    refused,
    resizing,
    sidecar,
    spread,
    taint,
    terminating,
    tolerate,
    uid,
    zoned,
)

ZONES = zoned("a", "a"), zoned("b", "b")


class TestRequests:
    @pytest.mark.parametrize(
        ("spec", "millicores"),
        [
            pytest.param(
                {"initContainers": [sidecar("s", 1), init("i", 2)]}, 3000, id="init beside a sidecar"
            ),
            pytest.param(
                {"initContainers": [init("i", 2), sidecar("s", 1)]}, 2000, id="init before a sidecar"
            ),
            pytest.param({"initContainers": [init("i", 2), init("j", 3)]}, 3000, id="the largest init"),
            pytest.param({"overhead": {"cpu": "250m"}}, 1250, id="overhead"),
            pytest.param({"resources": {"requests": {"cpu": "4"}}}, 4000, id="pod-level"),
            pytest.param(
                {"resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "250m"}},
                4250,
                id="overhead after pod-level",
            ),
            pytest.param({"resources": {"requests": {"memory": "1Gi"}}}, 1000, id="pod-level memory only"),
            pytest.param({"containers": [init("a", "0.0015"), init("b", "1e0")]}, 1002, id="rounded up"),
        ],
    )
    def test_a_pod_with_one_cpu_in_containers_needs_exactly(self, spec, millicores):
        nodes = node("enough", cpu=f"{millicores}m"), node("short", cpu=f"{millicores - 1}m")

        assert fit(*nodes, pod("p", cpu=1, **spec)) == {"enough": "fits", "short": "resources"}

    def test_pod_level_requests_leave_devices_to_the_containers(self):
        p = pod("p", gpus=1, resources={"requests": {"cpu": "1"}})

        assert fit(node("cpu"), node("gpu", gpus=1), p) == {"cpu": "resources", "gpu": "fits"}

    @pytest.mark.parametrize(
        ("resident", "verdict"),
        [
            pytest.param(
                resizing(pod("a", cpu=4, node="n"), 1, "Deferred"), "resources", id="deferred growth"
            ),
            pytest.param(
                resizing(pod("a", cpu=4, node="n"), 1, "Infeasible"), "fits", id="infeasible growth"
            ),
            pytest.param(resizing(pod("a", cpu=1, node="n"), 3), "resources", id="unfinished shrink"),
            pytest.param(finished(pod("a", cpu=4, node="n")), "fits", id="succeeded"),
            pytest.param(finished(pod("a", cpu=4, node="n"), "Failed"), "fits", id="failed"),
            pytest.param(terminating(pod("a", cpu=4, node="n")), "resources", id="terminating"),
            pytest.param(pod("a", cpu=4, node="n", scheduler="other"), "resources", id="another scheduler's"),
        ],
    )
    def test_what_a_resident_leaves_of_four_cpus_for_a_pod_of_two(self, resident, verdict):
        assert fit(node("n", cpu=4), resident, pod("p", cpu=2)) == {"n": verdict}

    def test_a_pod_that_requests_nothing_still_needs_a_slot(self):
        cluster = (
            node("full", pods=1),
            pod("a", node="full"),
            node("busy", cpu=1),
            pod("b", cpu=2, node="busy"),
        )

        assert fit(*cluster, pod("p", cpu=None)) == {"full": "resources", "busy": "fits"}

    def test_room_does_not_wrap_round_on_an_overcommitted_node(self):
        assert fit(node("n", gpus=6), pod("a", gpus=8, node="n"), pod("p", gpus=6)) == {"n": "resources"}

    def test_a_device_that_turned_unhealthy_is_pointed_out(self):
        n = node("n", gpus=2)
        n["status"]["allocatable"][GPU] = "1"

        (ground,) = explain([n, pod("a", gpus=1, node="n"), pod("p", gpus=1)])["refused"]["n"]

        assert ground["message"] == "needs 1 nvidia.com/gpu, 0 free (1 of its capacity not allocatable)"

    @pytest.mark.parametrize(("priority", "verdict"), [(9, "resources"), (10, "resources"), (11, "fits")])
    def test_a_nominee_keeps_its_room_from_all_who_do_not_outrank_it(self, priority, verdict):
        nominee = nominated(pod("nominee", cpu=3, priority=10), "n")

        assert fit(node("n"), nominee, pod("p", cpu=3, priority=priority)) == {"n": verdict}


class TestNodeAffinity:
    @pytest.mark.parametrize(
        ("requirement", "accepted"),
        [
            (("In", "8", "x"), ["8"]),
            (("NotIn", "8"), ["10", "8.5", "none"]),
            (("Exists",), ["10", "8", "8.5"]),
            (("DoesNotExist",), ["none"]),
            (("Gt", "8"), ["10"]),
            (("Lt", "10"), ["8"]),
        ],
        ids=str,
    )
    def test_each_operator(self, requirement, accepted):
        nodes = [node("none"), *(node(size, labels={"size": size}) for size in ("8", "10", "8.5"))]
        p = pod("p", affinity=on_nodes([expression("size", *requirement)]))

        assert explain([*nodes, p])["fits"] == accepted

    def test_any_one_term_is_enough(self):
        affinity = on_nodes([expression(ZONE, "In", "x")], [expression(ZONE, "In", "b")])

        assert fit(*ZONES, pod("p", affinity=affinity)) == {"a": "node_affinity", "b": "fits"}

    def test_an_empty_term_matches_no_node(self):
        assert fit(node("n"), pod("p", affinity=on_nodes([]))) == {"n": "node_affinity"}

    def test_a_node_selector_must_hold_as_well(self):
        p = pod("p", nodeSelector={ZONE: "a"}, affinity=on_nodes([expression(ZONE, "In", "b")]))

        assert fit(*ZONES, p) == {"a": "node_affinity", "b": "node_affinity"}

    @pytest.mark.parametrize(("cpu", "change"), [(1, "free 1 CPU on n1"), (5, "give n1 another 5 CPUs")])
    def test_no_other_node_helps_a_pod_that_is_pinned_to_a_full_one(self, cpu, change):
        p = owned_by("DaemonSet", pod("p", cpu=cpu, affinity=pinned_to("n1")))
        cluster = [node("n1"), node("n2", cpu=8), pod("a", cpu=4, node="n1"), p]

        assert fit(*cluster) == {"n1": "resources", "n2": "node_affinity"}
        assert explain(cluster)["smallest_change"] == [change]


class TestTaints:
    @pytest.mark.parametrize(
        ("effect", "tolerations", "verdict"),
        [
            ("PreferNoSchedule", [], "fits"),
            ("NoSchedule", [], "taint"),
            ("NoSchedule", [{"key": "dedicated", "value": "ml"}], "fits"),
            ("NoSchedule", [{"key": "dedicated", "value": "web"}], "taint"),
            ("NoExecute", [tolerate("", effect="NoSchedule")], "taint"),
            ("NoExecute", [tolerate("")], "fits"),
            ("NoExecute", [tolerate(effect="NoExecute", tolerationSeconds=30)], "fits"),
        ],
        ids=str,
    )
    def test_tolerations(self, effect, tolerations, verdict):
        n = node("n", taints=[taint(effect=effect, value="ml")])

        assert fit(n, pod("p", tolerations=tolerations)) == {"n": verdict}

    @pytest.mark.parametrize(
        ("key", "verdict"), [("other", "cordoned"), ("node.kubernetes.io/unschedulable", "fits")]
    )
    def test_a_cordon_can_be_tolerated(self, key, verdict):
        assert fit(node("n", unschedulable=True), pod("p", tolerations=[tolerate(key)])) == {"n": verdict}


class TestHostPorts:
    HELD = ({"containerPort": 80, "hostPort": 80, "hostIP": "10.0.0.1"},)

    @pytest.mark.parametrize(
        "holder",
        [{"containers": [container(ports=HELD)]}, {"initContainers": [sidecar("s", 1, ports=HELD)]}],
        ids=["container", "sidecar"],
    )
    @pytest.mark.parametrize(
        ("wanted", "verdict"),
        [
            ({}, "host_port"),
            ({"hostIP": "0.0.0.0"}, "host_port"),
            ({"hostIP": "10.0.0.1"}, "host_port"),
            ({"hostIP": "10.0.0.2"}, "fits"),
            ({"protocol": "UDP"}, "fits"),
            ({"hostPort": 0}, "fits"),
        ],
        ids=str,
    )
    def test_a_clash_takes_port_protocol_and_address(self, holder, wanted, verdict):
        p = pod("p", containers=[container(ports=[{"containerPort": 80, "hostPort": 80} | wanted])])

        assert fit(node("n"), pod("q", node="n", **holder), p) == {"n": verdict}

    def test_a_plain_init_container_holds_no_port(self):
        q = pod("q", node="n", initContainers=[container("i", ports=self.HELD)])

        assert fit(node("n"), q, pod("p", containers=[container(ports=self.HELD)])) == {"n": "fits"}


class TestSpread:
    def test_a_crowded_zone_and_a_node_without_one_are_refused(self):
        p = app("p", topologySpreadConstraints=spread("web"))

        assert fit(*ZONES, node("n"), app("q", node="a"), p) == {
            "a": "topology_spread",
            "b": "fits",
            "n": "topology_spread",
        }

    @pytest.mark.parametrize(
        ("peer", "fields"),
        [
            pytest.param(terminating(app("q", node="a")), {}, id="terminating"),
            pytest.param(app("q", node="a", namespace="other"), {}, id="another namespace"),
            pytest.param(app("q", node="a"), {"labelSelector": None}, id="no selector"),
            pytest.param(app("q", node="a"), {"whenUnsatisfiable": "ScheduleAnyway"}, id="only a wish"),
        ],
    )
    def test_peers_that_do_not_count(self, peer, fields):
        p = app("p", topologySpreadConstraints=spread("web", **fields))

        assert fit(*ZONES, peer, meta(peer, name="r"), p) == {"a": "fits", "b": "fits"}

    @pytest.mark.parametrize(
        ("peer", "in_a"), [(pod("q", node="a"), "fits"), (nominated(pod("q"), "a"), "topology_spread")]
    )
    def test_an_empty_selector_counts_nominees_but_no_bound_pod(self, peer, in_a):
        p = pod("p", topologySpreadConstraints=spread("web", labelSelector={}))

        assert fit(*ZONES, peer, p) == {"a": in_a, "b": "fits"}

    @pytest.mark.parametrize(("keys", "zones"), [(["hash"], ["b"]), ([], ["a"])])
    def test_match_label_keys_count_only_the_new_replicas_of_a_rollout(self, keys, zones):
        old = [app(name, node="b", labels={"hash": "old"}) for name in ("old-1", "old-2")]
        p = app("p", labels={"hash": "new"}, topologySpreadConstraints=spread("web", matchLabelKeys=keys))

        assert explain([*ZONES, *old, app("new", node="a", labels={"hash": "new"}), p])["fits"] == zones

    @pytest.mark.parametrize(("domains", "verdict"), [(2, "fits"), (3, "topology_spread")])
    def test_min_domains(self, domains, verdict):
        p = app("p", topologySpreadConstraints=spread("web", minDomains=domains))

        assert fit(*ZONES, app("q", node="a"), app("r", node="b"), p) == {"a": verdict, "b": verdict}

    @pytest.mark.parametrize(
        ("policy", "verdict"), [({}, "topology_spread"), ({"nodeTaintsPolicy": "Honor"}, "fits")]
    )
    def test_a_tainted_node_is_a_domain_unless_taints_are_honoured(self, policy, verdict):
        p = app("p", topologySpreadConstraints=spread("web", HOSTNAME, **policy))

        assert fit(node("n1"), node("n2", taints=[taint()]), app("q", node="n1"), p) == {
            "n1": verdict,
            "n2": "taint",
        }

    @pytest.mark.parametrize(
        ("policy", "verdict"), [({}, "fits"), ({"nodeAffinityPolicy": "Ignore"}, "topology_spread")]
    )
    def test_an_unselected_node_is_no_domain_unless_affinity_is_ignored(self, policy, verdict):
        p = app("p", nodeSelector={ZONE: "a"}, topologySpreadConstraints=spread("web", **policy))

        assert fit(*ZONES, app("q", node="a"), p) == {"a": verdict, "b": "node_affinity"}


class TestPodAffinity:
    def test_a_pod_must_join_its_peer(self):
        p = pod("p", affinity=beside("db"))

        assert fit(*ZONES, app("q", "db", node="b"), p) == {"a": "pod_affinity", "b": "fits"}

    def test_the_first_pod_of_a_group_fits_wherever_a_peer_could_follow(self):
        p = app("p", affinity=beside("web"))

        assert fit(zoned("a", "a"), node("zoneless"), p) == {"a": "fits", "zoneless": "pod_affinity"}

    @pytest.mark.parametrize(
        "pods",
        [
            pytest.param((app("q", node="a"), pod("p", affinity=away_from("web"))), id="p avoids q"),
            pytest.param((pod("q", node="a", affinity=away_from("web")), app("p")), id="q avoids p"),
        ],
    )
    def test_anti_affinity_holds_in_both_directions(self, pods):
        assert fit(*ZONES, *pods) == {"a": "pod_anti_affinity", "b": "fits"}

    @pytest.mark.parametrize(
        ("own", "others", "in_a"),
        [
            ({}, [], "fits"),
            (away_from("db"), [], "pod_anti_affinity"),
            ({}, [pod("r", node="b", affinity=away_from("web"))], "pod_anti_affinity"),
        ],
        ids=["no rule concerns the pod", "it has one of its own", "a bound pod avoids it"],
    )
    def test_a_nominees_anti_affinity_counts_only_beside_another(self, own, others, in_a):
        nominee = nominated(pod("q", affinity=away_from("web")), "a")

        assert fit(*ZONES, nominee, *others, app("p", affinity=own))["a"] == in_a

    def test_a_waiting_pods_selector_that_only_excludes_reaches_every_namespace_as_in_1_34(self):
        not_red = {"matchExpressions": [expression("team", "NotIn", "red")]}
        cluster = node("n"), namespace("ml", {"team": "red"}), app("q", node="n", namespace="ml")

        assert fit(*cluster, pod("p", affinity=away_from("web", namespaceSelector=not_red))) == {
            "n": "pod_anti_affinity"
        }

    @pytest.mark.parametrize(
        ("reach", "namespaces", "verdict"),
        [
            ({}, [], "fits"),
            ({"namespaces": ["ml"]}, [], "pod_anti_affinity"),
            ({"namespaceSelector": {}}, [], "pod_anti_affinity"),
            ({"namespaceSelector": {"matchLabels": {"team": "t"}}}, [{"team": "t"}], "pod_anti_affinity"),
            ({"namespaceSelector": {"matchLabels": {"team": "t"}}}, [{"team": "u"}], "fits"),
            ({"namespaceSelector": {"matchLabels": {"team": "t"}}}, [], "unknown"),
        ],
        ids=str,
    )
    def test_a_rival_in_another_namespace(self, reach, namespaces, verdict):
        saved = [namespace("ml", labels) for labels in namespaces]
        pods = app("q", node="n", namespace="ml"), pod("p", affinity=away_from("web", **reach))

        assert fit(node("n"), *saved, *pods) == {"n": verdict}


def claim(name="data", volume=None, **spec):
    bound = {"pv.kubernetes.io/bind-completed": "yes"} if volume else None
    return resource(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace="default",
        annotations=bound,
        spec={"volumeName": volume, **spec} if volume else spec,
        status={"phase": "Bound" if volume else "Pending"},
    )


def volume(name="disk", labels=None, **spec):
    return resource("v1", "PersistentVolume", name, labels=labels, spec=spec)


def storage_class(mode):
    return resource("storage.k8s.io/v1", "StorageClass", "fast", volumeBindingMode=mode)


def mounting(name, **keywords):
    return pod(name, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}], **keywords)


def attach_limit(name, count):
    drivers = [{"name": "ebs", "nodeID": name, "allocatable": {"count": count}}]
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


IN_ZONE_B = {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", "b")]}]}}
NAMED_B = {"required": {"nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", "b")]}]}}
BOUND, UNBOUND = claim(volume="disk"), claim(storageClassName="fast")
VOLUMES = {
    "reachable everywhere": ([BOUND, volume()], "fits", "fits"),
    "with node affinity": ([BOUND, volume(nodeAffinity=IN_ZONE_B)], "volume", "fits"),
    "with matchFields, which are ignored": ([BOUND, volume(nodeAffinity=NAMED_B)], "fits", "fits"),
    "with a zone label": ([BOUND, volume(labels={ZONE: "b__c"})], "volume", "fits"),
    "no such claim": ([claim("other")], "volume", "volume"),
    "no such volume": ([BOUND, volume("other")], "volume", "volume"),
    "a claim being deleted": ([terminating(BOUND), volume()], "volume", "volume"),
    "unbound, though due": ([UNBOUND, storage_class("Immediate")], "volume", "volume"),
    "for one pod, and taken": (
        [claim(volume="disk", accessModes=["ReadWriteOncePod"]), volume(), mounting("q", node="a")],
        "volume",
        "volume",
    ),
    "yet to be provisioned": ([UNBOUND, storage_class("WaitForFirstConsumer")], "unknown", "unknown"),
    "claims not saved": ([], "unknown", "unknown"),
    "volumes not saved": ([BOUND], "unknown", "unknown"),
    "already attached, at the limit": (
        [
            BOUND,
            volume(csi={"driver": "ebs"}),
            attach_limit("a", 1),
            attach_limit("b", 1),
            mounting("q", node="a"),
        ],
        "fits",
        "fits",
    ),
}


@pytest.mark.parametrize(("storage", "in_a", "in_b"), VOLUMES.values(), ids=VOLUMES)
def test_volumes(storage, in_a, in_b):
    assert fit(*ZONES, *storage, mounting("p")) == {"a": in_a, "b": in_b}


@pytest.mark.parametrize(
    ("disk", "in_a"), [(volume(nodeAffinity=IN_ZONE_B), "volume"), (volume(labels={ZONE: "b"}), "fits")]
)
def test_an_ephemeral_volume_is_held_to_its_node_affinity_but_not_to_its_zone_label(disk, in_a):
    p = pod("p", volumes=[{"name": "scratch", "ephemeral": {}}])
    scratch = meta(claim("p-scratch", "disk"), ownerReferences=[{"uid": uid(p), "controller": True}])

    assert fit(*ZONES, scratch, disk, p) == {"a": in_a, "b": "fits"}


@pytest.mark.parametrize(
    ("storage", "in_a"),
    [(UNBOUND, "resources"), (BOUND, "fits")],
    ids=["being made", "made"],
)
def test_a_pod_holds_its_room_against_any_priority_while_its_volume_is_made(storage, in_a):
    notes = storage["metadata"].get("annotations", {}) | {"volume.kubernetes.io/selected-node": "a"}
    cluster = [meta(storage, annotations=notes), storage_class("WaitForFirstConsumer"), mounting("q", cpu=3)]

    assert fit(*ZONES, *cluster, pod("p", cpu=3, priority=10)) == {"a": in_a, "b": "fits"}


def test_a_pod_that_does_not_fit_its_claims_node_holds_no_room_there():
    stale = meta(UNBOUND, annotations={"volume.kubernetes.io/selected-node": "a"})
    cluster = [stale, storage_class("WaitForFirstConsumer"), mounting("q", cpu=5)]

    assert fit(*ZONES, *cluster, pod("p", cpu=3)) == {"a": "fits", "b": "fits"}


@pytest.mark.parametrize(("cpu", "verdict"), [(1, "fits"), (2, "unknown")])
def test_a_nominee_under_another_scheduler_name_may_be_a_second_profiles(cpu, verdict):
    nominee = nominated(pod("q", cpu=3, scheduler="second"), "n")

    assert fit(node("n"), nominee, pod("p", cpu=cpu)) == {"n": verdict}


@pytest.mark.parametrize(("lacking", "verdict"), [("cpu", "resources"), ("memory", "fits")])
def test_an_older_scheduler_shuns_a_node_overcommitted_in_what_the_pod_does_not_request(lacking, verdict):
    p = refused(pod("p", cpu=None, memory="1Gi"), f"0/1 nodes are available: 1 Insufficient {lacking}.")

    assert fit(node("n"), pod("q", cpu=5, node="n"), p) == {"n": verdict}


def test_a_device_claim_is_unknown_wherever_no_other_rule_refuses():
    p = pod("p", cpu=2, resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])

    assert fit(node("big"), node("small", cpu=1), p) == {"big": "unknown", "small": "resources"}
    assert explain([node("big"), p])["verdict"] == "unknown"
