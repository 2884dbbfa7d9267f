"""`evalcore workspace`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.errors import InputError
from evalcore.text import count


def backup(
    cli: Invocation, file: Annotated[Path, Argument(help="The zip file to write.")]
) -> CommandResult:
    """Save every suite in one file, from SQLite or PostgreSQL. The caches are left out."""
    from evalcore.store.workspace import Workspace

    Workspace(cli.folder, must_exist=True).back_up(file)
    return CommandResult(
        {"file": str(file)}, [f"The backup is in {file}. It holds the logs' text."]
    )


def restore(cli: Invocation, file: Annotated[Path, Argument(help="A backup.")]) -> CommandResult:
    """Fill an empty workspace from a backup."""
    from evalcore.store.workspace import Workspace

    workspace = Workspace(cli.folder)
    rows = workspace.restore(file)
    return CommandResult(
        {"rows": rows}, [f"Restored {count(rows, 'row')} to {workspace.database.label}."]
    )


def move(cli: Invocation) -> CommandResult:
    """Copy the workspace's SQLite file to the empty PostgreSQL of EVALCORE_DATABASE_URL."""
    from evalcore.store.backups import DATABASE
    from evalcore.store.workspace import Workspace

    if not os.environ.get("EVALCORE_DATABASE_URL"):
        raise InputError("Set EVALCORE_DATABASE_URL to the PostgreSQL database to move to.")
    source, target = Workspace(cli.folder, url="", must_exist=True), Workspace(cli.folder)
    rows = target.fill_from(source)
    shown = [
        f"Copied {count(rows, 'row')} to {target.database.label}. Keep EVALCORE_DATABASE_URL set.",
        f"{cli.folder / DATABASE} is left as it was. Delete it once you are satisfied.",
    ]
    return CommandResult({"rows": rows}, shown)


GROUP = Group("workspace", "Back up, restore and move the workspace.", [backup, restore, move])
