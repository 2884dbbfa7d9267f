"""What commands share: options, progress, printing of results, and error handling."""

import inspect
import json
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from datetime import datetime
from functools import cached_property, wraps
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Self, TextIO

import typer
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from evalcore.core.console import plain
from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError, disk_error
from evalcore.core.settings import Settings, load_settings, workspace_folder
from evalcore.core.text import listing, storable

if TYPE_CHECKING:
    from evalcore.formats.tables.rows import ImportReport
    from evalcore.workspace.suite import Suite

WIDTH_IN_A_LOG = 120
SECONDS_BETWEEN_LINES = 10
MAX_ROWS_SHOWN = 20

Reviewer = Annotated[str, typer.Option(help="Who decides. It goes on the record.")]
Source = Annotated[str, typer.Argument(help="The name of a [sources.NAME] in evalcore.toml.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed, the same result.")]
Resume = Annotated[
    bool, typer.Option("--resume/--fresh", help="Continue a stopped run, or call the target anew.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")]
Encoding = Annotated[str, typer.Option(help="The file's encoding, such as cp1252 or utf-16.")]
Pairs = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FIELD=COLUMN",
        help="Choose a field's column. Dots reach into nested values. "
        "An empty COLUMN stops a guess.",
    ),
]


class QuietConsole(Console):
    """A console that stops printing on a broken pipe, where Rich's would exit with code 1."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        discard(self.file)


def discard(stream: IO[str]) -> None:
    """Redirect a stream to the null device, so that flushing it at exit can't fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class StatusLine(logging.Handler):
    """Progress on stderr: a bar in a terminal, or an occasional line in a log.

    As a context manager, it also prints the library's logged warnings.
    """

    def __init__(self) -> None:
        super().__init__()
        self._console = QuietConsole(stderr=True)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()
        self._bar = Progress(*columns, TimeElapsedColumn(), console=self._console, transient=True)
        self._task = self._bar.add_task("")
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        logging.getLogger("evalcore").addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        logging.getLogger("evalcore").removeHandler(self)
        if self._bar.live.is_started:
            self._bar.stop()

    def __call__(self, step: str, done: int, total: int) -> None:
        if self._console.is_terminal:
            self._bar.update(self._task, description=step, completed=done, total=total)
            self._bar.start()
        elif time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(f"{step}: {done:,} of {total:,}")

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage(), "yellow")

    def say(self, message: str, style: str = "") -> None:
        self._console.print(plain(message, style), soft_wrap=True)


@dataclass(frozen=True)
class CommandResult:
    """A command's output and exit code.

    `document` is printed with `--json`, and `shown` otherwise. Strings are never read as markup.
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
    stdout: TextIO = field(default_factory=lambda: sys.stdout, init=False)
    """The real output. While a command runs, whatever it prints goes to stderr."""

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
"""A function that takes an Invocation, then the command's own arguments and options."""


@dataclass(frozen=True)
class Group:
    """Commands that share a first word, such as `evalcore logs`."""

    help: str
    commands: Sequence[Command]


def command(function: Command) -> Callable[..., None]:
    """Wrap a command for Typer and print its result. A dataclass parameter expands to options."""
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
        sys.stdout = sys.stderr
        result = _run_handling_errors(cli, lambda: function(**arguments))
        _print(result, cli.stdout, as_json=cli.as_json)
        result.afterwards()
        raise typer.Exit(result.exit_code)

    parameters = [each for each in own if each.name not in groups]
    parameters += [each for group in options.values() for each in group.values()]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {each.name: each.annotation for each in parameters}
    return invoke


def _print(result: CommandResult, stdout: TextIO, *, as_json: bool) -> None:
    """Print a result. A closed pipe, as with `head`, does not change the exit code."""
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


def _run_handling_errors(cli: Invocation, work: Callable[[], CommandResult]) -> CommandResult:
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


def parse_mapping(pairs: list[str] | None) -> dict[str, str]:
    """Return each field's column, from the values of `--map`."""
    if any("=" not in pair for pair in pairs or ()):
        raise InputError("Write --map as FIELD=COLUMN, such as --map input=question.")
    return {name: column for name, _, column in (pair.partition("=") for pair in pairs or ())}


def import_reply(cli: Invocation, report: "ImportReport") -> CommandResult:
    """Report an import. Rejected rows cause a failure only if no row was usable."""
    shown = [str(report), *(f"  {row}" for row in report.rejected[:MAX_ROWS_SHOWN])]
    if len(report.rejected) > MAX_ROWS_SHOWN:
        shown.append(f"  and {len(report.rejected) - MAX_ROWS_SHOWN:,} more, which --json lists.")
    shown += [f"Warning: {warning}" for warning in report.warnings]
    if not report.usable:
        cause = f" {report.rejected[0]}" if report.rejected else " The file has none."
        cli.progress.say(f"Error: No row can be used.{cause}", "red")
    return CommandResult(asdict(report), shown, 0 if report.usable else 2)


def require_target(settings: Settings) -> str:
    if not settings.run.target:
        raise InputError("Name what to test, with --target or under [run] in evalcore.toml.")
    return settings.run.target


def is_terminal() -> bool:
    """Whether stdin is interactive, so that a question can be asked."""
    return sys.stdin is not None and sys.stdin.isatty()
