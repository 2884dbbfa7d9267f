"""`evalcore runs`."""

from pathlib import Path
from typing import Annotated

import typer

from evalcore.cli.invocation import CommandResult, Group, Invocation
from evalcore.engine.reports import terminal, wording
from evalcore.engine.reports.rates import rate_summary
from evalcore.results import load_results


def list_(cli: Invocation) -> CommandResult:
    """List the suite's stored runs, newest first."""
    from evalcore.runs.history import list_runs

    runs = list_runs(cli.suite)
    rows = [
        (
            str(run.number),
            f"{run.summary.run_at:%Y-%m-%d %H:%M}",
            run.summary.target.name,
            rate_summary(run.summary),
            wording.headline(run.summary),
        )
        for run in runs
    ]
    document = [
        {"number": run.number} | run.summary.model_dump(mode="json", exclude={"cases"})
        for run in runs
    ]
    return CommandResult(
        document, [terminal.table(("Run", "UTC", "Target", "Pass rate", "Gate"), rows)]
    )


def import_(
    cli: Invocation, file: Annotated[Path, typer.Argument(help="A results file, as from CI.")]
) -> CommandResult:
    """Keep a results file among the suite's runs."""
    from evalcore.runs.history import save_run

    number = save_run(cli.suite, load_results(file))
    return CommandResult({"number": number}, [f"It is run {number} of the suite {cli.suite.name}."])


GROUP = Group("runs", "List the runs that the app shows, and add to them.", [list_, import_])
