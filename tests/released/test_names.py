"""The Python names of a release are those that its own tests and benchmark import."""

import ast
import json
import os
import subprocess
import sys

DESCRIBE = """
import enum, inspect, json, sys
described = {}
for module, name in json.loads(sys.argv[1]):
    thing = getattr(__import__(module, fromlist=[name]), name)
    members, positions = [], []
    if inspect.isclass(thing):
        members = [each for each in dir(thing) if not each.startswith("_")]
    if isinstance(thing, enum.EnumType):
        members += [each.value for each in thing]
    elif callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        parameters = inspect.signature(thing).parameters.values()
        members += [each.name for each in parameters if each.kind != each.POSITIONAL_ONLY]
        positions = [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]
    described[f"{module}.{name}"] = members, positions
print(json.dumps(described))
"""


def test_each_keeps_its_members_and_arguments(release, released_code):
    files = [*release.glob("tests/**/*.py"), *release.glob("bench/*.py")]
    imports = (
        node
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom)
    )
    names = {
        (node.module, each.name)
        for node in imports
        if node.module.startswith("schedrift")
        for each in node.names
    }
    command = [sys.executable, "-c", DESCRIBE, json.dumps([("schedrift", "__version__"), *names])]

    then, now = (
        json.loads(subprocess.check_output(command, env=os.environ | env)) for env in (released_code, {})
    )

    assert len(then) == 25
    for name, (members, positions) in then.items():
        assert set(members) - set(now[name][0]) == set(), name
        assert now[name][1][: len(positions)] == positions, name
