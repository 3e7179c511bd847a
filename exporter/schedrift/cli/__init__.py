"""The command line."""

import functools
import importlib
import inspect
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from cyclopts import App, CycloptsError

import schedrift
from schedrift.cli.options import SchedulerFlags, scheduler_flags
from schedrift.cli.runtime import Stopped, defer_full_collections
from schedrift.framework import Integration, Registry
from schedrift.integrations import INTEGRATIONS
from schedrift.model import Problem
from schedrift.model.words import printable

COULD_NOT_AUDIT = 2

# Each command has its module here. Only the one that runs is imported, so that it starts quickly.
_COMMANDS = {
    "demo": "serve",
    "audit": "audit",
    "explain": "explain",
    "queues": "explain",
    "heal": "heal",
    "serve": "serve",
    "relay": "serve",
    "capture": "audit",
    "secrets": "secrets",
}


def main(arguments: Sequence[str] | None = None, integrations: Sequence[Integration] = INTEGRATIONS) -> int:
    defer_full_collections()
    is_plugin = Path(sys.argv[0]).name == "kubectl-schedrift"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 in any locale.
    words = sys.argv[1:] if arguments is None else arguments
    try:
        wanted = [word for word in words[:1] if word in _COMMANDS]
        app = application("kubectl schedrift" if is_plugin else "schedrift", integrations, wanted)
        code = app(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (Problem, CycloptsError) as problem:
        print(f"schedrift: {printable(str(problem))}", file=sys.stderr)
        return COULD_NOT_AUDIT
    except KeyboardInterrupt:
        return 130
    except Stopped:
        return 143
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return int(code or 0)


def application(
    name: str = "schedrift", integrations: Sequence[Integration] = INTEGRATIONS, wanted: Sequence[str] = ()
) -> App:
    """If no command is `wanted`, it has them all."""
    flags, wanted = scheduler_flags(Registry(integrations)), wanted or [*_COMMANDS]
    app = App(
        name=name,
        help="Holds a Kubernetes scheduler's cache against the live cluster. "
        "Each flag but --apply can also be set as a variable: "
        "--web.listen-address as SCHEDRIFT_WEB_LISTEN_ADDRESS.",
        version=lambda: f"schedrift {schedrift.__version__}",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )

    def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
        """Print a completion script for the shell."""
        print(app.generate_completion(prog_name="schedrift", shell=shell))

    commands = [getattr(importlib.import_module(f"{__name__}.{_COMMANDS[word]}"), word) for word in wanted]
    for position, command in enumerate([*commands, completion]):
        app.command(_with_flags(command, flags), sort_key=position)
    return app


def _with_flags(command: Callable[..., object], flags: type[SchedulerFlags]) -> Callable[..., object]:
    """cyclopts reads flags from a signature, so each command gets one with this registry's flags."""
    signature = inspect.signature(command)
    if "schedulers" not in signature.parameters:
        return command

    @functools.wraps(command)
    def run(*arguments: object, **given: object) -> object:
        return command(*arguments, **{"schedulers": flags(), **given})

    parameters = dict(signature.parameters)
    parameters["schedulers"] = parameters["schedulers"].replace(annotation=flags, default=flags())
    run.__signature__ = signature.replace(parameters=[*parameters.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "schedulers": flags}
    return run
