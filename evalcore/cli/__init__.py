"""The `evalcore` command. Each command imports what it needs itself, so that all start quickly."""

import json
import os
import sys
import threading
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from evalcore.cli.commands import (
    app,
    audit,
    cases,
    categories,
    criteria,
    failures,
    holdout,
    init,
    logs,
    runs,
    sync,
    topics,
    workspace,
)
from evalcore.cli.invocation import Command, command

EXIT_SECONDS = 5
COMMANDS: list[Command] = [
    *(app.demo, app.app, workspace.status, sync.export, init.init, sync.refresh, sync.push),
    *(runs.run, runs.baseline, runs.compare, runs.rescore, app.mcp),
]
GROUPS = [
    *(logs.GROUP, topics.GROUP, categories.GROUP, cases.GROUP, criteria.GROUP, failures.GROUP),
    *(sync.VERSIONS_GROUP, holdout.GROUP, runs.GROUP, audit.VERDICTS_GROUP, audit.GROUP),
    *(workspace.SUITES_GROUP, workspace.WORKSPACE_GROUP),
]


def show_version(asked: bool) -> None:
    if asked:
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


def build() -> typer.Typer:
    root = typer.Typer(
        cls=Root, callback=top, no_args_is_help=True, add_completion=False, rich_markup_mode=None
    )
    for function in COMMANDS:
        root.command()(command(function))
    for group in GROUPS:
        branch = typer.Typer(no_args_is_help=True, help=group.help)
        for function in group.commands:
            branch.command(function.__name__.rstrip("_").replace("_", "-"))(command(function))
        root.add_typer(branch, name=group.name)
    return root


def main() -> None:
    # Whatever a target or its child processes print goes to stderr, so stdout stays parsable.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    try:
        build()(prog_name="evalcore")
    except SystemExit as end:
        _exit_even_if_threads_hang(end.code if isinstance(end.code, int) else 0)
        raise


def _exit_even_if_threads_hang(code: int) -> None:
    """Force an exit after a deadline, since Python would wait for a target's stuck thread."""
    if threading.active_count() > 1:
        deadline = threading.Timer(EXIT_SECONDS, os._exit, [code])
        deadline.daemon = True
        deadline.start()
