"""`evalcore suites`."""

from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.engine.reports.terminal import table
from evalcore.settings import current_user
from evalcore.text import as_text


def list_(cli: Invocation) -> CommandResult:
    """List the workspace's suites."""
    from evalcore.golden.queries import case_counts
    from evalcore.logs.search import count_logs
    from evalcore.store.suites import open_suite, suite_names
    from evalcore.store.workspace import Workspace

    workspace, rows = Workspace(cli.folder), []
    for suite in (open_suite(workspace, n) for n in suite_names(workspace) or [cli.suite_name]):
        cases = case_counts(suite)
        rows.append(
            {"name": suite.name, "description": suite.profile().description}
            | {"logs": count_logs(suite), "approved": cases.approved, "pending": cases.pending}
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
    from evalcore.golden.proposing.mix import parse_mix

    profile = cli.suite.configure(
        current_user(),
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
    from evalcore.store.suites import remove_suite
    from evalcore.store.workspace import Workspace

    remove_suite(Workspace(cli.folder), name)
    return CommandResult({"removed": name}, [f"The suite {name} is removed."])


GROUP = Group("suites", "List, change and remove suites.", [list_, edit, remove])
