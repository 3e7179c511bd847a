import json

import pytest

from schedrift.cluster.streamed_list import StreamedList

# The third has a list within it that looks like the list of items.
ITEMS = [
    {"metadata": {"name": "a"}},
    {"metadata": {"name": "b", "annotations": {"note": ',{"metadata":{'}}},
    {"metadata": {"name": "c"}, "parts": [{}, {"metadata": {}}]},
    {"metadata": {"name": "d"}},
]
TEXT = json.dumps({"metadata": {"resourceVersion": "7"}, "items": ITEMS}, separators=(",", ":")).encode()


@pytest.mark.parametrize("size", [1, 14, 15, 40, 100, 1000])
def test_the_items_are_the_same_however_the_bytes_arrive(size):
    reply = StreamedList()

    pages = [*(reply.feed(TEXT[start : start + size]) for start in range(0, len(TEXT), size)), reply.finish()]

    assert [json.loads(bytes(item)) for page in pages for item in page.items or ()] == ITEMS
    assert pages[-1].metadata.resource_version == "7"


def test_a_list_that_is_cut_off_is_refused():
    reply = StreamedList()
    reply.feed(TEXT[:-2])

    with pytest.raises(ValueError, match="truncated"):
        reply.finish()
