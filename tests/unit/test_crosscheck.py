"""Our own watch against direct reads."""

from functools import partial
from types import SimpleNamespace

import pytest

from schedrift.cluster.api_resources import NODES, PODS
from schedrift.cluster.change_log import ChangeLog
from schedrift.cluster.crosscheck import Crosscheck
from schedrift.cluster.informer import Informer
from schedrift.model import Cluster, Fact, Subject
from tests.harness.objects import node, pod
from tests.unit.fakes import FakeApi, settle

NODE, POD, ON_NODE = Fact(Subject.NODE, "n"), Fact(Subject.POD, "default/p"), Fact(Subject.PODS_ON_NODE, "n")


@pytest.fixture
def api():
    return FakeApi(node("n"), pod("p", node="n"))


@pytest.fixture
async def ours(api, clock):
    client, log, informers = api.client(clock), ChangeLog(clock), {}
    crosscheck = Crosscheck(client, informers, log)

    def note(resource, change):
        crosscheck.note(resource, change)
        (log.note_node if resource == NODES else log.note_pod)(change)

    async def verify(*facts):
        cluster = Cluster(dict(informers[NODES].items), dict(informers[PODS].items))
        return await crosscheck.verify(facts, cluster, clock.now)

    async def spot_check(after=0):
        await clock.advance(after)
        await crosscheck.spot_check()
        await settle()
        return dict(client.stats.repairs)

    informers.update(
        {resource: Informer(client, resource, partial(note, resource)) for resource in (NODES, PODS)}
    )
    await settle()
    yield SimpleNamespace(verify=verify, spot_check=spot_check, nodes=informers[NODES])
    for informer in informers.values():
        await informer.stop()


async def test_a_sound_view_agrees_and_is_never_listed_again(ours):
    assert await ours.verify(NODE, POD, ON_NODE) == {NODE, POD, ON_NODE}
    assert [await ours.spot_check(after=30) for _ in range(3)] == [{}, {}, {}]


async def test_what_we_missed_is_not_agreed_on(api, ours):
    api.delete(pod("p"), seen=False)

    assert await ours.verify(NODE, POD, ON_NODE) == {NODE}


async def test_a_missed_update_is_repaired_once_it_can_no_longer_be_on_its_way(api, ours):
    api.put(node("n", unschedulable=True), seen=False)
    await ours.verify(NODE)

    assert await ours.spot_check(after=3) == {}
    assert await ours.spot_check(after=0.1) == {"nodes": 1}
    assert ours.nodes.items["n"].cordoned


async def test_an_event_that_was_only_late_causes_no_list(api, clock, ours):
    api.put(node("n", unschedulable=True), seen=False)
    await ours.verify(NODE)
    clock.now = 1
    api.put(node("n", unschedulable=True))

    assert await ours.spot_check(after=10) == {}


async def test_a_missed_creation_shows_in_the_count(api, ours):
    api.put(node("new"), seen=False)
    await ours.spot_check()

    assert await ours.spot_check(after=4) == {"nodes": 1}
    assert list(ours.nodes.items) == ["n", "new"]


async def test_objects_that_came_after_the_count_do_not_refute_it(api, ours):
    await ours.spot_check()
    api.put(node("new"))

    assert await ours.spot_check(after=4) == {}


async def test_an_audit_makes_at_most_250_reads(api, ours):
    facts = [Fact(Subject.POD, f"default/gone-{number}") for number in range(300)]

    assert await ours.verify(*facts) == set(facts[:250])
    assert api.requests["get"] == 250


async def test_many_nodes_are_read_with_one_list(api, ours):
    facts = [Fact(Subject.NODE, f"gone-{number}") for number in range(51)]
    lists = api.requests["list"]

    assert await ours.verify(*facts) == set(facts)
    assert (api.requests["list"] - lists, api.requests["get"]) == (1, 0)


async def test_a_name_from_a_dump_cannot_steer_a_request(api, ours):
    await ours.verify(Fact(Subject.POD, "default/../../secrets/x"))

    assert api.requests["get"] == 0
