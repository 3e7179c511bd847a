"""Cuts one long list of nodes or pods into pages as it arrives, so that it is never held whole."""

from schedrift.cluster.decode.wire import ListMetadata, Page
from schedrift.text.nesting import decode_json

_ITEMS = b'"items":['
# A string cannot hold these bytes, since its quotes are escaped.
_NEXT_ITEM = b',{"metadata":{'


class StreamedList:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Page:
        """The items that are now whole."""
        self._buffer += chunk
        start = self._buffer.find(_ITEMS) + len(_ITEMS)
        if (end := self._buffer.rfind(_NEXT_ITEM, max(start, len(self._buffer) - len(chunk)))) > 0:
            try:
                page = decode_json(b"".join((memoryview(self._buffer)[:end], b"]}")), Page)
            except ValueError:
                pass  # The cut fell inside an item. A later one will not.
            else:
                del self._buffer[start : end + 1]
                return page
        return Page(ListMetadata())

    def finish(self) -> Page:
        return decode_json(bytes(self._buffer), Page)
