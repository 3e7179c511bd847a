import pytest

from schedrift.cluster.api_resources import NODES
from schedrift.cluster.informer import Informer
from schedrift.model import Problem
from tests.harness.objects import node
from tests.unit.fakes import FakeApi, settle


@pytest.fixture
def api():
    return FakeApi(node("a"), node("b"))


@pytest.fixture
def changes():
    return []


@pytest.fixture
async def follow(api, clock, changes):
    started = []

    async def start():
        started.append(Informer(api.client(clock), NODES, changes.append))
        await settle()
        return started[-1]

    yield start
    for informer in started:
        await informer.stop()


def error(code):
    return {"type": "ERROR", "object": {"code": code, "message": "too old"}}


async def test_it_lists_and_then_watches_from_the_version_of_the_list(api, follow, changes):
    informer = await follow()
    api.put(node("c"))
    api.delete(node("a"))
    await settle()

    assert (list(informer.items), api.watched_from) == (["b", "c"], ["2"])
    assert [(each.key, each.new is None, each.version) for each in changes] == [
        ("c", False, 3),
        ("a", True, 4),
    ]


async def test_an_update_of_fields_that_we_do_not_keep_is_no_change(api, follow, changes):
    await follow()
    api.put(node("a", podCIDR="10.0.0.0/24"))
    await settle()

    assert changes == []


async def test_an_event_may_be_split_between_chunks(api, follow):
    informer = await follow()
    api.send("nodes", b'{"type": "ADDED", "object": {"metadata": ')
    api.send("nodes", b'{"name": "c"}}}\n')
    await settle()

    assert list(informer.items) == ["a", "b", "c"]


async def test_a_watch_that_ends_resumes_from_its_last_bookmark_with_no_list(api, clock, follow):
    await follow()
    api.send("nodes", {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "70"}}})
    await clock.advance(40)
    api.send("nodes", None)
    await settle()

    assert (api.watched_from, api.requests["list"]) == (["2", "70"], 1)


@pytest.mark.parametrize("event", [error(410), error(504), b"not JSON\n"], ids=["410", "504", "damaged"])
async def test_after_a_gap_it_lists_again_and_infers_what_it_missed(api, clock, follow, changes, event):
    informer = await follow()
    api.delete(node("a"), seen=False)
    api.send("nodes", event)
    await settle()
    assert informer.problem

    await clock.advance(1)

    assert (list(informer.items), informer.problem) == (["b"], None)
    assert [(each.key, each.inferred) for each in changes] == [("a", True)]


async def test_during_an_outage_it_keeps_its_objects_and_tries_at_least_every_5_seconds(api, clock, follow):
    informer = await follow()
    api.failures = [Problem("no route")] * 8
    api.send("nodes", Problem("no route"))
    await settle()
    for _ in range(8):
        await clock.advance(5)
        assert (list(informer.items), str(informer.problem)) == (["a", "b"], "no route")

    await clock.advance(5)

    assert (informer.problem, api.requests["list"]) == (None, 1)


async def test_a_missing_right_is_tried_ever_more_rarely_up_to_a_minute(api, clock, follow):
    api.failures = [403] * 12
    informer = await follow()
    for _ in range(11):
        await clock.advance(60)

    assert (informer.items, informer.tried.is_set()) == (None, True)
    assert clock.sleeps[0] <= 0.5
    assert 30 <= clock.sleeps[-1] <= 60


async def test_a_resource_that_is_no_longer_served_has_no_objects(api, follow):
    informer = await follow()
    api.send("nodes", error(404))
    await settle()

    assert (informer.is_unserved, informer.items) == (True, None)


async def test_a_fault_of_our_own_does_not_end_it(api, clock, follow):
    informer = await follow()
    api.delete(node("a"), seen=False)
    api.send("nodes", KeyError("a bug"))
    await settle()
    assert "failed in schedrift itself" in str(informer.problem)

    await clock.advance(1)

    assert (list(informer.items), informer.problem) == (["b"], None)


async def test_an_object_that_cannot_be_read_stops_no_other(api, follow):
    informer = await follow()
    api.put(node("odd", cpu="lots"))
    api.put(node("c"))
    await settle()

    assert (list(informer.items), informer.problem) == (["a", "b", "odd", "c"], None)
    assert informer.store.unreadable == {"odd": "'lots' is not a quantity"}
