"""The command line."""

import functools
import inspect
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from cyclopts import App, CycloptsError

from schedrift import __version__
from schedrift.cli.assembly import Stopped
from schedrift.cli.audit import audit, capture
from schedrift.cli.explain import explain
from schedrift.cli.heal import heal
from schedrift.cli.options import SchedulerFlags, scheduler_flags
from schedrift.cli.serve import demo, relay, serve
from schedrift.framework import Integration, Registry
from schedrift.integrations import INTEGRATIONS
from schedrift.model import Problem
from schedrift.model.words import printable

COULD_NOT_AUDIT = 2


def main(arguments: Sequence[str] | None = None, integrations: Sequence[Integration] = INTEGRATIONS) -> int:
    is_plugin = Path(sys.argv[0]).name == "kubectl-schedrift"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 in any locale.
    try:
        code = _app(
            "kubectl schedrift" if is_plugin else "schedrift", scheduler_flags(Registry(integrations))
        )(arguments, exit_on_error=False, print_error=False)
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


def _app(name: str, flags: type[SchedulerFlags]) -> App:
    app = App(
        name=name,
        help="Holds a Kubernetes scheduler's cache against the live cluster. "
        "Each flag but --apply can also be set as a variable: "
        "--web.listen-address as SCHEDRIFT_WEB_LISTEN_ADDRESS.",
        version=f"schedrift {__version__}",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )

    def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
        """Print a completion script for the shell."""
        print(app.generate_completion(prog_name="schedrift", shell=shell))

    commands: list[Callable[..., object]] = [demo, audit, explain, heal, serve, relay, capture, completion]
    for position, command in enumerate(commands):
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
