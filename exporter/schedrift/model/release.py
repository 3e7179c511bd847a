"""Releases of Kubernetes."""

import re

# These are the major and the minor number.
Release = tuple[int, int]

NEWEST_KNOWN: Release = (1, 37)


def release_of(version: str) -> Release | None:
    found = re.match(r"v(\d{1,4})\.(\d{1,4})", version)
    return (int(found[1]), int(found[2])) if found else None
