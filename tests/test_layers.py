"""import-linter keeps the core from importing a system. This keeps it from knowing one by name."""

import re
from pathlib import Path

import schedrift
from schedrift.integrations import INTEGRATIONS

SOURCE = Path(schedrift.__file__).parent


def test_the_core_names_no_system():
    names = re.compile("|".join(each.name.replace("-", ".") for each in INTEGRATIONS), re.IGNORECASE)
    core = [
        path
        for path in SOURCE.rglob("*.py")
        if path.relative_to(SOURCE).parts[0] not in ("cli", "integrations")
    ]

    assert len(core) > 100
    assert [path.name for path in core if names.search(path.read_text())] == []
