"""The `evalcore` command. Only the command that runs is imported, so that each starts quickly."""

import gc
import json
import os
import sys
import threading
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

EXIT_SECONDS = 5
COMMANDS = {
    "demo": "app:demo",
    "app": "app:app",
    "mcp": "app:mcp",
    "status": "workspace:status",
    "export": "sync:export",
    "init": "init:init",
    "refresh": "sync:refresh",
    "push": "sync:push",
    "run": "runs:run",
    "baseline": "runs:baseline",
    "compare": "runs:compare",
    "rescore": "runs:rescore",
    "logs": "logs:GROUP",
    "topics": "topics:GROUP",
    "categories": "categories:GROUP",
    "cases": "cases:GROUP",
    "criteria": "criteria:GROUP",
    "failures": "failures:GROUP",
    "versions": "sync:VERSIONS_GROUP",
    "holdout": "holdout:GROUP",
    "runs": "runs:GROUP",
    "verdicts": "audit:VERDICTS_GROUP",
    "audit": "audit:GROUP",
    "suites": "workspace:SUITES_GROUP",
    "workspace": "workspace:WORKSPACE_GROUP",
}
"""Where each command or group of commands is defined, within `evalcore.cli.commands`."""


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evalcore {version('evalcore-studio')}")
        raise typer.Exit


def top(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn production LLM logs into a golden eval set that a team can trust.

    Exit codes: 0 done, 1 the gate failed, 2 bad input or usage, 3 could not measure.
    """


class Root(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run a command. With --json, also print usage errors as JSON."""
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            if as_json:
                print(json.dumps({"error": error.format_message()}))
            raise


def build(arguments: Sequence[str] = ()) -> typer.Typer:
    """Build the command that the arguments name or, if they name none, every command."""
    from evalcore.cli.invocation import Group, command

    root = typer.Typer(
        cls=Root, callback=top, no_args_is_help=True, add_completion=False, rich_markup_mode=None
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        entry = resolve_name(f"evalcore.cli.commands.{COMMANDS[name]}")
        if not isinstance(entry, Group):
            root.command(name)(command(entry))
            continue
        branch = typer.Typer(no_args_is_help=True, help=entry.help)
        for function in entry.commands:
            branch.command(function.__name__.rstrip("_").replace("_", "-"))(command(function))
        root.add_typer(branch, name=name)
    return root


def main() -> None:
    # Whatever a target or its child processes print goes to stderr, so stdout stays parsable.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    gc.set_threshold(100_000)  # Imports, SDKs and large files allocate much that stays in use.
    try:
        build(sys.argv[1:])(prog_name="evalcore")
    except SystemExit as end:
        gc.freeze()  # Otherwise Python spends a tenth of a second collecting modules as it exits.
        _exit_even_if_threads_hang(end.code if isinstance(end.code, int) else 0)
        raise


def _exit_even_if_threads_hang(code: int) -> None:
    """Force an exit after a deadline, since Python would wait for a target's stuck thread."""
    if threading.active_count() > 1:
        deadline = threading.Timer(EXIT_SECONDS, os._exit, [code])
        deadline.daemon = True
        deadline.start()
