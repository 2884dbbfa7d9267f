"""What every command shares: its common options, its reply, and how an error ends it."""

import inspect
import json
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from rich.console import RenderableType

from evalcore.cli.progress import QuietConsole, StatusLine, discard
from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError, disk_error
from evalcore.core.settings import Settings, load_settings, workspace_folder
from evalcore.core.text import listing, storable
from evalcore.evals.reports.terminal import plain

if TYPE_CHECKING:
    from evalcore.workspace.suite import Suite

WIDTH_IN_A_LOG = 120


@dataclass(frozen=True)
class CommandResult:
    """What a command prints, and its exit code.

    `document` is printed with `--json`, and `shown` without. Strings are never markup.
    """

    document: Any
    shown: Sequence[RenderableType]
    exit_code: int = 0
    afterwards: Callable[[], None] = lambda: None


@dataclass
class Invocation:
    """One call of a command. Its fields are the options that every command takes."""

    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False
    workspace: Annotated[
        Path | None,
        typer.Option(envvar="EVALCORE_WORKSPACE", help="The folder of state [default: .evalcore]."),
    ] = None
    suite_name: Annotated[
        str, typer.Option("--suite", envvar="EVALCORE_SUITE", help="The suite to work in.")
    ] = "default"
    config: Annotated[
        Path | None,
        typer.Option(envvar="EVALCORE_CONFIG", help="The settings [default: evalcore.toml]."),
    ] = None
    progress: StatusLine = field(default_factory=StatusLine, init=False)

    @cached_property
    def folder(self) -> Path:
        return workspace_folder(self.workspace)

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.config, self.folder)

    @cached_property
    def suite(self) -> "Suite":
        from evalcore.workspace.suite import Workspace, open_suite, suite_names

        workspace = Workspace(self.folder)
        others = suite_names(workspace)
        suite = open_suite(workspace, self.suite_name, config=self.config)
        if others and suite.name not in others:
            self.progress.say(
                f"Started the suite {suite.name}, beside {listing(others)}.", "yellow"
            )
        return suite.using(progress=self.progress)


Command = Callable[..., CommandResult]
"""Takes an Invocation, then its own arguments and options."""


@dataclass(frozen=True)
class Group:
    """Commands that share a first word, such as `evalcore logs`."""

    name: str
    help: str
    commands: Sequence[Command]


def command(function: Command) -> Callable[..., None]:
    """Print a function's reply. A parameter that is a dataclass becomes one option per field."""
    first, *own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in (*own, first) if is_dataclass(each.annotation)
    }
    options = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(function)
    def invoke(**arguments: Any) -> None:
        arguments = storable(arguments)
        for name, group in groups.items():
            arguments[name] = group(**{option: arguments.pop(option) for option in options[name]})
        cli = arguments[first.name]
        stdout, sys.stdout = sys.stdout, sys.stderr
        reply = _reply(cli, lambda: function(**arguments))
        _print(reply, stdout, as_json=cli.as_json)
        reply.afterwards()
        raise typer.Exit(reply.exit_code)

    parameters = [each for each in own if each.name not in groups]
    parameters += [each for group in options.values() for each in group.values()]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {each.name: each.annotation for each in parameters}
    return invoke


def _print(result: CommandResult, stdout: TextIO, *, as_json: bool) -> None:
    """Print a result. A reader that has gone, as `head` does, changes no exit code."""
    try:
        if as_json:
            document = json.dumps(result.document, indent=2, ensure_ascii=False, default=_iso)
            print(document, file=stdout)
        else:
            console = QuietConsole(file=stdout, width=None if stdout.isatty() else WIDTH_IN_A_LOG)
            for part in result.shown:
                is_text = isinstance(part, str)
                console.print(plain(str(part)) if is_text else part, soft_wrap=is_text)
        stdout.flush()
    except BrokenPipeError:
        discard(stdout)
    except OSError as error:
        discard(stdout)
        print(f"Error: Can't write the output: {error.strerror}.", file=sys.stderr)
        raise typer.Exit(InputError.exit_code) from None


def _iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _reply(cli: Invocation, work: Callable[[], CommandResult]) -> CommandResult:
    failure: EvalcoreError
    try:
        with cli.progress:
            return work()
    except EvalcoreError as error:
        failure = error
    except ModuleNotFoundError as error:
        failure = InputError(
            f"This needs the package {error.name}. Install evalcore with all its dependencies."
        )
    except OSError as error:
        failure = disk_error(error)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Python's own exit code, 1, would read as a failed gate.
        traceback.print_exc()
        failure = CannotMeasureError(f"evalcore itself failed: {error!r}")
    cli.progress.say(f"Error: {failure}", "red")
    return CommandResult({"error": str(failure)}, [], failure.exit_code)
