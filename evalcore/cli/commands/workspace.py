"""`evalcore status`, `evalcore suites` and `evalcore workspace`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.core.console import table
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, count


def backup(
    cli: Invocation, file: Annotated[Path, Argument(help="The zip file to write.")]
) -> CommandResult:
    """Save every suite in one file, from SQLite or PostgreSQL. The caches are left out."""
    from evalcore.workspace.suite import Workspace

    Workspace(cli.folder, must_exist=True).back_up(file)
    return CommandResult(
        {"file": str(file)}, [f"The backup is in {file}. It holds the logs' text."]
    )


def restore(cli: Invocation, file: Annotated[Path, Argument(help="A backup.")]) -> CommandResult:
    """Fill an empty workspace from a backup."""
    from evalcore.workspace.suite import Workspace

    workspace = Workspace(cli.folder)
    rows = workspace.restore(file)
    return CommandResult(
        {"rows": rows}, [f"Restored {count(rows, 'row')} to {workspace.database.label}."]
    )


def move(cli: Invocation) -> CommandResult:
    """Copy the workspace's SQLite file to the empty PostgreSQL of EVALCORE_DATABASE_URL."""
    from evalcore.workspace.suite import Workspace

    if not os.environ.get("EVALCORE_DATABASE_URL"):
        raise InputError("Set EVALCORE_DATABASE_URL to the PostgreSQL database to move to.")
    source, target = Workspace(cli.folder, url="", must_exist=True), Workspace(cli.folder)
    rows = target.fill_from(source)
    shown = [
        f"Copied {count(rows, 'row')} to {target.database.label}. Keep EVALCORE_DATABASE_URL set.",
        f"{source.database.label} is left as it was. Delete it once you are satisfied.",
    ]
    return CommandResult({"rows": rows}, shown)


WORKSPACE_GROUP = Group("Back up, restore and move the workspace.", [backup, restore, move])


def list_(cli: Invocation) -> CommandResult:
    """List the workspace's suites."""
    from evalcore.workspace.suite import Workspace, open_suite, suite_names

    rows = []
    for name in suite_names(Workspace(cli.folder)) or [cli.suite_name]:
        suite = open_suite(cli.folder, name, config=cli.config)
        cases = suite.cases.counts()
        rows.append(
            {"name": suite.name, "description": suite.profile().description}
            | {"logs": suite.logs.count(), "approved": cases.approved, "pending": cases.pending}
        )
    header = [name.capitalize() for name in rows[0]]
    return CommandResult(rows, [table(header, [list(map(str, row.values())) for row in rows])])


def edit(
    cli: Invocation,
    description: Annotated[str | None, typer.Option(help="What the suite tests.")] = None,
    default_rubric: Annotated[
        str | None, typer.Option(help="Given on approval to a case with no check.")
    ] = None,
    mix: Annotated[
        str | None, typer.Option(help="The target mix, such as typical=75,edge=25.")
    ] = None,
    holdout_share: Annotated[
        float | None, typer.Option(help="The share of cases to hold out, from 0 to 0.5.")
    ] = None,
) -> CommandResult:
    """Change the settings of the suite that --suite names, and show them."""
    from evalcore.workspace.cases.api import parse_mix

    profile = cli.suite.configure(
        description=description,
        default_rubric=default_rubric,
        mix=None if mix is None else parse_mix(mix),
        holdout_share=holdout_share,
    )
    document = {"name": cli.suite.name} | profile.model_dump()
    return CommandResult(
        document, [f"{name}: {as_text(value)}" for name, value in document.items()]
    )


def remove(
    cli: Invocation, name: Annotated[str, typer.Argument(help="Its name.")]
) -> CommandResult:
    """Remove a suite that was never used."""
    from evalcore.workspace.suite import Workspace, remove_suite

    remove_suite(Workspace(cli.folder), name)
    return CommandResult({"removed": name}, [f"The suite {name} is removed."])


SUITES_GROUP = Group("List, change and remove suites.", [list_, edit, remove])


def status(cli: Invocation) -> CommandResult:
    """Say where the suite stands, and when the next checks are due."""
    from evalcore.workspace.api import due_phrase

    found = cli.suite.overview.status()
    cases, audit = found.cases, found.open_audit
    due = found.quarterly_audit
    next_audit = due_phrase(due) if due else "nothing is approved yet"
    if audit:
        next_audit = f"under way, with {count(audit.left, 'case')} left"
    check_due = found.holdout_check
    lines = {
        "Logs": f"{found.logs:,}, in {count(found.topics, 'topic')}",
        "Approved cases": f"{cases.dev:,} dev and {cases.holdout:,} held out",
        "Waiting for review": f"{cases.pending:,}",
        "Past their review date": f"{found.past_review_date:,}",
        "Production failures with no case": f"{found.unguarded:,}",
        "Verdicts to label": f"{found.unlabelled:,}",
        "Disagreements to settle": f"{found.disagreements:,}",
        "Held-out check": due_phrase(check_due) if check_due else "nothing is held out yet",
        "Quarterly audit": next_audit,
    }
    return CommandResult(found.to_json(), [f"{name}: {line}" for name, line in lines.items()])
