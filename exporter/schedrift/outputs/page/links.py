"""Makes a link of each job, pod, queue and node that a sentence names."""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from schedrift.model import words
from schedrift.outputs.page.wording import clipped

_NAMED = re.compile(f"(?P<key>{words.KEY})|{words.QUEUES}|" + r"(?<![\w./=-])[\w.-]*\w(?![\w/=-])")
_LINK = Markup('<a href="{}/{}/{}">{}</a>')


class Links(NamedTuple):
    root: str
    nodes: Container[str]
    queues: Container[str]
    is_work: Callable[[str], bool]

    def to(self, sort: str, name: str) -> Markup:
        return _LINK.format(self.root, sort, quote(clipped(name), errors="replace"), clipped(name))

    def queue(self, name: str) -> str:
        return self.to("queues", name) if name in self.queues else clipped(name, 100)

    def __call__(self, text: str, most: int = 1000) -> Markup:
        return Markup().join(self._parts(clipped(text, most)))

    def _parts(self, text: str) -> Iterator[str]:
        end = 0
        for found in _NAMED.finditer(text):
            if linked := self._linked(found):
                yield from (text[end : found.start()], linked)
                end = found.end()
        yield text[end:]

    def _linked(self, found: re.Match[str]) -> str:
        if found["key"]:
            return self.to("jobs", found[0]) if self.is_work(found[0]) else ""
        if found["queues"]:
            return found["lead"] + Markup(", ").join(map(self.queue, found["queues"].split(", ")))
        return self.to("nodes", found[0]) if found[0] in self.nodes else ""
